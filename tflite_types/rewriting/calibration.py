"""The samples that a pass learns from, and the original that its results are scored against."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from tflite_types.evaluation.criteria import Criteria
from tflite_types.evaluation.engines import fastest_engine
from tflite_types.evaluation.evaluator import Evaluation, Evaluator
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.rewriting.effort import Effort
from tflite_types.runtime.pieces import Feed
from tflite_types.runtime.session import Session, require_runtime
from tflite_types.samples.feeds import feeds
from tflite_types.samples.images import Scaling
from tflite_types.samples.samples import Samples, read_samples
from tflite_types.samples.synthetic import synthetic_samples

HELD_BACK = 4
"""At most one sample in so many is held back to score the result."""


_MADE_UP_COUNT, _MADE_UP_SEED = 96, 1
"""The seed is not that of the samples on which a result is judged."""


class MadeUp(NamedTuple):
    """In place of data, for fitting weights. Ranges are never taken from such samples."""

    pixels: Scaling | None

    def samples(self, model: Model) -> Samples:
        return synthetic_samples(
            model, pixels=self.pixels, count=_MADE_UP_COUNT, seed=_MADE_UP_SEED
        )


class Calibration(ExitStack):
    """Reads the samples, and divides them by their numbers. Close it when done."""

    def __init__(self, model: Model, data: Any, effort: Effort, min_sqnr: float | None) -> None:
        super().__init__()
        require_runtime()
        with ExitStack() as opened:
            self.session = opened.enter_context(Session())  # It starts while samples are read.
            # The ranges have to hold however the application fits its photos to the input.
            made_up = isinstance(data, MadeUp)
            samples = data.samples(model) if made_up else read_samples(model, data, resize=None)
            self.samples = opened.enter_context(samples)
            self.push(opened.pop_all())
        self.data, self.min_sqnr = data, min_sqnr
        self.is_stream = keeps_state(model)
        """Whether the model keeps state, so that the samples have to stay in order."""
        everything, scored = range(len(self.samples)), _scored_count(model, effort)
        enough = min(self.samples.counts.values()) >= HELD_BACK
        self.held_back = self._some(
            everything, lambda count: min(count // HELD_BACK, scored) if enough else 0, last=True
        )
        rest = sorted(set(everything).difference(self.held_back))
        self.for_ranges = list(everything) if min_sqnr is None else rest
        """A missed extreme is clipped, so only under a budget do ranges leave samples out."""
        self.for_fitting = self._some(rest, lambda count: int(min(count, effort.fitted_samples)))
        self.for_comparing = self._some(rest, lambda count: min(count, scored))
        """The samples on which refinements are compared."""
        self.for_scoring = self.held_back or self.for_comparing
        """The samples on which a budget has to hold, and on which the result is scored."""
        self.summary: str | None = None
        """What the pass did with the samples, for the report. None if it changed nothing."""
        self.fitted = 0
        """How many weights the pass fitted to them."""
        self.follows_loss = False
        """Whether an earlier pass has lost something, which scores then leave out."""
        self.score: Evaluation | None = None
        """Of the final model."""
        self.result: Model | None = None
        """The last model that took these samples, if a later pass changed the inputs or outputs."""
        self.compare_with(model)

    def compare_with(self, model: Model) -> None:
        """Score other models against this one, as it is now."""
        original = self.enter_context(model.copy())
        original.shares_structure = False  # That only makes the file smaller, and takes time.
        self.criteria = Criteria(original, self.samples, original)
        self.criteria.expose(original)
        self.engine = fastest_engine(original)
        self.evaluator = self.enter_context(
            Evaluator(
                original, "calibration", self.samples, engine=self.engine, session=self.session
            )
        )

    def feeds(self, model: Model, numbers: Sequence[int]) -> dict[Subgraph, Feed]:
        return feeds(self.session, model, self.samples, numbers)

    def range_feeds(self, model: Model) -> dict[Subgraph, Feed]:
        """One photo in a hundred may give the extreme, and only in one way of resizing."""
        samples = self.samples
        if not samples.has_variants:
            return self.feeds(model, self.for_ranges)
        forms = (x for n in self.for_ranges for x in (samples.read(n), *samples.variants(n)))
        every = self.enter_context(Samples(forms))
        return feeds(self.session, model, every, range(len(every)))

    def _some(
        self, numbers: Sequence[int], how_many: Callable[[int], int], *, last: bool = False
    ) -> list[int]:
        """Pick among the samples of each entry point: evenly, or else from one end of a stream."""
        picked: list[int] = []
        for entry in self.samples.counts:
            own = [number for number in numbers if self.samples.entries[number] == entry]
            count = how_many(len(own))
            if self.is_stream:
                picked += own[len(own) - count :] if last else own[:count]
            else:
                picked += spread(own, count)
        return sorted(picked)


def spread(numbers: Sequence[int], count: int) -> list[int]:
    """One number from each of `count` equal runs.

    The place within a run shifts, so that samples whose classes take turns give every class.
    """
    ends = [len(numbers) * run // count for run in range(1, count + 1)]
    runs = [numbers[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return [run[(i - 1) % len(run)] for i, run in enumerate(runs)]


def _scored_count(model: Model, effort: Effort) -> int:
    """A large model has large outputs too, so it needs fewer samples for a score."""
    work = max(sum(map(multiply_accumulates, model.operators())), 1)
    least, most = effort.scored_samples
    return min(max(int(effort.scoring_work / work), least), most)
