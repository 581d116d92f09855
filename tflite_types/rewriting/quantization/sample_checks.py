"""Signs that samples are unlike what the model will meet. A good score does not show that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Range, Role
from tflite_types.ops.patterns.decoding import Decoding
from tflite_types.ops.patterns.first_layer import layer_gain
from tflite_types.ops.patterns.parts import Parts, bounds
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.runtime.entries import entries
from tflite_types.samples.input_ranges import described_ranges, held_range
from tflite_types.samples.samples import Samples
from tflite_types.text import short

_PREPARE = "Prepare the samples as your application prepares its inputs."

_TOO_WIDE, _TOO_NARROW = 3.0, 1 / 20
"""Samples that span so many times the range that a model states for an input contradict it."""

_LARGE_INPUT, _LARGE_SUM, _SMALL_SUM = 16.0, 100.0, 0.03
"""Trained layers give sums of about 1 to 10."""

_QUIET = 0.1
"""A score that stays within this share of one end of its range has never fired."""


def sample_warnings(
    model: Model, samples: Samples, observed: Mapping[Tensor, Observed]
) -> Iterator[str]:
    for number in samples.counts:
        graph = entries(model)[number].graph
        described = described_ranges(model) if number == 0 else {}
        found = list(_about_inputs(graph, _InputValues(samples, number), described))
        yield from found or list(_about_first_layer(graph, observed))
        yield from _about_scores(graph, observed)


class _InputValues:
    """What the samples of one entry point hold."""

    def __init__(self, samples: Samples, entry: int) -> None:
        self.spans: dict[int, Range] = {}
        self.count, self.all_alike, first = samples.counts[entry], True, None
        for values in (sample.values for sample in samples if sample.entry == entry):
            first = first or values
            self.all_alike = self.all_alike and all(map(np.array_equal, first, values))
            for i, x in enumerate(values):
                if x.dtype.kind == "f" and x.size:
                    low, high = self.spans.get(i, (np.inf, -np.inf))
                    self.spans[i] = min(low, float(x.min())), max(high, float(x.max()))


def _about_inputs(
    graph: Subgraph, values: _InputValues, described: Mapping[Tensor, Range]
) -> Iterator[str]:
    constant = False
    for position, (low, high) in values.spans.items():
        tensor = graph.inputs[position]
        name, stated = (
            repr(short(tensor.name)),
            described.get(tensor) or held_range((tensor, graph)),
        )
        if low == high and graph.consumers(tensor) and values.count * tensor.size > 1:
            constant = True
            yield (
                f"The samples are constant: input {name} is {low:g} throughout, so the ranges will "
                "not hold other values. Use real inputs."
            )
        elif stated and _contradicts((low, high), stated):
            source = "metadata" if tensor in described else "own quantization"
            yield (
                f"The samples of input {name} lie within {low:.3g}..{high:.3g}, but the model's "
                f"{source} says {stated[0]:.3g}..{stated[1]:.3g}. {_PREPARE}"
            )
    if values.all_alike and values.count > 1 and not constant:
        yield f"All {values.count} samples are the same. Use inputs that vary as real ones do."


def _contradicts(seen: Range, stated: Range) -> bool:
    width = stated[1] - stated[0]
    together = max(seen[1], stated[1]) - min(seen[0], stated[0])
    return together > _TOO_WIDE * width or seen[1] - seen[0] < _TOO_NARROW * width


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
