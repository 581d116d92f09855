"""Finding the inputs and outputs that are NCHW images in one model, and NHWC in another."""

from __future__ import annotations

from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.equivalents.reordering import Order
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.transforms.channels import TO_FIRST, TO_LAST, channels_first


def turned_images(a: Model, b: Model) -> dict[Tensor, Order]:
    """For each such tensor of `b`, the transpose that makes it from its counterpart in `a`."""
    pairs = [
        (x, y)
        for ours, theirs in zip(a.entry_subgraphs(), b.entry_subgraphs(), strict=False)
        for x, y in zip(ours.inputs + ours.outputs, theirs.inputs + theirs.outputs, strict=False)
        if len(x.shape) == 4 and y.shape in (_turned(x, TO_LAST), _turned(x, TO_FIRST))
    ]
    # Shapes alone cannot tell, as with 64 channels of 64 by 64.
    first = _channels_first(a) | _channels_first(b) if pairs else set()
    orders = [(x, y, TO_LAST if x in first else TO_FIRST) for x, y in pairs]
    return {
        y: order
        for x, y, order in orders
        if (x in first) != (y in first) and y.shape == _turned(x, order)
    }


def _turned(tensor: Tensor, order: Order) -> tuple[int, ...]:
    return tuple(tensor.shape[axis] for axis in order)


def _channels_first(model: Model) -> set[Tensor]:
    shapes = Inference(model).at_any_size
    return {t for graph in model.entry_subgraphs() for t in channels_first(graph, shapes)}
