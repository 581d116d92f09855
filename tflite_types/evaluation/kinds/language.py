"""A language model's scores for the next token. They are ruined if perplexity rises by half."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tflite_types.evaluation.kinds.base import Kind, Quality, margin_db
from tflite_types.evaluation.meters.tokens import TokenMeter, TokenOutput
from tflite_types.format.table import Array
from tflite_types.runtime.entries import EntryPoint, Sample
from tflite_types.text import short

_MOST_RISE = 1.5

_MOST_KNOWLEDGE_LOST = 0.1
"""A model that predicts little has a perplexity that cannot rise much. It is ruined if it loses
this share of what it knows beyond a blind guess."""


def caches(point: EntryPoint) -> list[int]:
    """The positions of the outputs that a language model gets back as inputs in its next run."""
    shapes = {tensor.shape for tensor in point.inputs if tensor.is_real and len(tensor.shape) > 2}
    return [i for i, tensor in enumerate(point.outputs) if tensor.shape in shapes]


class Language(Kind):
    """The logarithm of perplexity rises by about the KL divergence, which needs no real text."""

    def __init__(self, output: TokenOutput, doubt_db: float) -> None:
        """Losing a tenth of its knowledge is an SQNR of 10 dB, which `doubt_db` raises."""
        super().__init__(output.name, output.entry, [output.position])
        self._meter = TokenMeter(output, real_text=False)
        self._most_lost = _MOST_KNOWLEDGE_LOST * 10 ** (-doubt_db / 10)

    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None:
        self._meter.add(number, sample, a, b)

    def quality(self, optimism: float) -> Quality:
        rise = optimism * sum(scores.kl_divergence for scores in self._meter.results(""))
        most = min(math.log(_MOST_RISE), max(self._most_lost * self._meter.knowledge, 1e-9))
        ratio, margin = math.exp(min(rise, 100)), margin_db(rise, most)
        clause = f"{short(self.name)} has about {ratio:.3f} times its perplexity"
        words = clause, f"at most {math.exp(most):.3f}"
        return Quality(self.name, "perplexity_ratio", ratio, math.exp(most), margin, words)
