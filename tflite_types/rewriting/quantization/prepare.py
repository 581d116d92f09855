"""Before calibration: choosing the operators to quantize, and making them plain float32."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from tflite_types.dtypes.table import label
from tflite_types.errors import Refusal
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.operands import gives_quantized
from tflite_types.ops.patterns.calls import initializers, is_observable
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import bypass
from tflite_types.rewriting.quantization.accelerating import accelerate_before_quantizing
from tflite_types.rewriting.quantization.fusing import fuse
from tflite_types.rewriting.quantization.statistics import Observed
from tflite_types.rewriting.selection import AllBut, Selection
from tflite_types.rewriting.transforms.inlining import inline_composites
from tflite_types.rewriting.transforms.plain_float import make_plain_float
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.replacing import FitsMode, ModeReplacements
from tflite_types.targets.modes.support import WHOLE_NUMBERS, computes_in
from tflite_types.targets.modes.table import Mode

_NOT_FED = Refusal("not-fed", "no sample reaches its subgraph")

_IDLE_EXCESS = 0.02
"""A clamp that samples exceed by less than this share of the range changes nothing that matters."""


class Candidates:
    """The operators that calibration could quantize. `fed` subgraphs get samples."""

    def __init__(
        self, context: Context, mode: Mode, selection: Selection, fed: Collection[Subgraph]
    ) -> None:
        self.context, self.mode, self.selection = context, mode, selection
        model = context.model
        self.excluded = {op for op in model.operators() if not selection.admits(op)}
        inline_composites(context, AllBut(self.excluded))
        self.excluded |= {op for op in model.operators() if not selection.admits(op)}
        self.fed = set(fed) - model.called_subgraphs()
        pending = list(self.fed)
        for graph in pending:
            calls = [op for op in graph.operators if is_observable(op) and op not in self.excluded]
            pending += {callee for op in calls for callee in op.callees} - self.fed
            self.fed.update(pending)
        self.blocked: list[Operator] = []
        self.starters = initializers(model)

    def all_quantized(self) -> bool:
        """Whether nothing is left to quantize, as it is or after a replacement."""
        judged = [(op, refusal) for op, refusal in self._judged() if op not in self.excluded]
        left = [(op, refusal) for op, refusal in judged if not computes_in(op, self.mode)]
        if not all(refusal for _, refusal in left):
            return False
        blocked = {op for op, why in left if why is not WHOLE_NUMBERS}
        finder = ModeReplacements(
            self.context.model, MeasuredSupport(self.context.target), resizable=True
        )
        return not any(
            finder.find(op, g, self.mode) for g in self.fed for op in g.operators if op in blocked
        )

    def note_already(self) -> bool:
        """Report the operators that are in the mode already, and return whether there are any."""
        chosen = self.chosen()
        for op in chosen:
            reason = f"already {label(self.mode.activations)}"
            self.context.journal.skip("already", reason, op.label, partial=False)
        return bool(chosen)

    def fuse(self) -> None:
        """It comes first, while rounding operators still mark the ranges that training learned."""
        unfed = set(self.context.model.subgraphs) - self.fed
        spared = self.excluded.union(*(graph.operators for graph in unfed))
        fuse(self.context, self.mode, lambda op: op not in spared)

    def make_float32(self) -> None:
        staying = set(filter(self._stays, self.context.model.operators()))
        make_plain_float(self.context, AllBut(self.excluded | staying), keep_io=True)

    def _stays(self, op: Operator) -> bool:
        """Whether an operator is better left with the integers that it has."""
        if not (op.is_custom or op_def(op).recurrent or (op.callees and not is_observable(op))):
            return False
        blocked = MeasuredSupport(self.context.target).blocker(op, self.mode, ())
        return computes_in(op, self.mode) or bool(
            blocked and not op.is_custom and gives_quantized(op)
        )

    def replace_blocked(self) -> None:
        """Put operators that can be quantized in the place of those that cannot."""
        real = {op for op, _ in self._judged()} - self.excluded
        accelerate_before_quantizing(self.context, self.mode, self.fed, real)
        blocked = {op for op, why in self._judged() if why and why is not WHOLE_NUMBERS}
        blocked -= self.excluded
        blocked &= {op for graph in self.fed for op in graph.operators}
        if blocked:
            fits = FitsMode(MeasuredSupport(self.context.target), self.mode)
            replace_operators(self.context, blocked, fits, for_integers=True)

    def chosen(self) -> list[Operator]:
        """The operators to quantize. The journal gets the others, with the reason."""
        found, journal = [], self.context.journal
        self.blocked = []
        for op, refusal in self._judged():
            if op in self.excluded:
                self.selection.note_excluded(journal, op, op.label)
            elif refusal:
                stays = label(op.outputs[0].type) if gives_quantized(op) else "float"
                journal.skip("blocked", f"{op.name} stays {stays}: {refusal.reason}", op.label)
                self.blocked.append(op)
            else:
                found.append(op)
        return found

    def _judged(self) -> Iterator[tuple[Operator, Refusal | None]]:
        support = MeasuredSupport(self.context.target)
        for graph in self.context.model.subgraphs:
            for op, refusal in support.blockers(graph, self.mode).items():
                if not any(tensor.is_real for tensor in op.operands()):
                    continue
                if refusal:
                    yield op, refusal
                elif not (is_conversion(op) or self._stays(op)):
                    starts = graph in self.starters and op_def(op).accesses_variable
                    yield op, None if graph in self.fed or starts else _NOT_FED


def drop_idle_clamps(context: Context, observed: Mapping[Tensor, Observed]) -> list[Operator]:
    """Remove and return the clamps of a dequantized model that the samples do not need."""
    dropped = []
    for graph in context.model.subgraphs:
        clamps = filter(context.added_clamps.__contains__, graph.operators)
        if gone := [op for op in clamps if _is_idle(op, observed) and bypass(graph, op)]:
            context.prune(graph)
            dropped += gone
    for clamp in dropped:
        del context.added_clamps[clamp]
    return dropped


def _is_idle(clamp: Operator, observed: Mapping[Tensor, Observed]) -> bool:
    before, after = observed.get(clamp.operands()[0]), observed.get(clamp.outputs[0])
    if not (before and after):
        return False
    excess = max(after.low - before.low, before.high - after.high)
    return excess <= _IDLE_EXCESS * (after.high - after.low)
