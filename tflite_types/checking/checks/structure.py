"""Checks on how operators, subgraphs and signatures are wired."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from tflite_types.advice import FIX
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import label
from tflite_types.graph.model import Signature
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.language import layout
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.ops.operands import handed_over
from tflite_types.ops.patterns.carried import variable_of
from tflite_types.ops.patterns.decoding import boundary_twin
from tflite_types.targets.base.deviations import Deviation


def check(found: Findings) -> None:
    numbers = found.model.subgraph_numbers()
    calls: dict[int, list[int]] = {}
    for graph, number in numbers.items():
        _check_order(found, graph)
        calls[number] = []
        for op in graph.operators:
            if op.callees:
                calls[number] += [numbers[callee] for callee in op.callees]
                _check_call(found, op, numbers)
            elif op_def(op).call:
                found.add("control-flow", op, "it has no options that name a subgraph to run")
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        cycle = " -> ".join(map(str, error.args[1][:10]))
        found.add("control-flow", None, f"subgraphs call each other: {cycle}")
    for signature in found.model.signatures:
        _check_signature(found, signature)
    _check_variables(found)
    if language := layout.layout_of(found.model):
        for tensor, message in layout.faults(language):
            found.add("language-model", tensor, message)


def _check_variables(found: Findings) -> None:
    accesses = [
        (op, variable_of(graph, op))
        for graph in found.model.subgraphs
        for op in graph.operators
        if op_def(op).accesses_variable and op.input(0)
    ]
    assigned = {key for op, key in accesses if not op.outputs}
    for op, key in () if None in assigned else accesses:
        if key is not None and key not in assigned:
            message = (
                "it reads a variable that nothing assigns, so the file lacks those weights. "
                "Convert the model again with its variables frozen, as from a SavedModel"
            )
            found.add("unassigned-variable", op, message)


def _check_signature(found: Findings, signature: Signature) -> None:
    rejected = found.target.rejects(Deviation.SIGNATURE_OF_INNER_TENSOR)
    for side, pairs, boundary in (
        ("input", signature.inputs, set(signature.subgraph.inputs)),
        ("output", signature.outputs, set(signature.subgraph.outputs)),
    ):
        for name, tensor in pairs:
            if tensor not in boundary:
                message = (
                    f"signature {signature.key!r} gives it as {side} {name!r}, "
                    f"but it is not an {side} of the subgraph"
                )
                twin = boundary_twin(signature.subgraph, tensor, side == "input")
                found.add("signature", tensor, message, FIX if twin else None, error=rejected)


def _check_order(found: Findings, graph: Subgraph) -> None:
    written = set(graph.inputs)

    def ready(tensor: Tensor) -> bool:
        return bool(tensor.data or tensor.is_variable or tensor.external_buffer or not tensor.size)

    for op in graph.operators:
        for tensor in op.inputs:
            if tensor and not (tensor in written or ready(tensor) or holds_arena_addresses(op)):
                # Accelerator compilers pass scratch memory to their operator as inputs.
                message = f"it reads {named(tensor)} before anything writes it"
                found.add("read-before-write", op, message, error=not op.is_custom)
        for tensor in op.outputs:
            if tensor.data and tensor.data.nbytes:
                found.add("write-conflict", op, f"it writes to the constant {named(tensor)}")
        written.update(op.outputs)
    for tensor in graph.outputs:
        if tensor not in written and not ready(tensor):
            found.add("read-before-write", tensor, "it is an output that nothing writes")


def _check_call(found: Findings, op: Operator, numbers: dict[Subgraph, int]) -> None:
    for callee, side, ours, theirs in handed_over(op):
        given, taken = ([label(t.type) for t in tensors if t] for tensors in (ours, theirs))
        if given != taken:
            message = (
                f"its {side} are ({', '.join(given)}), but those of subgraph {numbers[callee]} "
                f"are ({', '.join(taken)})"
            )
            found.add("control-flow", op, message)
