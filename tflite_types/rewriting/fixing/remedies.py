"""Applying the remedy that findings name, to the places that they name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tflite_types.advice import (
    DECODED_WEIGHTS,
    DIRECT_WEIGHTS,
    FIX,
    FLOAT_ACTIVATIONS,
    FLOAT_WEIGHTS,
    PER_TENSOR_WEIGHTS,
    SIMPLIFY,
    Remedy,
)
from tflite_types.checking.findings import Findings, Group
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import RewriteError
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import decodings, is_conversion
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.fixing.repairs import repair
from tflite_types.rewriting.retyping.apply import conversions
from tflite_types.rewriting.retyping.representation import Rep, converts, route
from tflite_types.rewriting.selection import EVERYTHING, Only, Selection
from tflite_types.rewriting.transforms.casting import cast_model
from tflite_types.rewriting.transforms.dequantizing import dequantize
from tflite_types.rewriting.transforms.replacing import replace_faulty
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.targets.base.remedies import CASTS, CastRemedy


def apply_a_remedy(context: Context, found: Findings, keep_io: bool) -> bool:
    """Apply the first remedy that changes anything, and return whether there was one."""
    # Any other warning has the remedy FIX only where repairing it loses nothing.
    groups = [g for g in found.groups if g.error or g.remedy == FIX or g.fragile]
    groups = [group for group in groups if not group.places.keys() <= found.replaceable]
    revision = context.model.revision
    for remedy, apply in _REMEDIES.items():
        if remedy == FIX and found.replaceable:
            replace_faulty(context, found, found.replaceable)
        if context.model.revision != revision:
            return True
        if named := [group for group in groups if group.remedy == remedy]:
            apply(context, named, keep_io)
        if context.model.revision != revision:
            return True
    return False


def _weights(request: Request, context: Context, groups: list[Group], keep_io: bool) -> None:
    store_weights(context, request._replace(selection=_at_fault(context, groups), static=False))


def _cast(cast: CastRemedy, context: Context, groups: list[Group], keep_io: bool) -> None:
    if cast.source.quantized and _split_conversions(context, groups):
        return
    source = Rep(cast.source.type, Quantization.of(1) if cast.source.quantized else None)
    keep_io |= converts(source, source.as_type(cast.to.type), context.target)
    undo = context.checkpoint()
    try:
        cast_model(context, source.type, cast.to.type, EVERYTHING, keep_io=keep_io)
    except RewriteError as error:
        undo()
        context.journal.warn(f"{cast.remedy.spelled} was not applied: {error}")


def _repair_each(context: Context, groups: list[Group], keep_io: bool) -> None:
    for group in groups:
        repair(context, group, keep_io)


def _float_activations(context: Context, groups: list[Group], keep_io: bool) -> None:
    if not _split_conversions(context, groups):
        dequantize(context, _at_fault(context, groups), keep_io=True)


def _drop_unread(context: Context, groups: list[Group], keep_io: bool) -> None:
    for group in groups:
        context.strays.difference_update(group.places)
        for op in filter(None, group.places):
            context.journal.change(
                group.code, "operators whose results nothing reads dropped", op.name
            )
    for graph in context.model.subgraphs:
        context.prune(graph)


_REMEDIES: dict[Remedy, Callable[[Context, list[Group], bool], None]] = {
    SIMPLIFY: _drop_unread,
    PER_TENSOR_WEIGHTS: partial(_weights, Request(TensorType.INT8, EVERYTHING, per_tensor=True)),
    DIRECT_WEIGHTS: partial(_weights, Request(TensorType.INT8, EVERYTHING)),
    DECODED_WEIGHTS: partial(_weights, Request(TensorType.INT8, EVERYTHING, weight_only=True)),
    FLOAT_WEIGHTS: partial(_weights, Request(TensorType.FLOAT32, EVERYTHING)),
    **{cast.remedy: partial(_cast, cast) for cast in CASTS.values()},
    FIX: _repair_each,
    FLOAT_ACTIVATIONS: _float_activations,
}
"""Broad remedies come first, since they clear many findings. Giving up integers comes last."""


def _at_fault(context: Context, groups: list[Group]) -> Selection:
    """Select the operators that the findings name, and the weights that they involve."""
    places = {place for group in groups for place in group.places}
    weights = {place for place in places if isinstance(place, Tensor)}
    for graph in context.model.subgraphs:
        for tensor, weight in decodings(graph).items():
            if not places.isdisjoint((weight.stored, *weight.steps)):
                weights.add(tensor)
    return Only({place for place in places if isinstance(place, Operator)}, weights)


_LACKING = ("no-kernel", "legacy-uint8", "runtime-version")


def _split_conversions(context: Context, groups: list[Group]) -> bool:
    """Split the input and output conversions that the target lacks. False if there are none."""
    lacking = {p for g in groups if g.code in _LACKING for p in g.places}
    target, any_split = context.target, False
    for graph in context.model.subgraphs:
        boundary = {*graph.inputs, *graph.outputs}
        chosen = [
            op
            for op in graph.operators
            if op in lacking and is_conversion(op) and not boundary.isdisjoint(op.operands())
            if len(route(Rep.of(op.operands()[0]), Rep.of(op.outputs[0]), target) or ()) > 1
        ]
        for op in chosen:
            graph.replace(op, conversions(graph, op.operands()[0], op.outputs[0], target))
            message = f"conversions split into steps for {target.title}"
            context.journal.change("reroute", message, op.label)
            context.journal.expect(tolerances.REQUANTIZED)
        if chosen:
            context.prune(graph)
            any_split = True
    return any_split
