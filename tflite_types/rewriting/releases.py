"""Which releases of LiteRT run a model correctly, and making the others refuse it."""

from __future__ import annotations

from functools import cached_property

from tflite_types.checking.findings import Findings
from tflite_types.graph.constant import InMemory
from tflite_types.graph.model import MIN_RUNTIME_ENTRY
from tflite_types.graph.operator import Operator
from tflite_types.ops.forms import Form
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.history import Release, newest_probed, oldest_probed
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.versions import first_loading, first_running, listed_codes, past_faults


def mark_releases(context: Context, original: Findings, result: Findings, edited: bool) -> None:
    """Guard the rewritten model, state the release that it needs, and note that in the journal."""
    model, before, after = context.model, _Needs(original.inference), _Needs(result.inference)
    if edited or model.codes != original.model.codes:
        newly_guarded = _guard(context, before, after)
        if (edited or newly_guarded) and (release := first_running(model, after.faults)):
            stated = release.tensorflow_number.encode().ljust(16, b"\0")
            model.set_entry(MIN_RUNTIME_ENTRY, InMemory(stated))
    if context.target.has_releases and not (original.inconsistencies or result.inconsistencies):
        context.journal.releases = before.oldest.name, after.oldest.name


def _guard(context: Context, before: _Needs, after: _Needs) -> bool:
    """Keep out the releases that would newly get the model wrong. True if any loaded the input."""
    named = context.target.release if context.target.has_releases else None
    loading = after.loading
    exposed = [f for f in after.all_faults if f.affects(loading) and not f.affects(named)]
    needed = max(filter(None, (_first_safe(fault, before) for fault in exposed)), default=None)
    if needed is None or not loading.lacks(needed):
        return False
    from tflite_types.targets.guards import guard_for

    listed = listed_codes(context.model)
    guard, first = guard_for(needed, named, {code.kind for code in listed})
    if not loading.lacks(first):
        return False
    context.model.list_codes([*listed, guard])
    if not before.loading.lacks(first):
        return False
    message = (
        f"{guard.name} version {guard.version} listed but not used, so that LiteRT before "
        f"{first.name} refuses the file and cannot miscompute it"
    )
    context.journal.change("guard", message, None)
    return True


def _first_safe(fault: Fault, before: _Needs) -> Release | None:
    """The release before which a fault of the result has to be kept from showing.

    A fault of the input matters only on the releases that refused the input. That is also how the
    guard of an earlier rewrite lasts for as long as its cause.
    """
    if not fault.affects(before.loading) or fault not in before.all_faults:
        return fault.fixed_in
    return before.loading if (fault.since or oldest_probed()).lacks(before.loading) else None


class _Needs:
    """What one model needs of a release. Of operators that are alike, it looks at one."""

    def __init__(self, inference: Inference) -> None:
        self.inference, self.model = inference, inference.model

    @cached_property
    def _operators(self) -> list[Operator]:
        repeats = set[Operator]().union(*map(self.inference.repeats, self.model.subgraphs))
        return [op for op in self.model.operators() if op not in repeats]

    @property
    def loading(self) -> Release:
        """The first probed release that has its operator codes."""
        codes = {*self.model.codes, *(op.code for op in self._operators)}
        return max(first_loading(codes) or oldest_probed(), oldest_probed())

    @cached_property
    def faults(self) -> set[Fault]:
        """Each is a fault of all releases before some release."""
        return past_faults(self.model, self._operators)

    @cached_property
    def regressions(self) -> set[Fault]:
        sites = [Site(REFERENCE, self.inference, graph) for graph in self.model.subgraphs]
        faults = REFERENCE.regressions.faults
        return {f for site in sites for op in site.graph.operators for f in faults(op, site)}

    @cached_property
    def all_faults(self) -> set[Fault]:
        return self.faults | self.regressions

    @property
    def oldest(self) -> Release:
        """The oldest probed release that runs it as today's does."""
        forms = {Form.of(op) for op in self._operators if not (op.is_custom or op.callees)}
        if Outcome.UNVERIFIED in map(REFERENCE.outcome, forms):
            return newest_probed()
        oldest = max(self.loading, first_running(self.model, self.faults) or self.loading)
        for fault in sorted(self.regressions, key=lambda fault: fault.since or oldest):
            if fault.fixed_in and fault.since and not oldest.lacks(fault.since):
                oldest = max(oldest, fault.fixed_in)
        return oldest
