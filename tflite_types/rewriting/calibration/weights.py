"""Narrowing the weights alone, with samples to choose their integers and to judge them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from tflite_types.advice import option
from tflite_types.checking.examining import examine
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import BudgetError
from tflite_types.graph.model import Model
from tflite_types.rewriting.calibration import budget, doubts
from tflite_types.rewriting.calibration.judging import Judge, Work
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantizers.from_samples import FromSamples
from tflite_types.rewriting.weights.naming import Buffer, readings
from tflite_types.rewriting.weights.request import NARROW_WEIGHTS, Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.samples.feeds import feeds
from tflite_types.targets import REFERENCE
from tflite_types.text import counted


def fit_weights(context: Context, request: Request, data: Any, min_sqnr: float | None) -> None:
    judge = Judge(context, data, min_sqnr)
    judge.hold_back(for_fitting=True)
    for doubt in doubts.about(judge.reference, judge.samples, {}):
        context.journal.warn(doubt)
    inputs = feeds(judge.session, judge.reference, judge.samples, judge.calibrating())
    fitting = partial(FromSamples, judge.session, judge.engine, inputs)
    request = request._replace(quantizer=(quantizer := fitting(chained=True)))
    if min_sqnr is not None:
        judge.warn_if_none_held_back()
        plain = _Budget(context, request, judge, min_sqnr)
        if (plain_db := plain.score(plain.base)) < min_sqnr:
            # A layer must not make up for the errors of one that may yet be widened.
            request = request._replace(quantizer=(quantizer := fitting(chained=False)))
            request = _Budget(context, request, judge, min_sqnr).met(plain_db)
    revision = context.model.revision
    store_weights(context, request)
    if context.model.revision != revision or min_sqnr is not None:
        samples = counted(len(judge.calibrating()), "sample")
        did = f"{counted(len(quantizer.fitted), 'weight')} fitted on {samples}"
        advice = f"{option('min_sqnr', 20)} keeps the most sensitive weights wider."
        stand_in = context.resources.enter_context(context.model.copy())
        work = Work(did, judge.calibrating(), lambda _: advice)
        judge.at_the_end(lambda: examine(stand_in, REFERENCE), work)


class _Budget:
    def __init__(self, context: Context, request: Request, judge: Judge, min_sqnr: float) -> None:
        self.context, self.request, self.judge, self.min_sqnr = context, request, judge, min_sqnr
        found = list(readings(context.model))
        self.stored = {r.stored.data: r.stored for r in found}
        self.base: budget.Choice[Buffer] = {
            r.stored.data: asked.type
            for r in found
            if (asked := request.of(r.stored)) and asked.narrows(r.stored)
            if asked.selection.admits(r.op, [r.operand, r.stored])
            if r.stored.size >= asked.min_elements
        }

    def asking(self, choice: budget.Choice[Buffer]) -> Request:
        types = {**self.request.types, **{data: choice.get(data) for data in self.base}}
        return self.request._replace(types=types)

    def trial(self, choice: budget.Choice[Buffer]) -> Model:
        with self.context.model.copy() as copy:
            store_weights(Context(copy, self.context.target), self.asking(choice))
            return copy

    def score(self, choice: budget.Choice[Buffer]) -> float:
        scorer = self.judge.scorer
        trial = examine(self.trial(choice), scorer.target)
        return (scorer.on_target(trial) or scorer.on_reference(trial)).sqnr_db

    def gain_per_byte(self, group: Sequence[Buffer]) -> float:
        """In dB: the lower, the more it pays to keep these wider."""
        alone = self.judge.scorer.roughly(self.trial({data: self.base[data] for data in group}))
        return alone + 10 * math.log10(sum(self.stored[data].size for data in group))

    def met(self, plain_db: float) -> Request:
        between = {data: TensorType.INT8 for data in self.base if self.base[data] in NARROW_WEIGHTS}
        search = budget.Search(self.base, between, self.score, self.min_sqnr)
        choice = search.run(lambda: budget.by_harm(list(self.base), self.gain_per_byte))
        if self.base and not choice:
            raise BudgetError(
                f"the budget of {self.min_sqnr:g} dB cannot be met with any weight narrowed. "
                f"All of them give {plain_db:.1f} dB. Lower the budget."
            )
        cost = 0
        for data, asked in self.base.items():
            weight = self.stored[data]
            if (type_ := choice.get(data, weight.type)) != asked:
                message = f"weights kept in {label(type_)} for the budget"
                self.context.journal.change("budget", message, weight.name)
                wide, narrow = (row(t).nbytes(weight.size) or 0 for t in (type_, asked))
                cost += wide - narrow
        if cost:
            plain = f"plain {label(self.request.type)}, which gives {plain_db:.1f} dB"
            message = f"the budget costs about {cost:,} bytes over {plain}"
            self.context.journal.change("budget-cost", message, None)
        return self.asking(choice)
