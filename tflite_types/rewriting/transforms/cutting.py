"""Giving a subgraph other inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_types.advice import option
from tflite_types.dtypes.table import label, row
from tflite_types.errors import RewriteError, UsageError, nearest
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.transforms.leftovers import drop_unneeded

Names = Sequence[str]


def cut(model: Model, input_names: Names, output_names: Names) -> Subgraph:
    """A side without names keeps its tensors, less the inputs that are no longer needed."""
    graph = _subgraph_with(model, [*input_names, *output_names])
    inputs, outputs = (_tensors(model, graph, names) for names in (input_names, output_names))
    _name_unnamed(graph, [t for t in inputs + outputs if t not in graph.inputs + graph.outputs])
    inference = Inference(model)
    for tensor, fields in [(t, inference.true_fields(t)) for t in inputs if t not in graph.inputs]:
        graph.update(tensor, data=None, sparsity=None, **fields)
        if writer := graph.producer(tensor):  # Its other results may still be needed.
            spare = graph.add(tensor.copy())
            graph.update(writer, outputs=[spare if t is tensor else t for t in writer.outputs])
    former = [tensor for tensor in graph.inputs if tensor not in inputs]
    model.set_boundary(graph, inputs + former, outputs or graph.outputs)
    dropped = {op for op in graph.operators if op.outputs}
    drop_unneeded(model, lambda op: op.is_custom and op not in dropped)
    needed = [tensor for tensor in former if graph.consumers(tensor) or tensor in graph.outputs]
    if inputs and needed:
        raise RewriteError(
            f"the outputs also depend on {', '.join(map(named, needed))}. Add that to "
            f"{option('input_tensors')}, or choose other outputs with {option('output_tensors')}."
        )
    model.set_boundary(graph, inputs or needed, graph.outputs)
    graph.prune(lambda op: False)
    return graph


def _name_unnamed(graph: Subgraph, tensors: list[Tensor]) -> None:
    """Programs find inputs and outputs by name."""
    taken = {tensor.name for tensor in graph.tensors}
    for tensor in tensors:
        if not tensor.name:
            name = f"tensor_{graph.tensors.index(tensor)}"
            while name in taken:
                name += "_"
            graph.update(tensor, name=name)


def _by_name(model: Model, graph: Subgraph) -> dict[str, list[Tensor]]:
    """A tensor's own name comes first, then a signature's for it, then its index."""
    found: dict[str, list[Tensor]] = {}
    for tensor in graph.tensors:
        found.setdefault(tensor.name, []).append(tensor)
    for signature in (s for s in model.signatures if s.subgraph is graph):
        for name, tensor in signature.inputs + signature.outputs:
            found.setdefault(name, [tensor])
    return {str(i): [tensor] for i, tensor in enumerate(graph.tensors)} | found


def _subgraph_with(model: Model, names: Names) -> Subgraph:
    known = {graph: _by_name(model, graph) for graph in model.entry_subgraphs()}
    for graph, tensors in known.items():
        if all(name in tensors for name in names):
            return graph
    choices = [name for tensors in known.values() for name in tensors]
    for name in (name for name in names if name not in choices):
        if any(tensor.name == name for tensor in model.tensors()):
            raise UsageError(f"{name!r} is inside a loop or a branch, where a model cannot be cut")
        raise UsageError(f"no tensor {name!r}.{nearest(name, choices)}")
    raise UsageError("those tensors belong to different signatures: cut one at a time")


def _tensors(model: Model, graph: Subgraph, names: Names) -> list[Tensor]:
    by_name, found = _by_name(model, graph), []
    for name in names:
        tensor, *others = by_name[name]
        if others:
            indices = ", ".join(str(graph.tensors.index(t)) for t in by_name[name][:10])
            raise UsageError(f"several tensors are named {name!r}: give one of {indices} instead")
        if tensor in found:
            raise UsageError(f"{name!r} is given twice")
        if tensor.is_variable or row(tensor.type).kind == "other":
            what = "a recurrent state" if tensor.is_variable else f"a {label(tensor.type)}"
            raise UsageError(f"{name!r} is {what}, which a program cannot feed or read")
        found.append(tensor)
    return found
