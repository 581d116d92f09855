"""Samples that are unlike what the model will meet. A good score does not show that.

What is known to be wrong is refused. What only looks wrong gets a warning.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from tflite_types.advice import option, spell
from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated import metadata as md
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.layout import layout_of
from tflite_types.metadata.description import described_tensors, normalization, properties
from tflite_types.ops import operands
from tflite_types.ops.definition import Range, Role, op_def
from tflite_types.ops.patterns.decoding import Decoding
from tflite_types.ops.patterns.first_layer import layer_gain
from tflite_types.ops.patterns.parts import Parts, bounds
from tflite_types.rewriting.metadata.pixels import pixels_of
from tflite_types.rewriting.quantization.known_inputs import BYTES
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.runtime.entries import entries
from tflite_types.samples.images import Scaling
from tflite_types.samples.input_ranges import described_ranges, held_range
from tflite_types.samples.samples import Samples
from tflite_types.text import short

_PREPARE = "Prepare the samples as your application prepares its inputs."

_TOO_WIDE, _TOO_NARROW = 3.0, 1 / 20
"""Samples that span so many times the range that a model states for an input are in doubt."""

_MARGIN, _STRAY_SHARE = 0.1, 0.05
"""Resampling and noise take few values, and not far, beyond the range of pixels or of sound."""

_LEAST_OVERLAP = 0.6
"""Of a pixel range and an 8-bit input's. Any two usual ranges have a half or less in common."""

_USUAL_PIXELS = tuple(map(Scaling.parse, ("0:1", "-1:1", "imagenet")))
_EXACTLY = 1e-3

_LARGE_INPUT, _LARGE_SUM, _SMALL_SUM = 16.0, 100.0, 0.03
"""Trained layers give sums of about 1 to 10."""

_QUIET = 0.1
"""A score that stays within this share of one end of its range has never fired."""


def sample_problems(model: Model, samples: Samples) -> Iterator[str]:
    """Why samples that were read for this model cannot be its real inputs."""
    for entry in () if samples.made_up or samples.are_passages else _by_entry(model, samples):
        yield from entry.problems()


def range_problems(plan: Plan, observed: Mapping[Tensor, Observed]) -> Iterator[str]:
    """One for each input that would get a scale with which it can hold nothing but 0."""
    for graph in plan.entries:
        for tensor in (t for t in graph.inputs if t in observed and t not in plan.known_inputs):
            if not (observed[tensor].peak or observed[tensor].masked):
                if _needs_own_range(plan, graph, tensor):
                    yield (
                        f"input {short(tensor.name)!r} is 0 in every sample, so in integers it "
                        "could hold nothing else. Give samples in which it has real values, or "
                        f"leave the operators that read it in float with {option('skip')}."
                    )


def _needs_own_range(plan: Plan, graph: Subgraph, tensor: Tensor) -> bool:
    """A cache that is only joined with other values takes their range."""
    for op in filter(plan.operators.__contains__, graph.consumers(tensor)):
        definition = op_def(op)
        if not (definition.moves or definition.same_scale):
            if not definition.reads_only_shape:
                return True
        elif len(operands.inputs(op, Role.DATA)) == 1:
            if any(_needs_own_range(plan, graph, result) for result in op.outputs):
                return True
    return False


def sample_warnings(
    model: Model, samples: Samples, observed: Mapping[Tensor, Observed]
) -> Iterator[str]:
    for entry in _by_entry(model, samples):
        yield from list(entry.doubts()) or _about_first_layer(entry.graph, observed)
        yield from _about_scores(entry.graph, observed)


def _by_entry(model: Model, samples: Samples) -> Iterator[_EntrySamples]:
    return (_EntrySamples(model, samples, number) for number in samples.counts)


