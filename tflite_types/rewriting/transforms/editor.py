"""`Editor`: putting drafts in the place of operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from tflite_types.dtypes.table import row
from tflite_types.format.table import NO_ITEMS
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.language.lengths import elastic_tensors
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import Draft, Rule, Surroundings, drafted, summary
from tflite_types.ops.equivalents.folding import computed
from tflite_types.ops.patterns.decoding import decodings
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import refresh
from tflite_types.targets.base.site import Site

if TYPE_CHECKING:
    from tflite_types.ops.equivalents.rules import Rules

_GROWTH, _GROWTH_SHARE = 4096, 0.01
"""Folding may add this many bytes of constants, and this share of those that the model has."""


class Editor:
    """For one run of edits to a model, whose shapes nothing else may change meanwhile."""

    def __init__(self, context: Context, *, for_integers: bool = False) -> None:
        self.context, model = context, context.model
        self.around = Surroundings(Inference(model), for_integers=for_integers)
        self.sites = {g: Site(context.target, self.around.inference, g) for g in model.subgraphs}
        self._named = model.named_tensors()
        self._elastic = set(elastic_tensors(model))
        self._decoders = {
            op for g in model.subgraphs for d in decodings(g).values() for op in d.steps
        }
        present = sum(data.nbytes for data in self.around.buffer_users if data)
        self._room = _GROWTH + _GROWTH_SHARE * present

    def apply_everywhere(
        self, rules: Rules, code: str, among: Callable[[Operator], bool] = lambda op: True
    ) -> None:
        """Apply rules until none applies any more. The journal gets each change under `code`."""
        for graph in self.sites:
            revision = None
            while revision != graph.revision:
                revision = graph.revision
                self.apply(rules, code, graph, filter(among, graph.operators))

    def apply(
        self, rules: Rules, code: str, graph: Subgraph, operators: Iterable[Operator]
    ) -> None:
        """Apply rules to these operators, and to those that take their place."""
        pending = list(operators)[::-1]
        while pending:
            op = pending.pop()
            for rule, draft in self._drafts(rules, graph, op):
                if self._is_worthwhile(rule, draft) and self.commit(draft):
                    self.note(code, rule, draft)
                    pending += reversed(draft.operators)
                    break

    def _drafts(self, rules: Rules, graph: Subgraph, op: Operator) -> Iterator[tuple[Rule, Draft]]:
        if is_in(graph, op) and not self.is_elastic(op):
            for rule in rules.on(op_def(op)):
                if (rule is not computed or self._may_fold(graph, op)) and (
                    draft := drafted(rule, op, graph, self.around)
                ):
                    yield rule, draft

    def is_elastic(self, op: Operator) -> bool:
        """Whether it works with a length that is chosen at load. Rules take lengths as fixed."""
        return not self._elastic.isdisjoint(op.inputs + op.outputs)

    def _may_fold(self, graph: Subgraph, op: Operator) -> bool:
        """Not where that undoes compressed weights, or makes the file much larger."""
        shapes = self.around.shapes
        given = all(t.constant for t in op.inputs if t) or op.writes(shapes.computed)
        return given and op not in self._decoders and self._growth(graph, op) <= self._room

    def _growth(self, graph: Subgraph, op: Operator) -> int:
        freed = {t.data for t in op.inputs if t and len(graph.consumers(t)) == 1}
        users = self.around.buffer_users
        saved = sum(data.nbytes for data in freed if data and users[data] <= 1)
        return sum(row(t.type).nbytes(t.size) or 0 for t in op.outputs) - saved

    def _is_worthwhile(self, rule: Rule, draft: Draft) -> bool:
        if rule is computed:
            self._room -= max(self._growth(draft.graph, draft.op), 0)
        return self.accepts(draft)

    def accepts(self, draft: Draft) -> bool:
        """Whether the target runs the new operators, where it ran the one that they replace."""
        site = self.sites[draft.graph]
        lacking = {
            op.code.kind for op in draft.operators if not self.context.target.computes(op, site)
        }
        return not lacking or (
            lacking == {draft.op.code.kind} and not self.context.target.computes(draft.op, site)
        )

    def note(self, code: str, rule: Rule, draft: Draft) -> None:
        journal = self.context.journal
        message = f"{summary(rule)}, {draft.error}" if draft.error else summary(rule)
        journal.change(code, message, draft.replaced.label, lossy=bool(draft.error))
        if draft.error:
            journal.expect(tolerances.APPROXIMATED)
        elif any(_computes(op) for op in (draft.op, *draft.operators)):
            journal.expect(tolerances.DECODED)

    def commit(self, draft: Draft, *, tidy: bool = True) -> bool:
        """Put a draft in place, unless that would lose an output of its subgraph.

        Without `tidy`, what only fed the replaced operator stays, for drafts that are yet to come.
        """
        graph, old = draft.graph, draft.replaced
        if not all(self._can_equate(draft, *pair) for pair in draft.equal.items()):
            return False
        for tensor in draft.tensors:
            graph.add(tensor)
        graph.replace(old, draft.operators)
        for op in draft.operators:
            refresh(graph, op)
            if old in self.context.strays:
                self.context.strays.add(op)
            if (
                op_def(op).rounds
                and op.operands()[0].constant
                and op.outputs[0].quantization is None
            ):
                self._decoders.add(op)
        for tensor, same in draft.equal.items():
            self._equate(draft, tensor, same)
        self.drop_unread(graph, old.inputs if tidy else ())
        return True

    def _is_exposed(self, graph: Subgraph, tensor: Tensor) -> bool:
        return tensor in self._named or tensor in graph.outputs

    def _can_equate(self, draft: Draft, tensor: Tensor, same: Tensor) -> bool:
        if same in draft.tensors or not self._is_exposed(draft.graph, tensor):
            return not same.is_variable
        writer = draft.graph.producer(same)
        return not (
            writer is None or writer in self._decoders or self._is_exposed(draft.graph, same)
        )

    def _equate(self, draft: Draft, tensor: Tensor, same: Tensor) -> None:
        """A tensor that programs know keeps its name and its place."""
        graph = draft.graph
        if same in draft.tensors:
            graph.update(tensor, data=same.data, shape=same.shape, shape_signature=NO_ITEMS)
        elif self._is_exposed(graph, tensor):
            graph.substitute(same, tensor)
        else:
            graph.replace_uses(tensor, same)

    def drop_unread(self, graph: Subgraph, tensors: Iterable[Tensor | None]) -> None:
        """Remove what only fed an operator that has gone, so that rules see the true readers."""
        pending = list(tensors)
        while pending:
            op = graph.producer(tensor) if (tensor := pending.pop()) else None
            if op and op_def(op).pure and op not in self.context.strays:
                if not any(graph.consumers(t) or self._is_exposed(graph, t) for t in op.outputs):
                    graph.remove(op)
                    pending += op.inputs

    def finish(self) -> None:
        for graph in self.sites:
            if graph.revision:
                self.context.prune(graph)


def is_in(graph: Subgraph, op: Operator) -> bool:
    return bool(op.outputs) and graph.producer(op.outputs[0]) is op


def _computes(op: Operator) -> bool:
    """Whether another way to do it may round differently."""
    return not op_def(op).moves and any(tensor.is_real for tensor in op.outputs)
