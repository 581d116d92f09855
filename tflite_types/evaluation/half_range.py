"""The tensors that would overflow on an accelerator that computes in float16."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tflite_types.advice import FIX
from tflite_types.checking.placement import Partitioning
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.operand_type import type_of
from tflite_types.ops.shapes.inference import Inference
from tflite_types.runtime import digests
from tflite_types.runtime.entries import Sample, entries
from tflite_types.runtime.session import Session, to_real
from tflite_types.targets.target import Target
from tflite_types.text import counted, short

LARGEST_HALF = float(np.finfo(np.float16).max)
_MOST_SHOWN = 5


@dataclass(frozen=True)
class Overflow:
    """A tensor, and its value of the largest magnitude."""

    tensor: str
    peak: float
    constant: bool


def overflows(model: Model, target: Target, samples: Iterable[Sample]) -> list[Overflow]:
    """Find the tensors that overflow, in running order so that a cause precedes its effects.

    Of the subgraphs that only loops and branches call, it sees the constants.
    """
    shares = Partitioning.of(Inference(model), target)
    if shares is None or not shares.accelerator.computes_in_half:
        return []
    accelerated = [op for op in model.operators() if op not in shares.on_host]
    tensors = dict.fromkeys(t for op in accelerated for t in op.operands() if t.is_real)
    stored = [(t, t.real_values().extremes()) for t in tensors if t.constant]
    computed = {t for t in tensors if not (t.constant or type_of(t).spread)}
    peaks = dict.fromkeys(tensors, 0.0)
    for tensor, span in chain(stored, _observed(model, computed, samples)):
        peaks[tensor] = max(peaks[tensor], *map(float, span), key=abs)
    return [Overflow(t.name, x, t.constant) for t, x in peaks.items() if abs(x) > LARGEST_HALF]


def described(found: list[Overflow], target: Target) -> str:
    assert target.accelerator
    shown = [f"{short(x.tensor)!r} ({x.peak:.3g})" for x in found[:_MOST_SHOWN]]
    more = f" and {len(found) - len(shown):,} more" * (len(found) > len(shown))
    return (
        f"{counted(len(found), 'tensor')} would overflow float16, which {target.accelerator.title} "
        f"of a phone computes in: {', '.join(shown)}{more}. That can give NaN or zeros. "
        f"{FIX.spelled} rescales long sums. Otherwise keep the model's values within "
        f"{LARGEST_HALF:,.0f}, or have the application ask for float32"
    )


def _observed(
    model: Model, tensors: set[Tensor], samples: Iterable[Sample]
) -> Iterator[tuple[Tensor, Iterable[float]]]:
    """The lowest and highest value of each tensor in each sample, computed in float32."""
    wanted = [dict.fromkeys(tensors.intersection(e.graph.tensors), ()) for e in entries(model)]
    with Session() as session:
        for number, sample in enumerate(samples):
            if not number:
                session.load(model, "the rewritten model", keep_tensors=True)
            watched = list(wanted[sample.entry])
            found = session.digest(
                sample.entry, [sample.values], digests.extremes, wanted[sample.entry]
            )
            for position, stored in found:
                yield watched[position], to_real(watched[position], stored)
