"""Making an image input take bytes from 0 to 255, with the normalization inside the model."""

from __future__ import annotations

import math

import numpy as np

from tflite_types.advice import option
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import RewriteError, UsageError
from tflite_types.format._generated.tflite import Padding
from tflite_types.format.table import Array
from tflite_types.graph.boundary import Boundary
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of, named
from tflite_types.io.writable import newer_schema
from tflite_types.metadata.description import read_description, write_description
from tflite_types.ops import operands
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.families.arithmetic import ADD, MUL
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.shape_rules.windows import reach, same_padding
from tflite_types.ops.uninterpreted import uninterpreted
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator, refresh
from tflite_types.rewriting.metadata.description import follow_boundary
from tflite_types.rewriting.metadata.pixels import (
    described_pixels,
    state_pixels,
    suits_bytes,
    takes_pixels,
)
from tflite_types.rewriting.retyping.apply import conversions
from tflite_types.rewriting.retyping.representation import FLOAT, Rep, route
from tflite_types.samples.images import ImageLayout, Scaling

_T = TensorType
_BYTES = Rep(_T.UINT8, Quantization.of(1))


def take_bytes(context: Context, spared: set[str]) -> dict[str, tuple[float, float]]:
    """Do so where a scale alone would not do. Returns the ranges of the images for which it would.

    `spared` are the names of the inputs that the user gave a range.
    """
    follow_boundary(context)
    given, ranges = _given_pixels(context), {}
    for tensor, scaling in (described_pixels(context) | given).items():
        if tensor.name in spared or (tensor.type == _T.UINT8 and tensor not in given):
            continue
        # In float, half a step of offset is a needless loss. Among integers it is the usual one.
        rounds = tensor not in given or tensor.quantized or _has_whole_zero_point(scaling)
        if not (suits_bytes(scaling) and rounds):
            _normalize_inside(context, tensor, scaling)
        elif tensor in given and not (tensor.quantized and takes_pixels(Rep.of(tensor), scaling)):
            ranges[tensor.name] = scaling.span
    return ranges


def _has_whole_zero_point(scaling: Scaling) -> bool:
    point = float(-255 * scaling.black[0] / (scaling.white[0] - scaling.black[0]))
    return math.isclose(point, round(point), abs_tol=1e-3)


def _given_pixels(context: Context) -> dict[Tensor, Scaling]:
    if context.pixels is None:
        return {}
    model, scaling = context.model, Scaling.parse(context.pixels)
    raw = [model.inputs[position] for position in model.raw_pixels]
    images = [t for t in model.inputs if t.is_real and ImageLayout.of(t) and t not in raw]
    if not (images or raw):
        raise UsageError(f"{option('pixels')} is for an image, and no input is one")
    for tensor, stated in described_pixels(context).items():
        if tensor in images and not stated.agrees_with(*scaling):
            context.refuse_for_quality(
                f"the metadata says that {named(tensor)} takes {stated} for pixels, not {scaling}. "
                f"Leave {option('pixels')} out, or correct the metadata first."
            )
    for tensor in (tensor for tensor in images if tensor.quantized):
        _require_range_for(context, tensor, scaling)
    return dict.fromkeys(images, scaling)


def _require_range_for(context: Context, tensor: Tensor, scaling: Scaling) -> None:
    """An input that was calibrated on such pixels spans about what they do."""
    (low, high), (black, white) = Rep.of(tensor).range, scaling.span
    if 2 * (min(high, white) - max(low, black)) < max(high, white) - min(low, black):
        context.refuse_for_quality(
            f"{named(tensor)} is quantized for values of {low:.3g}..{high:.3g}, which pixels as "
            f"{scaling} do not match. Give the {option('pixels')} that it was calibrated with."
        )


