"""The samples that a pass learns from, and the original that its results are scored against."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from tflite_types.evaluation.criteria import Criteria
from tflite_types.evaluation.engines import fastest_engine, language_engine
from tflite_types.evaluation.evaluator import Evaluation, Evaluator
from tflite_types.graph.model import Model
from tflite_types.graph.subgraph import Subgraph
from tflite_types.io.layout import file_size
from tflite_types.language.layout import is_drivable
from tflite_types.language.lengths import choose_lengths
from tflite_types.ops.numerics.matrices import as_product
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.rewriting.effort import Effort
from tflite_types.runtime.driver import Driver
from tflite_types.runtime.entries import entries
from tflite_types.runtime.pieces import Feed
from tflite_types.runtime.session import Session, require_runtime
from tflite_types.runtime.spool import require_room
from tflite_types.samples.feeds import feeds, passage_feed
from tflite_types.samples.images import Scaling
from tflite_types.samples.samples import Samples, read_samples
from tflite_types.samples.synthetic import synthetic_samples
from tflite_types.text import counted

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

    def __init__(
        self,
        model: Model,
        data: Any,
        effort: Effort,
        min_sqnr: float | None,
        writer: Callable[[], Model],
    ) -> None:
        """`writer` gives the form of a language model that writes what text is missing."""
        super().__init__()
        require_runtime()
        with ExitStack() as opened:
            self.session = opened.enter_context(Session())  # It starts while samples are read.
            # The ranges have to hold however the application fits its photos to the input.
            made_up = isinstance(data, MadeUp)
            if not made_up:
                samples = read_samples(model, data, resize=None)
            else:
                samples = Samples() if is_drivable(model) else data.samples(model)
            self.samples = opened.enter_context(samples)
            if samples.are_passages or not len(samples):
                require_room(_room_to_fit(model, effort))
                if (missing := effort.written_tokens - sum(samples.lengths)) > 0:
                    with writer() as quick:
                        samples.add_written(
                            quick, language_engine(quick), missing, 2 * HELD_BACK, _MADE_UP_SEED
                        )
            self.push(opened.pop_all())
        self.data, self.min_sqnr, self._effort = data, min_sqnr, effort
        self.is_stream = keeps_state(model)
        """Whether the model keeps state, so that the samples have to stay in order."""
        everything, scored = range(len(self.samples)), _scored_count(model, effort)
        if samples.are_passages:
            scored = len(samples.holding(effort.judged_tokens, everything))
        enough = effort.holds_back and min(self.samples.counts.values()) >= HELD_BACK
        self.held_back = self._some(
            everything, lambda count: min(count // HELD_BACK, scored) if enough else 0, last=True
        )
        rest = sorted(set(everything).difference(self.held_back))
        self.for_ranges = list(everything) if min_sqnr is None else rest
        """A missed extreme is clipped, so only under a budget do ranges leave samples out."""
        self.for_fitting = self._some(rest, lambda count: int(min(count, effort.fitted_samples)))
        if samples.are_passages:
            self.for_fitting = samples.holding(effort.fitted_tokens, rest)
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
                original,
                "calibration",
                self.samples,
                engine=self.engine,
                session=self.session,
                tokens=self._effort.judged_tokens,
            )
        )

    def fitting_feeds(self, model: Model) -> dict[Subgraph, Feed]:
        """A language model reads with its longest prefill, and gets its lengths for that."""
        if not self.samples.are_passages:
            return feeds(self.session, model, self.samples, self.for_fitting)
        choose_lengths(model)
        driver = self.enter_context(Driver(model))
        return self._reading(model, driver, driver.caller.longest, self.for_fitting)

    def _reading(
        self, model: Model, driver: Driver, signature: int, numbers: Sequence[int]
    ) -> dict[Subgraph, Feed]:
        graph = entries(model)[driver.entries[signature]].graph
        return {graph: passage_feed(driver, self.samples, numbers, signature)}

    @property
    def fitting_extent(self) -> str:
        """In words, what weights are fitted on."""
        samples = self.samples
        if not samples.are_passages:
            return counted(len(self.for_fitting), "sample")
        tokens = counted(sum(samples.lengths[number] for number in self.for_fitting), "token")
        share = "all" if samples.written == sum(samples.lengths) else "some"
        return tokens + f", {share} of which the model wrote itself" * bool(samples.written)

    def range_feeds(self, model: Model) -> dict[Subgraph, Feed]:
        """One photo in a hundred may give the extreme, and only in one way of resizing."""
        samples = self.samples
        if samples.are_passages:
            driver, found = self.enter_context(Driver(model)), dict[Subgraph, Feed]()
            for signature in range(len(driver.entries)):
                found |= self._reading(model, driver, signature, self.for_comparing)
            return found
        if not samples.has_variants:
            return feeds(self.session, model, samples, self.for_ranges)
        forms = (x for n in self.for_ranges for x in (samples.read(n), *samples.variants(n)))
        every = self.enter_context(Samples(forms))
        return feeds(self.session, model, every, range(len(every)))

    def _some(
        self, numbers: Sequence[int], how_many: Callable[[int], int], *, last: bool = False
    ) -> list[int]:
        return self.samples.some_of(numbers, how_many, -last if self.is_stream else None)


def _room_to_fit(model: Model, effort: Effort) -> int:
    """The model's file, its fitted integers, and a few layers' values for all tokens, twice."""
    layers = filter(None, map(as_product, model.operators()))
    widest = max((product.depth for product in layers), default=0)
    return file_size(model) * 5 // 4 + 2 * 4 * 4 * widest * effort.fitted_tokens


def _scored_count(model: Model, effort: Effort) -> int:
    """A large model has large outputs too, so it needs fewer samples for a score."""
    work = max(sum(map(multiply_accumulates, model.operators())), 1)
    least, most = effort.scored_samples
    return min(max(int(effort.scoring_work / work), least), most)
