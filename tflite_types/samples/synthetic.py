"""Plausible inputs for a model whose user has given none. They are seeded, so always the same."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors, properties
from tflite_types.ops import operands
from tflite_types.ops.definition import Range, Role, op_def
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.ops.patterns.first_layer import input_gain
from tflite_types.runtime.entries import EntryPoint, Sample, entries
from tflite_types.runtime.session import to_real, to_stored
from tflite_types.samples.images import ImageLayout, Scaling, stated_scaling
from tflite_types.samples.input_ranges import described_ranges, held_range, likely_pixels
from tflite_types.samples.pictures import dead_leaves
from tflite_types.samples.samples import Samples

MAX_ELEMENTS = 1 << 28

_LEAST_SIDE = 16
"""A smaller input is taken for features, whatever its layout."""

_OPEN_SIDE = 128
"""The side of a picture whose size is open. Most networks can halve it as often as they need."""

_MUCH_WORK = 1e9
"""A model with more multiply-accumulates has large outputs too, and gets half the samples."""


def synthetic_samples(
    model: Model,
    others: Sequence[EntryPoint] = (),
    *,
    pixels: Scaling | None = None,
    count: int = 16,
    seed: int = 0,
) -> Samples:
    """Make `count` samples for each entry point.

    `others` are the entry points of a second model that has to take them too, with their inputs in
    the order of the first's. `pixels` is the range of a picture, if the user gave it.
    """
    count //= 2 if sum(map(multiply_accumulates, model.operators())) > _MUCH_WORK else 1
    rng, samples, points = np.random.default_rng(seed), Samples(), entries(model)
    samples.made_up = True
    for number, (ours, theirs) in enumerate(zip(points, others or points, strict=True)):
        inputs = [_Input(model, ours, theirs, i, pixels) for i in range(len(ours.inputs))]
        samples.are_photos |= any(each.is_photo for each in inputs)
        for turn in range(count):
            samples.append(Sample(number, [each.made(rng, turn) for each in inputs]))
    return samples


class _Input:
    def __init__(
        self,
        model: Model,
        ours: EntryPoint,
        theirs: EntryPoint,
        position: int,
        pixels: Scaling | None,
    ) -> None:
        self.tensor = tensor = ours.inputs[position]
        if not 0 <= tensor.size <= MAX_ELEMENTS or min(tensor.shape, default=0) < 0:
            raise UsageError(
                f"{model.name}: input {tensor.name!r} is too large for made-up data; give samples"
            )
        self.graph, self.twin = ours.graph, theirs.inputs[position]
        self.is_mask = "mask" in ours.input_names[position].lower()
        table = described_tensors(model).get(tensor)
        self.audio = properties(table, md.AudioProperties)
        self.span = held_range((tensor, ours.graph), (self.twin, theirs.graph))
        self.span = self.span or described_ranges(model).get(tensor)
        self.gain = input_gain(ours.graph, tensor) if tensor.is_real else None
        self.layout = _picture_layout(tensor)
        named = properties(table, md.ImageProperties)
        self.is_photo = bool(self.layout and (self.layout.channels == 3 or named or pixels))
        """Grey pictures may as well be spectrograms or digits."""
        spans = [self.span] if self.span else likely_pixels(self.gain) if tensor.is_real else []
        known = pixels or stated_scaling(tensor, table)
        self.scalings = [known] if known else list(map(Scaling.parse, spans or [(0, 255)]))

    def made(self, rng: np.random.Generator, turn: int) -> Array:
        tensor = self.tensor
        if self.is_mask and tensor.type != TensorType.STRING:
            # Random numbers are no attention mask: they turn its minus infinity into plus.
            return np.ones(tensor.shape, np.float32 if tensor.is_real else row(tensor.type).dtype)
        if self.layout:
            value = self._pictures(rng, self.layout, self.scalings[turn % len(self.scalings)])
        elif not tensor.is_real:
            return _plain(rng, tensor, self.graph)
        elif self.audio:
            value = _sound(rng, tensor.size).reshape(tensor.shape)
        else:
            value = _features(rng, tensor.shape, self.span, self.gain)
        value = np.asarray(value, np.float32 if tensor.is_real else np.uint8)
        # Both models should see the same numbers, so pick ones that each can hold.
        for each in (self.twin, tensor):
            value = to_real(each, to_stored(each, value)) if each.is_real else value
        return value

    def _pictures(self, rng: np.random.Generator, layout: ImageLayout, scaling: Scaling) -> Array:
        height, width = (_OPEN_SIDE if side < 0 else side for side in layout[:2])
        batch = [
            layout.arranged(dead_leaves(rng, height, width, layout.channels))
            for _ in range(self.tensor.shape[0] if layout.batched else 1)
        ]
        return scaling.apply(np.stack(batch) if layout.batched else batch[0], self.tensor)


def _picture_layout(tensor: Tensor) -> ImageLayout | None:
    layout = ImageLayout.of(tensor) if tensor.is_real or tensor.type == TensorType.UINT8 else None
    if layout is None or any(0 <= side < _LEAST_SIDE for side in layout[:2]):
        return None
    # With three axes and no colours, it is more often a sequence.
    return layout if len(tensor.shape) == 4 or layout.channels == 3 else None


def _features(
    rng: np.random.Generator, shape: Sequence[int], span: Range | None, gain: float | None
) -> Array:
    """Without a known range, they are as large as gives the first layer sums of about 1."""
    if span is None and gain:
        return np.asarray(rng.standard_normal(shape) / gain)
    low, high = span or (-1.0, 1.0)
    # Real values seldom reach the ends of their range, and wide layers saturate if they all do.
    return np.asarray(low + (high - low) * rng.beta(3, 3, shape))


def _sound(rng: np.random.Generator, length: int) -> Array:
    """A tone with overtones that swells and fades, over noise whose high pitches are weaker."""
    time, pitch = np.arange(length), math.exp(rng.uniform(math.log(0.005), math.log(0.1)))
    phase = 2 * np.pi * pitch * time * (1 + rng.normal(0, 0.1) * time / max(length, 1))
    tone = sum(np.sin(k * phase) * rng.random() / k for k in range(1, 5))
    swell = np.sin(np.pi * rng.uniform(1, 6) * time / max(length, 1)) ** 2
    noise = np.convolve(rng.standard_normal(length + 1), 0.8 ** np.arange(16))[:length]
    return np.asarray(rng.uniform(0.02, 0.4) * (tone * swell + rng.uniform(0, 0.2) * noise))


def _plain(rng: np.random.Generator, tensor: Tensor, graph: Subgraph) -> Array:
    """Values that are valid as whatever the tensor is used for: a row, a size, a divisor."""
    if tensor.type == TensorType.STRING:
        return np.array(rng.choice([b"one", b"two words", b"a few more words"], tensor.shape))
    low, high = (0, 2) if tensor.type == TensorType.BOOL else (1, 4)
    for op in _indexed_by(tensor, graph):
        if limit := op_def(op).index_limit:
            low, high = 0, limit(op)
        else:
            low, high = 1, 2
            break
    return np.array(rng.integers(low, high, tensor.shape), row(tensor.type).dtype)


def _indexed_by(tensor: Tensor, graph: Subgraph) -> Iterator[Operator]:
    """The operators that take a tensor as an index, also once it is reshaped or cast."""
    holders = {tensor}
    for op in graph.operators:
        if holders.isdisjoint(op.inputs):
            continue
        if not holders.isdisjoint(operands.inputs(op, Role.INDEX)):
            yield op
        elif op_def(op).reshapes or is_conversion(op):
            holders.update(op.outputs)
