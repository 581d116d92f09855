"""Trying the refinements over plain min/max, and keeping those that are measured to help."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.checkpoint import Checkpoint
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import drafted
from tflite_types.ops.equivalents.normalizing import in_two_steps
from tflite_types.ops.patterns.normalization import (
    Normalization,
    normalizations,
    with_surroundings,
)
from tflite_types.rewriting.calibration.equalizing import Equalizer
from tflite_types.rewriting.calibration.observe import Observations, Observer
from tflite_types.rewriting.calibration.setting import Setting
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.transforms.editor import Editor
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.replacing import FitsMode

_T = TensorType

GOOD_SQNR = 40.0
"""Above this, nothing is made wider."""

NOISE_DB = 0.3
"""A refinement that loses less on a few samples may as well gain on others."""

_WORTH_INT16, _WORTH_FLOAT = 3.0, 6.0
"""In dB, what each has to gain."""

_POOR_SQNR = 20.0
"""Only under this is float tried."""

_WIDE_SPREAD = 8
"""From the least variance to the largest. RSQRT interpolates, and is off at the low end."""


class _Outcome(NamedTuple):
    """A setting, with the float model and the journal that go with it."""

    setting: Setting
    sqnr_db: float
    checkpoint: Checkpoint
    journal: Journal


class Refined(NamedTuple):
    setting: Setting
    sqnr_db: float
    plain_db: float
    """With min/max ranges and nothing else."""


class Refiner:
    def __init__(
        self, context: Context, observer: Observer, score: Callable[[Setting], float]
    ) -> None:
        self.context, self.observer, self.score = context, observer, score
        self.support = MeasuredSupport(context.target)

    def outcome(self, setting: Setting) -> _Outcome:
        context = self.context
        sqnr_db = self.score(setting) if setting.goal.tuning.guarded else GOOD_SQNR
        return _Outcome(setting, sqnr_db, Checkpoint(context.model), copy.deepcopy(context.journal))

    def return_to(self, outcome: _Outcome) -> Setting:
        outcome.checkpoint.restore()
        self.context.journal = copy.deepcopy(outcome.journal)
        return outcome.setting

    def best(self, setting: Setting) -> Refined:
        """It leaves the model as that setting needs it."""
        tuning = setting.goal.tuning
        # In int16, that refinement is room for unseen values, which no score can show.
        keeps_room = tuning.minimize_error and setting.goal.activations == _T.INT16
        bare = tuning._replace(minimize_error=keeps_room, correct_bias=False)
        plain = self.outcome(setting.tuned(bare))
        best = self.outcome(self.refined(setting))
        if best.sqnr_db + NOISE_DB < plain.sqnr_db:
            corrected = self.return_to(plain).tuned(bare._replace(correct_bias=tuning.correct_bias))
            best = max(self.outcome(corrected), plain, key=lambda outcome: outcome.sqnr_db)
        for type_, below, worth in (
            (_T.INT16, GOOD_SQNR, _WORTH_INT16),
            (_T.FLOAT32, _POOR_SQNR, _WORTH_FLOAT),
        ):
            self.return_to(plain)
            if best.sqnr_db < below and (wider := self.with_normalizations_in(type_, setting)):
                outcome = self.outcome(wider)
                best = outcome if outcome.sqnr_db >= best.sqnr_db + worth else best
        return Refined(self.return_to(best), best.sqnr_db, plain.sqnr_db)

    def refined(self, setting: Setting) -> Setting:
        goal, types, observed = setting.goal, dict(setting.types), dict(setting.observed)
        narrow = {op for op, type_ in types.items() if type_ == goal.activations}
        finer = {op for op, type_ in types.items() if op not in narrow and op_def(op).pure}
        for graph in self.observer.feeds if goal.tuning.equalize else ():
            added = Equalizer(self.context, graph, observed, narrow, finer, goal.activations).run()
            types |= dict.fromkeys(added, _T.INT16)
        if goal.tuning.minimize_error and goal.tuning.histograms and goal.activations == _T.INT8:
            observed = self.observer.with_histograms(observed)
        # Equalizing prunes the operators that nothing needs.
        types = {op: types[op] for op in self.context.model.operators() if op in types}
        return replace(setting, types=types, observed=observed)

    def with_normalizations_in(self, type_: TensorType, setting: Setting) -> Setting | None:
        """None if there are none, or nothing about them would change."""
        found = {
            graph: [n for n in normalizations(graph) if n.root in setting.types]
            for graph in self.observer.feeds
        }
        if not any(found.values()):
            return None
        before = set(self.context.model.operators())
        if type_ == _T.INT16:
            self.steady(found, setting.observed)
            self.replace_blocked(
                self.members(found) & (setting.types.keys() | self.new(before)), setting
            )
        new, members = self.new(before), self.members(found)
        chosen = [op for op in self.context.model.operators() if op in setting.types or op in new]
        types = {op: setting.types.get(op, setting.goal.activations) for op in chosen}
        for op in filter(members.__contains__, chosen):
            self.widen(types, op, type_, setting)
        if types == setting.types:
            return None
        observed = self.observer.ranges(setting.observed) if new else setting.observed
        return self.refined(replace(setting, types=types, observed=observed))

    def new(self, before: set[Operator]) -> set[Operator]:
        return set(self.context.model.operators()) - before

    def members(self, found: dict[Subgraph, list[Normalization]]) -> set[Operator]:
        return {op for graph in found for op in with_surroundings(graph, normalizations(graph))}

    def widen(
        self, types: dict[Operator, TensorType], op: Operator, type_: TensorType, setting: Setting
    ) -> None:
        journal = self.context.journal
        if type_ == _T.FLOAT32:
            reason = "kept in float32: no integer form of these normalizations is accurate"
            journal.skip("normalization", reason, op.label)
            del types[op]
        elif types[op] != type_ and not self.support.blocker(op, setting.goal.mode(type_), ()):
            message = f"operators in and between normalizations kept in {label(type_)}"
            journal.change("normalization", message, op.label)
            types[op] = type_

    def steady(self, found: dict[Subgraph, list[Normalization]], observed: Observations) -> None:
        """Take the root in two steps wherever the variances are far apart."""
        editor = Editor(self.context, for_integers=True)
        for graph, normalization in ((g, n) for g, each in found.items() for n in each):
            root, squares = normalization
            largest, square, inverse = (
                observed[t].high for t in (normalization.variance, *squares.outputs, *root.outputs)
            )
            if largest * inverse**2 > _WIDE_SPREAD:
                for rule in in_two_steps(normalization, max(largest / 64, square / 2**14)):
                    if (draft := drafted(rule, root, graph, editor.around)) and editor.commit(
                        draft
                    ):
                        editor.note("normalization", rule, draft)
                        break
        editor.finish()

    def replace_blocked(self, operators: set[Operator], setting: Setting) -> None:
        mode = setting.goal.mode(_T.INT16)
        if blocked := {op for op in operators if self.support.blocker(op, mode, ())}:
            fits = FitsMode(self.support, mode)
            replace_operators(self.context, blocked, fits, for_integers=True)