class _EntrySamples:
    """What the samples of one entry point hold, and what the model says of its inputs."""

    def __init__(self, model: Model, samples: Samples, number: int) -> None:
        self.samples, self.number, self.graph = samples, number, entries(model)[number].graph
        self.tables, self.described = described_tensors(model), described_ranges(model)
        layout = layout_of(model)
        self.made_by_host = {*layout.caches, *layout.host_tensors} if layout else set()
        """A language model's caches begin empty, and its masks may be all alike."""
        self.count, self.all_alike, first = samples.counts[number], True, None
        self.spans: dict[Tensor, Range] = {}
        """Of the inputs that take real numbers."""
        for values in (sample.values for sample in samples if sample.entry == number):
            first = first or values
            self.all_alike = self.all_alike and all(map(np.array_equal, first, values))
            for tensor, x in zip(self.graph.inputs, values, strict=True):
                if x.dtype.kind == "f" and x.size:
                    low, high = self.spans.get(tensor, (np.inf, -np.inf))
                    self.spans[tensor] = min(low, float(x.min())), max(high, float(x.max()))

    def is_constant(self, tensor: Tensor) -> bool:
        span = self.spans.get(tensor)
        return span is not None and span[0] == span[1] and self.count * tensor.size > 1

    def problems(self) -> Iterator[str]:
        read = [tensor for tensor in self.graph.inputs if self.graph.consumers(tensor)]
        if read and all(map(self.is_constant, read)):
            yield f"the samples are constant: {self.constancy(read[0])}. Use real inputs."
        for tensor in filter(self.spans.__contains__, read):
            if self.samples.scaling:
                yield from self.pixel_problems(tensor, self.samples.scaling)
            else:
                yield from self.value_problems(tensor)

    def pixel_problems(self, tensor: Tensor, given: Scaling) -> Iterator[str]:
        """The pixel range that the user gave, against the one that the model states."""
        start = f"{spell('Images', '--pixels')} says {given}, but input {short(tensor.name)!r}"
        if stated := self.stated_pixels(tensor):
            if not stated.agrees_with(*given):
                yield (
                    f"{start} takes {stated} by its metadata, and applications feed it that. Leave "
                    "the range out, or for arrays of pixels give that one."
                )
        elif held := held_range((tensor, self.graph)):
            least = _LEAST_OVERLAP if tensor.type in BYTES else _TOO_NARROW
            if _overlap(given.span, held) < least:
                yield (
                    f"{start} is quantized for {_spelled(held)}. Give the range that the model was "
                    "trained with; or if that is the one, arrays of the values themselves."
                )

    def value_problems(self, tensor: Tensor) -> Iterator[str]:
        stated, held = self.stated_pixels(tensor), held_range((tensor, self.graph))
        if limits := stated.span if stated else self.loudest(tensor):
            rescaled = stated and _starts_as_other_pixels(self.spans[tensor], stated)
            if rescaled or self.share_beyond(tensor, limits) > _STRAY_SHARE:
                yield f"the {self.contradiction(tensor, 'metadata', limits)}"
        elif held and _is_too_wide(self.spans[tensor], held):
            if self.share_beyond(tensor, held) > 0.5:
                yield f"the {self.contradiction(tensor, 'own quantization', held)}"

    def stated_pixels(self, tensor: Tensor) -> Scaling | None:
        """What applications make of pixels. None of them goes by the metadata's value ranges."""
        table = self.tables.get(tensor)
        binding = table and (tensor.type == TensorType.UINT8 or normalization(table))
        return pixels_of(tensor, table) if binding else None

    def loudest(self, tensor: Tensor) -> Range | None:
        is_audio = properties(self.tables.get(tensor), md.AudioProperties) is not None
        return self.described.get(tensor, (-1, 1)) if is_audio and not tensor.quantized else None

    def share_beyond(self, tensor: Tensor, limits: Range) -> float:
        """The share of an input's values that lie well outside a range."""
        margin = _MARGIN * (limits[1] - limits[0])
        low, high = limits[0] - margin, limits[1] + margin
        if low <= self.spans[tensor][0] and self.spans[tensor][1] <= high:
            return 0.0
        position = self.graph.inputs.index(tensor)
        arrays = (s.values[position] for s in self.samples if s.entry == self.number)
        return float(np.mean([np.mean((x < low) | (x > high)) for x in arrays if x.size]))

    def doubts(self) -> Iterator[str]:
        spans = {t: span for t, span in self.spans.items() if t not in self.made_by_host}
        constant = [t for t in spans if self.is_constant(t) and self.graph.consumers(t)]
        for tensor, span in spans.items():
            stated = self.described.get(tensor) or held_range((tensor, self.graph))
            if tensor in constant:
                yield (
                    f"In the samples, {self.constancy(tensor)}, so its range may not hold other "
                    "values. If it varies in use, let it vary in them."
                )
            elif stated and (_is_too_wide(span, stated) or _is_too_narrow(span, stated)):
                source = "metadata" if tensor in self.described else "own quantization"
                yield f"The {self.contradiction(tensor, source, stated)}"
            elif (pixels := self.stated_pixels(tensor)) and _other_pixels(span, pixels):
                yield f"The {self.contradiction(tensor, 'metadata', pixels.span)}"
        if self.all_alike and self.count > 1 and not constant:
            yield f"All {self.count} samples are the same. Use inputs that vary as real ones do."

    def constancy(self, tensor: Tensor) -> str:
        return f"input {short(tensor.name)!r} is {self.spans[tensor][0]:g} throughout"

    def contradiction(self, tensor: Tensor, source: str, stated: Range) -> str:
        return (
            f"samples of input {short(tensor.name)!r} lie within {_spelled(self.spans[tensor])}, "
            f"but the model's {source} says {_spelled(stated)}. {_PREPARE}"
        )


