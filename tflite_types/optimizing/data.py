"""The samples of a search, in three parts: to calibrate on, to choose by, and to judge on."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, NamedTuple

from tflite_types.evaluation.drop import Scatter
from tflite_types.evaluation.engines import language_engine
from tflite_types.evaluation.evaluator import TaskMeter
from tflite_types.evaluation.meters.accuracy import AccuracyMeter, Task
from tflite_types.graph.model import Model
from tflite_types.language.layout import is_drivable
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.rewriting.calibration import MadeUp
from tflite_types.rewriting.effort import Effort
from tflite_types.rewriting.quantization.sample_checks import sample_problems
from tflite_types.samples.images import Scaling
from tflite_types.samples.labels import read_labelled
from tflite_types.samples.samples import Samples, read_samples
from tflite_types.samples.synthetic import synthetic_samples
from tflite_types.text import counted

_PART = 5
"""One sample in so many is for choosing, and one for judging."""

_MOST_CALIBRATING, _MOST_CHOOSING = 256, 512
"""Every candidate takes time for each of these. Further samples go to the judging."""

_MADE_UP_COUNT = 32


class Part(NamedTuple):
    samples: Samples
    numbers: list[int]
    """Those that they have among all the samples."""
    task: Task | None = None

    def meters(self) -> list[TaskMeter]:
        return [Scatter(), *([AccuracyMeter(self.task, self.numbers)] if self.task else [])]


class Data(ExitStack):
    """Close it when done."""

    calibrating: Samples | MadeUp
    all_but_judging: Samples | MadeUp
    """The chosen recipe is calibrated again on these."""
    choosing: Part
    judging: Part
    is_unseen = True
    """Whether there were enough samples to keep those for judging apart."""

    def __init__(self, model: Model, data: Any, labels: Any, pixels: Any, effort: Effort) -> None:
        super().__init__()
        with ExitStack() as self._opened:
            if data is None and not is_drivable(model):
                self._make_up(model, None if pixels is None else Scaling.parse(pixels))
            else:
                self._divide(model, *self._read(model, data, labels, effort))
            self.push(self._opened.pop_all())

    def judged_on(self, effort: Effort) -> str:
        samples = self.judging.samples
        if samples.are_passages:
            read = samples.holding(effort.judged_tokens, range(len(samples)))
            tokens = sum(min(samples.lengths[number], effort.judged_tokens) for number in read)
            return counted(tokens, "unseen token") + " that the model wrote" * bool(samples.written)
        if samples.made_up:
            return counted(len(samples), "made-up input")
        return counted(len(samples), "unseen sample" if self.is_unseen else "calibration sample")

    def problems(self, model: Model) -> list[str]:
        """How the samples are known to be wrong."""
        samples = self.all_but_judging
        return list(sample_problems(model, samples)) if isinstance(samples, Samples) else []

    def _make_up(self, model: Model, pixels: Scaling | None) -> None:
        self.calibrating = self.all_but_judging = MadeUp(pixels)
        made = (
            synthetic_samples(model, pixels=pixels, count=_MADE_UP_COUNT, seed=n) for n in (2, 3)
        )
        self.choosing, self.judging = (Part(self._opened.enter_context(x), []) for x in made)

    def _read(
        self, model: Model, data: Any, labels: Any, effort: Effort
    ) -> tuple[Samples, Task | None]:
        keep = self._opened.enter_context
        if labels is not None:
            samples, answers = read_labelled(model, data, labels, resize=None)
            return keep(samples), Task(model, keep(answers))
        samples = keep(Samples() if data is None else read_samples(model, data, resize=None))
        if data is None:
            tokens = 2 * effort.written_tokens
            samples.add_written(model, language_engine(model), tokens, 2 * _PART, seed=0)
        return samples, None

    def _divide(self, model: Model, samples: Samples, task: Task | None) -> None:
        """A stream is cut in time, so that each part stays in order."""
        is_stream, rest = keeps_state(model), list(range(len(samples)))

        def take(most: float, share: float, end: int) -> list[int]:
            picked = samples.some_of(
                rest, lambda count: int(min(count * share, most)), end if is_stream else None
            )
            rest[:] = sorted(set(rest).difference(picked))
            return picked

        def copy(numbers: list[int]) -> Samples:
            return self._opened.enter_context(samples.copy(sorted(numbers)))

        self.is_unseen = min(samples.counts.values()) >= _PART
        if self.is_unseen:
            judging = take(len(samples), 1 / _PART, -1)
            choosing = take(_MOST_CHOOSING, 1 / (_PART - 1), -1)
            calibrating = take(_MOST_CALIBRATING, 1, 0)
            judging = sorted(judging + rest)
        else:
            judging = choosing = calibrating = rest
        self.calibrating, self.all_but_judging = (
            copy(calibrating),
            copy([*{*calibrating, *choosing}]),
        )
        self.choosing, self.judging = (Part(copy(x), x, task) for x in (choosing, judging))