def _normalize_inside(context: Context, tensor: Tensor, scaling: Scaling) -> None:
    model, graph, target, old = (
        context.model,
        context.model.subgraphs[0],
        context.target,
        Rep.of(tensor),
    )
    no_route = route(_BYTES, FLOAT, target) is None or (
        old != FLOAT and route(FLOAT, old, target) is None
    )
    if no_route or tensor in graph.outputs or graph in model.called_subgraphs():
        raise RewriteError(f"{named(tensor)} cannot take raw pixels on {target.title}")
    shape = [1] * len(tensor.shape)
    offset, white = (
        scaling.apply(np.full(shape, value), tensor.like("", _T.FLOAT32)) for value in (0, 255)
    )
    step, readers = (white - offset) / 255, list(graph.consumers(tensor))
    folds = old == FLOAT and all(_can_fold(op, tensor, step, offset) for op in readers)
    inner = graph.add(tensor.like(f"{tensor.name}_{'pixels' if folds else 'normalized'}", *old))
    graph.replace_uses(tensor, inner)
    graph.update(tensor, type=_BYTES.type, quantization=_BYTES.quantization)
    for op in readers if folds else ():
        _fold(graph, op, step.ravel(), offset.ravel())
    steps = (
        conversions(graph, tensor, inner, target)
        if folds
        else _arithmetic(context, tensor, inner, step, offset)
    )
    graph.insert(steps, before=next(iter(graph.operators), None))
    context.prune(graph)
    model.raw_pixels = {
        **model.raw_pixels,
        model.inputs.index(tensor): (scaling.black, scaling.white),
    }
    _restate(context, tensor)
    how = "folded into the first layer" if folds else "written as MUL and ADD"
    context.journal.change(
        "boundary",
        f"input takes raw pixels; their scaling to {scaling} is {how}",
        tensor.name,
        lossy=True,
    )
    context.journal.expect(tolerances.BOUNDARY[_T.UINT8])


def _arithmetic(
    context: Context, pixels: Tensor, result: Tensor, step: Array, offset: Array
) -> list[Operator]:
    graph, target = context.model.subgraphs[0], context.target

    def floats(what: str) -> Tensor:
        return graph.add(pixels.like(f"{pixels.name}_{what}", _T.FLOAT32))

    def operator(definition: OpDef, source: Tensor, values: Array, output: Tensor) -> Operator:
        by_channel = values.astype(np.float32)
        constant = graph.add(constant_of(f"{output.name}_constant", _T.FLOAT32, by_channel))
        return new_operator(definition, [source, constant], output, definition.default_options())

    widened, scaled = floats("pixels"), floats("scaled")
    shifted = result if Rep.of(result) == FLOAT else floats("shifted")
    return [
        *conversions(graph, pixels, widened, target),
        operator(MUL, widened, step, scaled),
        operator(ADD, scaled, offset, shifted),
        *(conversions(graph, shifted, result, target) if shifted is not result else ()),
    ]


def _can_fold(op: Operator, image: Tensor, step: Array, offset: Array) -> bool:
    """Padding would come to stand for black, so with an offset there has to be none."""
    constants = [tensor for tensor in op.inputs[1:] if tensor]
    if op_def(op) not in (CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED) or uninterpreted(op):
        return False
    if not all(t.constant and t.type == _T.FLOAT32 and not t.sparsity for t in constants):
        return False
    if step.size != step.shape[-1] or constants[0].shape[-1] % image.shape[-1]:
        return False
    return op_def(op) is FULLY_CONNECTED or not (offset.any() and _pads(op, image))


def _pads(op: Operator, image: Tensor) -> bool:
    if op.option("padding") != Padding.SAME:
        return False
    for axis, letter in ((1, "h"), (2, "w")):
        span = reach(op.operands()[1].shape[axis], op.option(f"dilation_{letter}_factor", 1))
        is_open = -1 in image.shape_signature[axis : axis + 1]
        if span > 1 and (
            is_open
            or same_padding(image.shape[axis], span, op.option(f"stride_{letter}")) != (0, 0)
        ):
            return True
    return False


def _fold(graph: Subgraph, op: Operator, step: Array, offset: Array) -> None:
    weights, bias = op.operands()[1], op.input(operands.BIAS)
    values, by_channel = weights.numpy().astype(np.float64), op_def(op) is DEPTHWISE_CONV_2D
    spread = np.repeat if by_channel else np.tile
    step, offset = (spread(each, values.shape[-1] // each.size) for each in (step, offset))
    others = tuple(range(3)) if by_channel else tuple(range(1, values.ndim))
    sums = (values * offset).sum(others) + (bias.numpy().ravel() if bias else 0)
    names = weights.name, bias.name if bias else f"{weights.name}_bias"
    new = (
        constant_of(name, _T.FLOAT32, x.astype(np.float32))
        for name, x in zip(names, (values * step, sums), strict=True)
    )
    graph.update(op, inputs=[op.inputs[0], *map(graph.add, new)])
    refresh(graph, op)


def _restate(context: Context, tensor: Tensor) -> None:
    model = context.model
    context.described = Boundary.of(model.subgraphs[0])
    if not (decoded := read_description(model)):
        return
    if decoded.unknown:
        raise RewriteError(newer_schema(decoded.unknown))
    for graph in decoded.root.subgraph_metadata[:1]:
        for table in graph.input_tensor_metadata[model.inputs.index(tensor) :][:1]:
            state_pixels(table, tensor, Scaling.parse((0, 255)))
            write_description(model, decoded.root)
            context.journal.change("metadata", "normalization restated for raw pixels", tensor.name)
