"""What narrow weights mean for a language model, where the user does not say.

docs/language-models.md has the measurements behind each choice.
"""

from __future__ import annotations

from tflite_types.advice import option, spell
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import Layout, is_embedder, layout_of
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.weight_request import NARROW_WEIGHTS, Request
from tflite_types.rewriting.weights.naming import (
    Buffer,
    Reading,
    is_head,
    narrowed_weights,
    readings,
)

_BLOCK_SIZE = 32

_MOST_UNFITTED_SHARE = 1 / 8
"""The last block stays wider only where it is no more than this share of all blocks."""


def with_language_defaults(context: Context, request: Request) -> Request:
    """Blocks for the layers, and int8 for what cannot be fitted to text."""
    model, layout = context.model, layout_of(context.model)
    if request.type not in NARROW_WEIGHTS or not request.others:
        return request
    if not (layout or is_embedder(model)):
        return request
    # LiteRT-LM takes blocks only in int4, and only in its dynamic-range kernels.
    has_kernel = request.type == TensorType.INT4 and not request.weight_only
    blocks = has_kernel and not (request.block_size or request.per_tensor)
    request, choices = request._replace(block_size=_BLOCK_SIZE) if blocks else request, []
    every = [r for r in readings(model) if request.selection.admits(r.op, [r.operand, r.stored])]
    tables = _by_buffer([r for r in every if r.looks_up or is_head(layout, r)])
    last_block = _last_block(layout, [r for r in every if r.stored.data not in tables])
    for what, weights, selector in (
        ("the tables and the head", tables, "tables"),
        ("the last block, which prefill leaves out", last_block, "."),
    ):
        if free := [data for data in weights if data not in request.types]:
            request = request._replace(
                types={**request.types, **dict.fromkeys(free, TensorType.INT8)}
            )
            type_ = label(request.type)
            how = spell(f"overrides={{{selector!r}: {type_!r}}}", f"--weights {selector}={type_}")
            choices.append((f"int8 for {what}", how))
    types = {request.type_of(weight) for weight in narrowed_weights(model, request)}
    if blocks and not types.isdisjoint(NARROW_WEIGHTS):
        choices.insert(0, (f"blocks of {_BLOCK_SIZE}", option("block_size")))
    for choice, how in choices if types else ():
        message = f"chosen for a language model: {choice}; {how} overrules that"
        context.journal.change("default", message, None)
    return request


def _by_buffer(found: list[Reading]) -> dict[Buffer, Tensor]:
    return {reading.stored.data: reading.stored for reading in found}


def _last_block(layout: Layout | None, layers: list[Reading]) -> dict[Buffer, Tensor]:
    """A prefill has only to fill the caches, so it lacks the layers after the last of those."""
    prefilling = {op for s in (layout.prefills if layout else ()) for op in s.subgraph.operators}
    fitted, every = _by_buffer([r for r in layers if r.op in prefilling]), _by_buffer(layers)
    rest = {data: weight for data, weight in every.items() if data not in fitted}
    sizes = [sum(weight.size for weight in each.values()) for each in (rest, every)]
    return rest if sizes[0] <= _MOST_UNFITTED_SHARE * sizes[1] else {}
