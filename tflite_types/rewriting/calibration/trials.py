"""Trying settings on copies of the model."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.rewriting.calibration.goal import Goal
from tflite_types.rewriting.calibration.judging import Judge
from tflite_types.rewriting.calibration.setting import Setting
from tflite_types.rewriting.context import Context
from tflite_types.targets.modes.measured import MeasuredSupport


class Trials:
    def __init__(self, context: Context, judge: Judge) -> None:
        self.context, self.judge = context, judge
        self._support = MeasuredSupport(context.target)

    def score(self, setting: Setting) -> float:
        """The SQNR on the worst engine of the target."""
        found = self.judge.scorer.on_target(setting.trial(self.context))
        return found.sqnr_db if found else self.quick_score(setting)

    def quick_score(self, setting: Setting) -> float:
        """On one engine of the reference runtime."""
        return self.judge.scorer.on_reference(setting.for_reference(self.context)).sqnr_db

    def can_be_int16(self, op: Operator, goal: Goal) -> bool:
        return not self._support.blocker(op, goal.mode(TensorType.INT16), ())
