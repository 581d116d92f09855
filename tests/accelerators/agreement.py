"""How often `check` places an operator where the real accelerator does.

`python -m tests.accelerators.agreement TARGET` prints each disagreement, and then the figures.
"""

import argparse
from collections import Counter
from importlib import import_module
from typing import NamedTuple

import tflite_types as tt
from tests import judges
from tests.accelerators import corpus

_FLOAT_FIRST = (None, "float16", None, "dynamic-range", "int8", "weight-only", "int4", "int16")
_INTEGER_FIRST = ("int8", "int16", "int8", None, "int8")


class Subject(NamedTuple):
    judge: str
    """A module of probes.accelerators. Its `observe(model, target)` returns a `Seen`."""
    host: str
    retypings: tuple


SUBJECTS = {
    "litert": Subject("xnnpack", "litert", _FLOAT_FIRST),
    "gpu": Subject("gpu", "litert", _FLOAT_FIRST),
    **{f"ethos-u{n}": Subject("vela", "tflm", _INTEGER_FIRST) for n in (55, 65, 85)},
}


def observe(model, target):
    return import_module(f"probes.accelerators.{SUBJECTS[target].judge}").observe(model, target)


def reasons_on_host(placement):
    """By position in the main subgraph."""
    return {
        node: group.reason
        for group in placement.on_host
        for node, subgraph in zip(group.nodes, group.subgraphs, strict=True)
        if subgraph == 0
    }


class Tally(Counter):
    def __init__(self):
        super().__init__()
        self.disagreements = []

    def judge(self, name, model, target):
        loaded, seen = tt.load(model), observe(model, target)
        checked = tt.check(loaded, target=target)
        if seen.failure:
            self["models refused"] += 1
            self["models refused, with an error from check"] += not checked.ok
            if checked.ok:
                self.disagreements.append(f"{name}: passes, but {seen.failure[:200]}")
        elif checked.placement is None:
            self["models without a placement"] += 1
        else:
            self._operators(name, judges.operator_names(model), checked.placement, seen)
            if seen.partitions is not None and len(loaded.subgraphs) == 1:
                self._partitions(name, checked.placement.partitions, seen.partitions)

    def _operators(self, name, operators, placement, seen):
        ours = reasons_on_host(placement)
        self["models"] += 1
        self["operators"] += len(operators)
        self["operators on the host"] += len(seen.on_host)
        self["operators agreed"] += len(operators) - len(ours.keys() ^ seen.on_host)
        for node in sorted(ours.keys() ^ seen.on_host):
            said = f"is accelerated, despite: {ours[node]}" if node in ours else "stays on the host"
            self.disagreements.append(f"{name}: {operators[node]} {node} {said}")

    def _partitions(self, name, ours, real):
        self["partition counts"] += 1
        self["partition counts agreed"] += ours == real
        if ours != real:
            self.disagreements.append(f"{name}: {real} partitions, not {ours}")

    @property
    def share(self):
        return self["operators agreed"] / self["operators"]


def tally(models, target):
    found = Tally()
    for name, model in models:
        found.judge(name, model, target)
    return found


def families(target, seeds, step=1):
    _, host, retypings = SUBJECTS[target]
    return {
        "models": corpus.models(step),
        "cases": corpus.cases(step),
        "retyped": corpus.retyped_cases(list(filter(None, dict.fromkeys(retypings))), host, step),
        "random": corpus.random_graphs(seeds, retypings, host),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=SUBJECTS)
    parser.add_argument("--family", action="append", help="models, cases, retyped or random")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 300), metavar=("FIRST", "COUNT"))
    arguments = parser.parse_args()
    first, count = arguments.seeds
    for family, models in families(arguments.target, range(first, first + count)).items():
        if family in (arguments.family or [family]):
            found = tally(models, arguments.target)
            print(*found.disagreements, f"{family}: {found.share:.2%} {dict(found)}", sep="\n")


if __name__ == "__main__":
    main()
