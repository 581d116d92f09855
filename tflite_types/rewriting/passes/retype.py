"""`Retype`: another type for one tensor."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from tflite_types.dtypes.casts import misfit
from tflite_types.dtypes.ir import TypeSpec, element_type
from tflite_types.dtypes.quantization import for_range
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import RewriteError, UsageError
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.retyping.apply import conversions
from tflite_types.rewriting.retyping.representation import Rep, converted_values, represent, route
from tflite_types.rewriting.selection import Only
from tflite_types.rewriting.weight_request import INTEGER_WEIGHTS, Request
from tflite_types.rewriting.weights.naming import readings
from tflite_types.rewriting.weights.store import store_weights

_T = TensorType
_WEIGHT_TYPES = (_T.FLOAT32, _T.FLOAT16, _T.BFLOAT16, *INTEGER_WEIGHTS)


@dataclass(frozen=True)
class Retype(Pass):
    """Give one tensor another type, and convert its data if it is a constant.

    `tensor` is a name, or an index in `subgraph`. Operators keep their types, with conversions
    where they need them; a layer reads integer weights directly if it can. Real numbers that
    become integers take their scale from `type`, as in "!quant.uniform<i8:f32, 0.5:-3>", or else
    from their values or their old scale.
    """

    tensor: str | int
    type: TypeSpec
    _: KW_ONLY
    subgraph: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.tensor, str | int):
            raise UsageError(f"give a tensor's name or index, not {self.tensor!r}")
        if element_type(self.type).block_sizes:
            raise UsageError("for weights in blocks, use Weights(TYPE, only=NAME, block_size=N)")

    def _apply(self, context: Context) -> None:
        model, element = context.model, element_type(self.type)
        tensor = model.tensor(self.tensor, self.subgraph)
        graph = next(graph for graph in model.subgraphs if tensor in graph.tensors)
        type_, revision = element.tensor_type, model.revision
        if tensor.type == type_ and element.quantization in (None, tensor.quantization):
            context.journal.skip("already", f"already {label(type_)}", tensor.name, partial=False)
            return
        is_weight = any(reading.stored is tensor for reading in readings(model))
        if is_weight and type_ in _WEIGHT_TYPES and element.quantization is None:
            undo = context.checkpoint()
            store_weights(context, Request(type_, Only((), {tensor})))
            if model.revision != revision:
                return
            undo()
        _convert(context, graph, tensor, _representation(tensor, Rep(type_, element.quantization)))


def _representation(tensor: Tensor, asked: Rep) -> Rep:
    if asked.quantization or not (tensor.is_real and row(asked.type).is_integer):
        return asked
    if tensor.quantization and not tensor.quantization.per_axis:
        return Rep.of(tensor).as_type(asked.type)
    if not tensor.constant:
        raise UsageError(
            f"{named(tensor)} needs a scale to become {label(asked.type)}. Give the type as "
            '"!quant.uniform<i8:f32, SCALE:ZERO_POINT>", or calibrate with Activations.'
        )
    return Rep(asked.type, for_range(asked.type, *tensor.real_values().extremes()))


def _convert(context: Context, graph: Subgraph, tensor: Tensor, new: Rep) -> None:
    old, target = Rep.of(tensor), context.target
    writer, readers = graph.producer(tensor), list(graph.consumers(tensor))
    for source, result in [(old, new)] * bool(writer) + [(new, old)] * bool(readers):
        if tensor.is_variable or tensor.blocks or route(source, result, target) is None:
            raise RewriteError(
                f"{target.title} cannot convert {named(tensor)} from {source} to {result}"
            )
    if tensor.constant and not new.quantization:
        values = tensor.real_values() if tensor.quantized else tensor.values()
        if (value := misfit(values.extremes(), new.type)) is not None:
            raise RewriteError(f"{named(tensor)} holds {value}, which does not fit {new}")
    written, read = (tensor.like(f"{tensor.name}_{label(old.type)}", *old) for _ in range(2))
    represent(graph, tensor, new, converted_values(tensor, new) if tensor.constant else None)
    if readers:
        _redirect(graph, readers, tensor, graph.add(read))
        first = next(op for op in graph.operators if op in readers)
        graph.insert(conversions(graph, tensor, read, target), before=first)
    if writer:
        graph.update(writer, outputs=[written if t is tensor else t for t in writer.outputs])
        graph.insert_after(writer, conversions(graph, graph.add(written), tensor, target))
    context.prune(graph)
    exact = not new.quantization and (row(new.type).bits or 0) > (row(old.type).bits or 0)
    context.journal.change("retype", f"tensor {old} -> {new}", tensor.name, lossy=not exact)
    context.journal.expect(
        tolerances.REQUANTIZED if new.quantization else tolerances.for_cast(old.type, new.type)
    )


def _redirect(graph: Subgraph, readers: list[Operator], old: Tensor, new: Tensor) -> None:
    for op in readers:
        graph.update(op, inputs=[new if tensor is old else tensor for tensor in op.inputs])
