"""`Strip`: a smaller file that computes the same."""

from __future__ import annotations

from dataclasses import dataclass

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import NO_ARRAY, NO_ITEMS
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.lengths import elastic_tensors
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.transforms.sharing import share_equal_buffers


@dataclass(frozen=True)
class Strip(Pass):
    """Shorten inner names, drop fields that inference does not use, and store equal data once.

    Inputs, outputs, signatures, variables' names, metadata and labels stay, and every tensor and
    operator keeps its index. Put it last: other passes select by the names that it replaces.
    """

    _preserves = Preserved.BOUNDARY | Preserved.GRAPH

    def _apply(self, context: Context) -> None:
        model, journal = context.model, context.journal
        exposed = _exposed(model)
        for tensor in share_equal_buffers(model, exposed.union(elastic_tensors(model))):
            journal.change("strip", "buffers shared with an equal one", tensor.name)
        for graph in model.subgraphs:
            for op in graph.operators:
                if op.mutating_variable_inputs and not op.is_custom:
                    journal.change("strip", _FIELDS_DROPPED, op.label)
                    graph.update(op, mutating_variable_inputs=NO_ITEMS)
            for tensor, name in _short_names(graph, exposed).items():
                _strip_tensor(context, graph, tensor, name)
        model.forget_numbering()
        if not model.shares_structure:
            journal.change("strip", "equal shapes, scales and options are stored once", None)
            model.share_structure()


_FIELDS_DROPPED = "unused fields dropped"


def _exposed(model: Model) -> set[Tensor]:
    """The tensors that code outside the model may look up by name, or write to."""
    found = model.named_tensors()
    inner = model.called_subgraphs().difference(model.entry_subgraphs())
    for graph in model.subgraphs:
        if graph not in inner:
            found.update(graph.inputs, graph.outputs)
    for op in model.operators():
        if op.is_custom:
            found.update(op.operands(), op.intermediates)
    found.update(t for t in model.tensors() if t.is_variable or t.type == TensorType.RESOURCE)
    return found


def _short_names(graph: Subgraph, exposed: set[Tensor]) -> dict[Tensor, str]:
    """OpenCV and OpenVINO need a name on every tensor, and no two alike."""
    taken, names = {tensor.name for tensor in graph.tensors if tensor in exposed}, {}
    for tensor, name in graph.index_names().items():
        if tensor not in exposed:
            while name in taken:
                name += "_"
            names[tensor] = name
    return names


def _strip_tensor(context: Context, graph: Subgraph, tensor: Tensor, name: str) -> None:
    revision = graph.revision
    graph.update(tensor, annotations=_without_range(tensor.annotations, tensor))
    if tensor.shape_signature == tensor.shape:
        graph.update(tensor, shape_signature=NO_ITEMS)
    if graph.revision != revision:
        context.journal.change("strip", _FIELDS_DROPPED, tensor.name)
    if tensor.name != name:
        context.journal.change("strip", "inner tensors named by their index", tensor.name)
        graph.update(tensor, name=name)


def _without_range(
    table: fb.QuantizationParameters | None, tensor: Tensor
) -> fb.QuantizationParameters | None:
    """No runtime reads the recorded minimum and maximum, nor a table with nothing else in it."""
    if table is None:
        return None
    if tensor.quantization or tensor.blocks or table.details or len(table.zero_point):
        recorded = len(table.min) or len(table.max)
        return table.replace(min=NO_ARRAY, max=NO_ARRAY) if recorded else table
    return None
