"""Turns an operator's cases into its section of a runtime's table."""

import itertools
from dataclasses import replace

from probes import build, registry, table, tensors
from probes.definition import QUANTIZED
from probes.operators import DEFINITIONS
from probes.worker import ENGINES

# From best to worst.
RUNS, FAILS, WRONG = SEVERITY = ("runs", "fails", "wrong")


def _worst(outcomes):
    return max(outcomes, key=SEVERITY.index)


def _grouped(pairs):
    """Lists each key under the worst outcome that it has."""
    seen = {}
    for key, outcome in pairs:
        seen[key] = _worst([outcome, seen.get(key, RUNS)])
    groups = {o: [key for key, found in seen.items() if found == o] for o in (RUNS, WRONG, FAILS)}
    return {outcome: keys for outcome, keys in groups.items() if keys}


def judge(engine, case, reply):
    if reply.outputs is None:
        return FAILS
    *outputs, canary = reply.outputs
    if engine == "micro" and case.results[0].storage == "i4":
        outputs = [tensors.unpack_int4(output) for output in outputs]
    intact = (canary == build.CANARY.values).all()
    return RUNS if intact and case.matches(outputs) else WRONG


class Cases:
    """Builds each case of an operator once, for all runtimes."""

    def __init__(self, definition):
        self.definition = definition
        self._built = {}

    def __getitem__(self, variant):
        return self.built(variant)[0]

    def built(self, variant):
        if variant not in self._built:
            case = self.definition.make(variant)
            self._built[variant] = case, *build.model(case)
        return self._built[variant]


class Sweep:
    def __init__(self, worker, runtime, cases, trace=None, known=()):
        """`known` are outcomes by variant that need not be measured."""
        self.worker = worker
        self.runtime = runtime
        self.cases = cases
        self.definition = cases.definition
        self.trace = trace
        self.outcomes = dict(known)

    def outcome(self, variant):
        if variant not in self.outcomes:
            engines = ENGINES[self.runtime]
            self.outcomes[variant] = _worst([self._attempt(e, variant) for e in engines])
        return self.outcomes[variant]

    def _attempt(self, engine, variant):
        case, model, inputs = self.cases.built(variant)
        reply = self.worker.run(engine, model, inputs, case.invocations)
        outcome = judge(engine, case, reply)
        if outcome == WRONG:
            self.worker.refresh()
        if self.trace:
            self.trace(engine, variant, case, outcome, reply)
        return outcome

    def usual(self, variant):
        """The variant that decides a form.

        It keeps the parameters that the table prescribes. Without a prescription they differ,
        unless only equal ones run, which `scale_change` then records.
        """
        token = variant.output
        if not (self.definition.shares and token.startswith("q") and variant.data == (token,)):
            return variant
        kept = replace(variant, rescaled=False)
        operator = self.definition.operator
        if table.DEFINITIONS[operator].same_scale or token in table.fixed_outputs(operator):
            return kept
        return kept if self.outcome(variant) != RUNS and self.outcome(kept) == RUNS else variant

    def section(self):
        variants = [self.usual(variant) for variant in self.definition.variants]
        running = [variant for variant in variants if self.outcome(variant) == RUNS]
        found = {"forms": self.forms(variants)}
        if running:
            found |= self.indices(running[0])
        found["scale_change"] = self.scale_change(running)
        found |= self.int16_zero_point(running)
        found["weight_zero_point"] = self.forms(
            replace(variant, weight_offset=True)
            for variant in running
            if any(token.startswith("qi") for token in variant.weights)
        )
        return {key: value for key, value in found.items() if value}

    def forms(self, variants):
        return _grouped((self.cases[v].form, self.outcome(v)) for v in variants)

    def indices(self, variant):
        case = self.cases[variant]
        inputs, outputs = (case.operands(side, "index") for side in ("inputs", "outputs"))
        count = len(inputs) + len(outputs)
        if not count:
            return {}
        choices = [*itertools.product(("i32", "i64"), repeat=count), ("i16",) * count]
        variants = [replace(variant, indices=choice) for choice in choices]
        found = {"indices": _grouped((self.cases[v].index_form, self.outcome(v)) for v in variants)}
        if inputs:
            found["runtime_indices"] = self.outcome(replace(variant, fed_indices=True))
        return found

    def scale_change(self, running):
        found = {}
        for variant in running:
            token = variant.output
            if token not in QUANTIZED or variant.data != (token,) or token in found:
                continue
            changed = replace(variant, rescaled=True)
            case = self.cases[changed]
            data = case.operands("inputs", "data") + case.operands("outputs", "data")
            if len({tensor.scale.item() for tensor in data if tensor.token == token}) > 1:
                found[token] = self.outcome(changed)
        return found

    def int16_zero_point(self, running):
        """The worst outcome, and the forms that run in spite of it."""
        forms = self.forms(
            replace(variant, int16_offset=True)
            for variant in running
            if "qi16" in variant.data or (variant.output == "qi16" and not variant.weights)
        )
        if len(forms) > 1 and RUNS in forms:
            return {"int16_zero_point": _worst(forms), "int16_zero_point_runs": forms[RUNS]}
        return {"int16_zero_point": _worst(forms)} if forms else {}


def measure(worker, operator, runtimes, trace=None):
    """The section of each of `runtimes` for `operator`; None where it has no such kernel."""
    cases = Cases(DEFINITIONS[operator]) if operator in DEFINITIONS else None
    sections = {}
    for runtime in runtimes:
        worker.refresh()
        section = registry.builtin(worker, runtime, operator)
        if section is not None and cases:
            section |= Sweep(worker, runtime, cases, trace).section()
        sections[runtime] = section
    return sections
