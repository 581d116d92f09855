"""All that decides the integer model, once the float one is as it will be."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tflite_types.checking.examining import examine
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.twins import Twins
from tflite_types.rewriting.calibration.assign import Assigner, Wide
from tflite_types.rewriting.calibration.goal import Goal, Tuning
from tflite_types.rewriting.calibration.observe import Observations
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.apply import retype
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.targets import REFERENCE
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.target import Target

Types = dict[Operator, TensorType]
"""The activation type of each operator that is quantized; the others stay float."""


@dataclass(frozen=True)
class Setting:
    goal: Goal
    entries: list[Subgraph]
    """Those whose inputs and outputs follow the goal."""
    types: Types
    observed: Observations
    wide: Wide = field(default_factory=dict)

    def tuned(self, tuning: Tuning) -> Setting:
        return replace(self, goal=self.goal._replace(tuning=tuning))

    def apply(self, context: Context) -> None:
        assigner = Assigner(context, self.types, self.observed, self.goal)
        plans = {
            graph: assigner.plan_entry(graph, self.wide)
            if graph in self.entries
            else assigner.plan(graph)
            for graph in context.model.subgraphs
        }
        for graph, plan in plans.items():
            retype(context, graph, plan)

    def copied(self, context: Context) -> tuple[Setting, Context]:
        """For a copy of the model, which holds nothing of its own and so needs no closing."""
        model, twins = context.model, Twins()
        with model.copy(twins) as copy:
            operators = dict(zip(model.operators(), copy.operators(), strict=True))
            setting = Setting(
                self.goal,
                [twins.subgraphs[graph] for graph in self.entries],
                {operators[op]: type_ for op, type_ in self.types.items()},
                {twins.tensors[t]: seen for t, seen in self.observed.items() if t in twins.tensors},
                {twins.tensors[t]: type_ for t, type_ in self.wide.items()},
            )
            return setting, Context(copy, context.target)

    def trial(self, context: Context, host: Target | None = None) -> Findings:
        """A quantized copy, with what `host` lacks replaced, as examined for that."""
        (setting, copy), host = self.copied(context), host or context.target
        setting.apply(copy)
        found = examine(copy.model, host)
        if not found.replaceable:
            return found
        replace_operators(Context(copy.model, host), found.replaceable)
        return examine(copy.model, host)

    def for_reference(self, context: Context) -> Findings:
        """A trial in which what the reference runtime cannot compute in integers is float."""
        support, mode = MeasuredSupport(REFERENCE), self.goal.mode
        types = {op: t for op, t in self.types.items() if not support.blocker(op, mode(t), ())}
        trial = replace(self, types=types).trial(context, REFERENCE)
        trial.model.shares_structure = False  # That only makes the file smaller, and takes time.
        return trial
