"""The arena model, `PlanMemory` and the arena by mode, held to TFLite Micro's own allocator.

`python -m tests.memory.sweep` prints each miss, and then the figures. The tests take a sample.
"""

import argparse
import sys
from collections import Counter

import numpy as np

import tflite_types as tt
from probes.allocations import allocations
from probes.worker import ENGINES
from tests import judges
from tests.accelerators import corpus
from tests.memory import estimates
from tests.random_graphs.generator import generate

_RETYPINGS = (None, "int8", None, "int16", "weight-only")
_INTEGER_TYPES = ("int8", "int16", "weight-only")
_NEAR = 1.1


def families(seeds, step=1):
    return {
        "models": corpus.models(step),
        "cases": corpus.cases(step),
        "retyped": corpus.retyped_cases(_INTEGER_TYPES, "tflm", step),
        "random": corpus.random_graphs(seeds, _RETYPINGS, "tflm"),
        "large": (
            (f"large seed {seed}", generate(seed, max_operators=60, micro=True).model)
            for seed in seeds[::4]
        ),
    }


def output_bits(model, inputs, engine):
    """Of a third invocation, so that state counts. None if it does not run."""
    try:
        return [y.tobytes() for y in judges.run(model, inputs, engine, invocations=3)]
    except judges.RuntimeFailure:
        return None


def differing_engines(model, planned):
    """Those that give other bits for the planned model. A model with errors may read anything."""
    inputs = judges.random_inputs(model)
    return [
        engine
        for target, engines in ENGINES.items()
        if tt.check(tt.load(model), target=target)
        for engine in engines
        if (expected := output_bits(model, inputs, engine))
        and expected != output_bits(planned, inputs, engine)
    ]


class Tally(Counter):
    def __init__(self):
        super().__init__()
        self.misses, self.remarks = [], []
        self.ratios = {}

    def measure(self, what, name, ours, real, low, high):
        ratio = (ours or 0) / real if real else float(not ours)
        self.ratios.setdefault(what, []).append(ratio)
        if not low <= ratio <= high:
            self.misses.append(f"{name}: {what} is {ours}, against {real}")

    def arena(self, name, model, real):
        arena = tt.cost(tt.load(model)).arena
        self.measure("activations", name, arena and arena.activations, real.head, 0.99, 1.01)
        self.measure("total", name, arena and arena.total, sum(real), 0.98, 1.1)

    def plan(self, name, model, real):
        result, report = tt.rewrite(tt.load(model), tt.PlanMemory(), target="tflm", verify=False)
        planned = tt.to_bytes(result)
        after = allocations(planned)
        if after is None:
            self.misses.append(f"{name}: does not load once planned")
            return
        self.measure("planned head to Micro's own", name, after.head, real.head, 0, 1)
        self.measure("planned activations", name, report.arena_after.activations, after.head, 1, 1)
        self["smaller once planned"] += after.head < real.head
        self["reordered"] += any("moved" in change.message for change in report.changes)
        self.misses += [f"{name}: differs on {e}" for e in differing_engines(model, planned)]
        if peak := tt.cost(result).peak:
            said = [skip.reason for skip in report.skipped if skip.partial]
            said += [warning for warning in report.warnings if "live at once" in warning]
            most = np.inf if said else _NEAR
            self.measure("planned head to live bytes", name, after.head, peak.activations, 0, most)
            self.remarks += [f"{name}: {after.head / peak.activations:.2f}: {why}" for why in said]

    def estimate(self, name, model, real):
        loaded = tt.load(model)
        for mode in estimates.PASSES if tt.inspect(loaded).scheme == "float32" else ():
            if total := estimates.measured(model, mode):
                ours = estimates.estimate(loaded, mode)
                self.measure("estimate", f"{name} in {mode}", ours, total, 0.5, 2)
                if ours and abs(ours / total - 1) > 0.1:
                    self.remarks.append(f"{name} in {mode}: estimated {ours}, against {total}")

    def figures(self):
        yield from (f"{what}: {count}" for what, count in self.items())
        for what, ratios in self.ratios.items():
            errors = np.abs(np.array(ratios) - 1)
            close = ", ".join(f"{np.sum(errors <= e)} within {e:.0%}" for e in (0, 0.01, 0.1))
            yield f"{what}: {min(ratios):.3f} to {max(ratios):.3f}; of {len(ratios)}, {close}"


def tally(models, *subjects):
    """`subjects` are methods of Tally. Models that Micro does not run are passed over."""
    found = Tally()
    for name, model in models:
        if (real := allocations(model)) and not judges.failure(model, "tflm"):
            found["models"] += 1
            for subject in subjects:
                getattr(found, subject)(name, model, real)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subject", action="append", choices=("arena", "plan", "estimate"))
    parser.add_argument("--family", action="append", choices=list(families(range(0))))
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 300), metavar=("FIRST", "COUNT"))
    arguments = parser.parse_args()
    first, count = arguments.seeds
    missed = False
    for family, models in families(range(first, first + count)).items():
        if family in (arguments.family or [family]):
            found = tally(models, *arguments.subject or ("arena", "plan"))
            misses = [f"MISS {miss}" for miss in found.misses]
            print(f"== {family}", *found.remarks, *misses, *found.figures(), sep="\n", flush=True)
            missed |= bool(misses)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