def _spelled(span: Range) -> str:
    return f"{span[0]:.3g}..{span[1]:.3g}"


def _together(a: Range, b: Range) -> float:
    return max(a[1], b[1]) - min(a[0], b[0])


def _overlap(a: Range, b: Range) -> float:
    """The share of both ranges together that they have in common."""
    return (min(a[1], b[1]) - max(a[0], b[0])) / _together(a, b)


def _is_too_wide(seen: Range, stated: Range) -> bool:
    return _together(seen, stated) > _TOO_WIDE * (stated[1] - stated[0])


def _is_too_narrow(seen: Range, stated: Range) -> bool:
    return seen[1] - seen[0] < _TOO_NARROW * (stated[1] - stated[0])


def _other_pixels(seen: Range, stated: Scaling) -> list[Range]:
    """The usual pixel ranges that hold the samples, and are much narrower than the stated one."""
    return [
        (black, white)
        for black, white in (usual.span for usual in _USUAL_PIXELS)
        if white - black < _LEAST_OVERLAP * np.ptp(stated.span)
        if black - _EXACTLY <= seen[0] and seen[1] <= white + _EXACTLY
    ]


def _starts_as_other_pixels(seen: Range, stated: Scaling) -> bool:
    """Photographs have a black pixel somewhere, so their lowest value shows their scaling."""
    return any(seen[0] <= black + _EXACTLY for black, _ in _other_pixels(seen, stated))


def _about_first_layer(graph: Subgraph, observed: Mapping[Tensor, Observed]) -> Iterator[str]:
    """The first layer's weights show how large the inputs were that it was trained for."""
    op = next((op for op in graph.operators if operands.first(op, Role.WEIGHT)), None)
    data = op and operands.first(op, Role.DATA)
    weight = op and operands.first(op, Role.WEIGHT)
    if not (op and data in observed and data and weight and weight.constant):
        return
    if not (gain := layer_gain(op, Decoding(weight))):
        return
    low, high = observed[data].low, observed[data].high
    peak, bias = max(-low, high), operands.first(op, Role.BIAS)
    offset = np.median(np.abs(bias.real_values().all())) if bias and bias.data and bias.size else 0
    if peak > _LARGE_INPUT and peak * gain > _LARGE_SUM:
        size = "large"
    elif 0 < peak * gain < min(_SMALL_SUM, offset / 10):
        size = "small"
    else:
        return
    yield (
        f"The samples look too {size} for this model: its first layer gets {low:.3g}..{high:.3g}, "
        f"and has weights that suit values of about {1 / gain:.2g}. {_PREPARE}"
    )


def _about_scores(graph: Subgraph, observed: Mapping[Tensor, Observed]) -> Iterator[str]:
    for source in dict.fromkeys(t for o in graph.outputs for t in Parts(graph, o).sources):
        if bounds(graph, source) != (0, 1) or (seen := observed.get(source)) is None:
            continue
        sums_to_one = abs(float(seen.channel_means.sum()) - 1) < 1e-3
        if seen.high < _QUIET and not sums_to_one:
            what = f"never rises above {seen.high:.2g}"
        elif seen.extremes and not seen.is_image and seen.extremes[0].max() > 1 - _QUIET:
            what = "gives the same answer to every sample"
        else:
            continue
        yield (
            f"The score {short(source.name)!r} {what}, so the layers before it may saturate on "
            "inputs that should change it. Add such samples."
        )
