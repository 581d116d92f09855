"""What each quantization mode requires, and what in a model stands in its way."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tflite_types import progress
from tflite_types.advice import FIX, FLOAT_ACTIVATIONS, UNNAMED_TARGET, Remedy
from tflite_types.checking.examining import examine
from tflite_types.checking.placement import OperatorGroup, Placement
from tflite_types.dtypes.table import row
from tflite_types.errors import Refusal
from tflite_types.graph.model import Model, Position, as_model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.partition import Partition
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import file_size
from tflite_types.language.backends import target_name
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, all_definitions, defined
from tflite_types.ops.patterns.calls import is_observable
from tflite_types.ops.patterns.decoding import decodings, is_conversion
from tflite_types.reports.requirements.estimate import estimate
from tflite_types.rewriting.report import Report
from tflite_types.rewriting.transforms.replacing import FLOAT_AGAIN
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.modes import support_named
from tflite_types.targets.modes.measured import UNVERIFIED, MeasuredSupport
from tflite_types.targets.modes.replacing import ModeReplacements
from tflite_types.targets.modes.support import WHOLE_NUMBERS, ModeSupport
from tflite_types.targets.modes.table import MODES, Mode


@dataclass(frozen=True)
class Blocker(OperatorGroup):
    """Operators of one kind that cannot be in a mode."""

    _code: str = field(default="", repr=False)


@dataclass(frozen=True)
class Replaceable(OperatorGroup):
    """Operators that would block a mode, but that a rewrite can replace with others."""

    replacement: str
    error: str | None
    """How far off the replacement may be. None if it is exact."""


@dataclass(frozen=True)
class Island:
    """Connected operators that would stay float."""

    subgraph: int
    nodes: list[int]
    operators: dict[str, int]


@dataclass(frozen=True, repr=False)
class Requirements:
    """One mode on one target. The fields from `ok` on describe a model, if one was given."""

    mode: str
    target: str
    required_types: list[str]
    activations: str
    weights: str
    bias: str
    zero_points: str
    granularity: str
    operators: list[str]
    unverified: list[str]
    """Operators that the target has, but that no probe has run."""
    ok: bool | None = None
    blockers: list[Blocker] = field(default_factory=list)
    float_islands: list[Island] = field(default_factory=list)
    estimated_size: int | None = None
    rewrite_options: Remedy | None = None
    replaceable: list[Replaceable] = field(default_factory=list)
    arena: Arena | None = None
    placement: Placement | None = None
    """This, `arena` and `estimated_size` describe the result of `rewrite_options`."""

    def __bool__(self) -> bool:
        return self.ok is not False

    def __repr__(self) -> str:
        state = f"{len(self.operators)} operators"
        if self.ok is not None:
            state = "ok" if self.ok else f"blocked by {[b.operator for b in self.blockers]}"
        return f"<Requirements of {self.mode} on {self.target}: {state}>"


def requirements(model: Model | None, mode: str, *, target: str = UNNAMED_TARGET) -> Requirements:
    """What a mode requires on a target and, given a model, what blocks it."""
    return survey(model, [mode], target if model is None else target_name(as_model(model), target))[
        0
    ]


def survey(
    model: Model | None, names: list[str] | None, target: str, *, estimates: bool = True
) -> list[Requirements]:
    """`requirements` for several modes, or for all. The `estimates` take a rewrite for each."""
    support = support_named(target)
    modes = list(map(support.mode_named, names)) if names else support.modes
    if model is None:
        return [_general(mode, support) for mode in modes]
    surveyed = _Survey(as_model(model), support, estimates)
    return list(map(surveyed.against, progress.counting("Trying modes", modes, len(modes))))


def _general(mode: Mode, support: ModeSupport) -> Requirements:
    definitions = all_definitions()
    return Requirements(
        mode.name,
        support.name,
        mode.required_types,
        mode.activations.name,
        mode.weights.name,
        mode.bias.name,
        mode.zero_points,
        mode.granularity,
        [definition.name for definition in definitions if support.admits(definition, mode)],
        [definition.name for definition in definitions if not support.verified(definition)],
    )


class _Survey:
    """One model on one target."""

    def __init__(self, model: Model, support: ModeSupport, estimates: bool) -> None:
        self.model, self.support, self.estimates = model, support, estimates
        self.decoded = {tensor for graph in model.subgraphs for tensor in decodings(graph)}
        self.nodes = [at for at in model.positions() if not at.op.writes(self.decoded)]

    def against(self, mode: Mode) -> Requirements:
        blocked: dict[tuple[str, Refusal], list[Position]] = {}
        replaced: dict[tuple[str, Refusal, str, str | None], list[Position]] = {}
        by_graph = (self.support.blockers(graph, mode) for graph in self.model.subgraphs)
        refusals = {op: why for found in by_graph for op, why in found.items()}
        for node in self.nodes:
            if refusal := refusals[node.op]:
                if refusal is not WHOLE_NUMBERS and (way := self.replacement(node, mode)):
                    replaced.setdefault((node.op.name, refusal, *way), []).append(node)
                else:
                    blocked.setdefault((node.op.name, refusal), []).append(node)
        blockers = [Blocker.of(nodes, why.reason, why.code) for (_, why), nodes in blocked.items()]
        staying = {node.op for nodes in blocked.values() for node in nodes}
        found = replace(
            _general(mode, self.support),
            ok=not blockers,
            blockers=sorted(blockers, key=lambda blocker: -blocker.count),
            float_islands=self.islands(staying) if mode.static and staying else [],
            replaceable=[
                Replaceable.of(nodes, why.reason, *way)
                for (_, why, *way), nodes in replaced.items()
            ],
        )
        return self.with_estimates(found, mode, staying) if self.estimates else found

    def with_estimates(
        self, found: Requirements, mode: Mode, staying: set[Operator]
    ) -> Requirements:
        """Add the passes that lead to a mode, and what they make of the model."""
        # A mode that is reached by way of another would leave a blocked operator in neither.
        if not mode.passes or (staying and len(mode.passes) > 1):
            return found
        free = [op for _, _, op in self.nodes if op not in staying and _computes(op)]
        if not any(self.concerns(mode, op) for op in free):
            return replace(found, estimated_size=file_size(self.model))
        passes, runtime = mode.passes, self.support.runtime
        if not mode.static and any(op.outputs[0].quantized for op in free):
            passes = FLOAT_ACTIVATIONS.passes + passes
        passes, report = estimate(self.model, passes + FIX.passes * self.needs_fix, runtime)
        found = replace(found, rewrite_options=Remedy(*passes, target=runtime.name))
        if report and isinstance(self.support, MeasuredSupport):
            found = replace(found, arena=report.arena_after, placement=report.placement)
            if late := self.late_blockers(report):
                found = replace(found, ok=False, blockers=found.blockers + late)
        return replace(found, estimated_size=report.bytes_after if report else None)

    def late_blockers(self, report: Report) -> list[Blocker]:
        """Those that types alone do not show, such as a lack of scratch memory."""
        skips = (skip for skip in report.skipped if skip.code == FLOAT_AGAIN)
        groups = ((skip, [at for at in self.nodes if at.op.label in skip.names]) for skip in skips)
        return [
            Blocker.of(nodes, skip.reason.partition(": ")[2], skip.code)
            for skip, nodes in groups
            if nodes
        ]

    def concerns(self, mode: Mode, op: Operator) -> bool:
        """Whether a mode has anything to change in an operator."""
        if mode.static:
            return any(tensor.is_real for tensor in op.operands())
        narrowed = operands.weights_and_tables(op)
        if not row(mode.weights).is_integer:
            narrowed = narrowed + operands.inputs(op, Role.DATA) + operands.inputs(op, Role.BIAS)
        return any(t.is_real and (t.constant or t in self.decoded) for t in narrowed)

    def replacement(self, node: Position, mode: Mode) -> tuple[str, str | None] | None:
        """What a rewrite would put in the place of a blocker, and how far off that may be.

        We replace nothing for the converter.
        """
        if not isinstance(self.support, MeasuredSupport):
            return None
        graph = self.model.subgraphs[node.subgraph]
        if mode.static and graph in self.unobservable:
            return None
        found = self.replacements.find(node.op, graph, mode)
        return (found.summary, found.error) if found else None

    @cached_property
    def unobservable(self) -> set[Subgraph]:
        calls = (op for op in self.model.operators() if op.callees and not is_observable(op))
        return reachable(callee for op in calls for callee in op.callees)

    @cached_property
    def replacements(self) -> ModeReplacements:
        resizable = self.support.runtime.computes_shapes
        return ModeReplacements(self.model, self.support, resizable=resizable)

    @cached_property
    def needs_fix(self) -> bool:
        errors = examine(self.model, self.support.runtime).errors
        return any(group.remedy == FIX for group in errors)

    def islands(self, staying: set[Operator]) -> list[Island]:
        inside = reachable(callee for op in staying for callee in op.callees)
        called = {op for graph in inside for op in graph.operators if not is_conversion(op)}
        floating = staying | called
        return _connected([n for n in self.nodes if n.op in floating and _float_activations(n.op)])


def _computes(op: Operator) -> bool:
    return bool(op.outputs) and not op.is_custom and not is_conversion(op)


def _float_activations(op: Operator) -> list[Tensor]:
    """List the activations that stay float at a blocked operator. A custom one keeps its types."""
    real = [tensor for tensor in op.operands() if tensor.is_real and not tensor.constant]
    return [tensor for tensor in real if not (op.is_custom and tensor.quantized)]


def _connected(members: list[Position]) -> list[Island]:
    groups: Partition[Any] = Partition()
    for node in members:
        for tensor in _float_activations(node.op):
            groups.join(node.op, tensor)
    islands: dict[Any, list[Position]] = {}
    for node in members:
        islands.setdefault(groups.find(node.op), []).append(node)
    return [
        Island(nodes[0].subgraph, [n.node for n in nodes], dict(Counter(n.op.name for n in nodes)))
        for nodes in islands.values()
    ]


def computing_operators(model: Model) -> list[str]:
    """The names of a model's operators, most frequent first, without those that decode weights."""
    names: Counter[str] = Counter()
    for graph in model.subgraphs:
        decoded = decodings(graph)
        names.update(op.name for op in graph.operators if not op.writes(decoded))
    return [name for name, _ in names.most_common()]


def verdict(found: Requirements, operator: str) -> str:
    """A cell of the operators-by-modes table: yes, no, swap (replaced), ? (unverified) or -."""
    codes = {blocker._code for blocker in found.blockers if blocker.operator == operator}
    if codes:
        return "?" if codes == {UNVERIFIED} else "no"
    if any(entry.operator == operator for entry in found.replaceable):
        return "swap"
    definition = defined(operator)
    weighted = Role.WEIGHT in definition.roles or definition.reads_table
    return "yes" if MODES[found.mode].static or weighted else "-"
