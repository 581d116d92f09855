"""The repairs behind the remedy `Fix`, by the code of the finding."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tflite_types.checking.findings import Group
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import MEMORY_PLAN_ENTRY
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.decoding import boundary_twin, decodings
from tflite_types.ops.uninterpreted import uninterpreted
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import refresh
from tflite_types.rewriting.fixing.requantizing import requantize
from tflite_types.rewriting.retyping.representation import Rep, represent
from tflite_types.rewriting.selection import EVERYTHING
from tflite_types.rewriting.transforms.inlining import inline_composites
from tflite_types.rewriting.transforms.lstm_state import carry_state
from tflite_types.rewriting.transforms.shaping import store_true_shapes, update_rows_in_place
from tflite_types.targets import REFERENCE
from tflite_types.targets.versions import needed_version


def lower_versions(context: Context) -> None:
    for graph in context.model.subgraphs:
        for op in graph.operators:
            known = op.version > 1 and REFERENCE.kernel(op_def(op)) and not uninterpreted(op)
            if known and op.version > needed_version(op):
                context.journal.change("version", "overstated operator versions lowered", op.name)
                graph.update(op, code=op.code._replace(version=needed_version(op), slot=None))


def repair(context: Context, group: Group, keep_io: bool) -> None:
    if not _fold_decoded_outputs(context, group):
        _REPAIRS.get(group.code, requantize)(context, group, keep_io)


def _operators(context: Context, group: Group) -> Iterator[tuple[Subgraph, Operator]]:
    return ((g, op) for g in context.model.subgraphs for op in g.operators if op in group.places)


def _tensors(context: Context, group: Group) -> list[tuple[Subgraph, Tensor]]:
    return [(g, t) for g in context.model.subgraphs for t in g.tensors if t in group.places]


def _fold_decoded_outputs(context: Context, group: Group) -> bool:
    """Store the outputs that faulty operators only decode as constants. False if there are none."""
    revision = context.model.revision
    for graph in dict(_operators(context, group)):
        decoded, before = decodings(graph), graph.revision
        for tensor in graph.outputs:
            if (weight := decoded.pop(tensor, None)) and weight.steps[-1] in group.places:
                is_float = tensor.type == TensorType.FLOAT32
                values = weight.real_values() if is_float else weight.stored.values()
                represent(graph, tensor, Rep(tensor.type, tensor.quantization), values)
                graph.remove(weight.steps[-1])
                context.journal.change("fold", "decoded outputs stored as constants", tensor.name)
        if graph.revision != before:
            context.prune(graph)
    return context.model.revision != revision


def _inline(context: Context, group: Group, keep_io: bool) -> None:
    inline_composites(context, EVERYTHING)


def _store_shapes(context: Context, group: Group, keep_io: bool) -> None:
    store_true_shapes(context)


def _update_rows(context: Context, group: Group, keep_io: bool) -> None:
    update_rows_in_place(context)


def _carry_state(context: Context, group: Group, keep_io: bool) -> None:
    carry_state(context, {op for _, op in _operators(context, group)})


def _point_signatures(context: Context, group: Group, keep_io: bool) -> None:
    model = context.model
    for signature in model.signatures:
        for pairs, is_input in ((signature.inputs, True), (signature.outputs, False)):
            for name, tensor in pairs:
                if tensor in group.places and (
                    twin := boundary_twin(signature.subgraph, tensor, is_input)
                ):
                    model.point_signature(signature, name, twin, is_input)
                    message = "signature entries moved from inner tensors to inputs and outputs"
                    context.journal.change(group.code, message, name)


def _drop_unused(context: Context, group: Group, keep_io: bool) -> None:
    context.strays.difference_update(group.places)
    refused = _tensors(context, group)
    for graph in dict(refused):
        context.prune(graph)
    kept = set(context.model.tensors())
    for _, tensor in refused:
        if tensor not in kept:
            message = f"unused tensors of a type that {context.target.title} refuses dropped"
            context.journal.change(group.code, message, tensor.name)


def _drop_memory_plan(context: Context, group: Group, keep_io: bool) -> None:
    context.model.set_entry(MEMORY_PLAN_ENTRY, None)
    message = f"invalid {MEMORY_PLAN_ENTRY} dropped; the runtime plans memory itself"
    context.journal.change(group.code, message, None)


def _refresh_operators(context: Context, group: Group, keep_io: bool) -> None:
    context.model.drop_unused_codes()
    for graph, op in _operators(context, group):
        refresh(graph, op)
    message = "operator versions and options brought in line with the operands"
    context.journal.change(group.code, message, None)


def _restate_parameters(context: Context, group: Group, keep_io: bool) -> None:
    """Correct a tensor's axis and zero points, or requantize an operator on the wrong axis."""
    for graph, tensor in _tensors(context, group):
        old = tensor.quantization
        assert old
        axis = old.axis if old.per_axis and len(tensor.shape) > 1 else 0
        graph.update(tensor, quantization=Quantization(old.scale, old.zero_points(), axis))
        message = "quantization axis and zero point count corrected"
        context.journal.change(group.code, message, tensor.name)
    requantize(context, group, keep_io)


def _for_older_release(context: Context, group: Group, keep_io: bool) -> None:
    """Versions have been lowered already, and saving repairs data that is stored by offset."""
    if None in group.places:
        _refresh_operators(context, group, keep_io)
    elif any(op.callees for _, op in _operators(context, group)):
        _inline(context, group, keep_io)
    else:
        requantize(context, group, keep_io)


_REPAIRS: dict[str, Callable[[Context, Group, bool], None]] = {
    "no-operator": _inline,
    "dynamic-shape": _update_rows,
    "runtime-version": _for_older_release,
    "lost-state": _carry_state,
    "signature": _point_signatures,
    "stale-shape": _store_shapes,
    "unsupported-type": _drop_unused,
    "memory-plan": _drop_memory_plan,
    "operator-version": _refresh_operators,
    "option-type": _refresh_operators,
    "zero-point-count": _restate_parameters,
    "quantized-dimension": _restate_parameters,
}
"""Any other finding with this remedy is an operator's, and `requantize` repairs it."""
