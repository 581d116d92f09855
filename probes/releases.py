"""`python -m probes.releases FOLDER` finds the first release of everything that runs today.

FOLDER holds the runtimes that `probes.wheels` installs. What each did is kept there as
RELEASE.json, so they can be measured one at a time. Once all are, releases.json is written.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import tflite_types as tt
from probes import registry, sweep, table, wheels
from probes.operators import DEFINITIONS
from probes.worker import Worker
from tflite_types.targets.versions import needed_version

TODAY = "litert-2.4.1"
"""The release that litert.json was measured on."""


class SymmetricCases(sweep.Cases):
    """Older int4 kernels misread -8. That is a limit of its own, in litert_releases.py."""

    def built(self, variant):
        return super().built(replace(variant, lowest_weight=False))


class Operator:
    """Measures one operator on older runtimes, but only in the cases that run today."""

    def __init__(self, today, name):
        self.name, self.cases, self.failing = name, None, {}
        if name in DEFINITIONS:
            self.cases = SymmetricCases(DEFINITIONS[name])
            swept = sweep.Sweep(today, "litert", self.cases)
            swept.section()
            self.failing = {v: seen for v, seen in swept.outcomes.items() if seen != sweep.RUNS}

    def section(self, worker):
        worker.refresh()
        section = registry.builtin(worker, "litert", self.name)
        if section is not None and self.cases:
            section |= sweep.Sweep(worker, "litert", self.cases, known=self.failing).section()
        return section


def measure(folder, releases):
    with Worker() as today:
        operators = [Operator(today, name) for name in table.load("litert")["operators"]]
    for release in releases:
        with Worker(wheels.interpreter(folder, release)) as worker:
            sections = {operator.name: operator.section(worker) for operator in operators}
            sections["CUSTOM"] = registry.custom(worker, "litert", table.load("litert")["custom"])
        Path(folder, f"{release}.json").write_text(json.dumps(sections), encoding="utf-8")
        print("measured", release, flush=True)


def first_release(holds):
    """The release from which something is true of every later one. `holds` has one flag each."""
    lacking = [i for i, flag in enumerate(holds) if not flag]
    return (*wheels.RELEASES, TODAY)[lacking[-1] + 1 if lacking else 0]


def history(name, today, sections):
    """By release, what an operator gained in it: its highest version, and what its table lists.

    What came with the operator itself is left out.
    """
    order, gains = [*wheels.RELEASES, TODAY].index, defaultdict(lambda: defaultdict(list))
    highest = [section["versions"][1] if section else 0 for section in sections]
    lowest, newest = today["versions"]
    versions = {v: first_release([v <= h for h in highest]) for v in range(lowest, newest + 1)}
    for version, release in versions.items():
        gains[release]["version"] = version
    facts, written = [table.facts(section) for section in sections], _written_versions(name)
    for subject, outcome in table.facts(today).items():
        if outcome != sweep.RUNS:
            continue
        kind, _, key = subject.removesuffix("]").partition(" [")
        release = first_release([seen.get(subject) == sweep.RUNS for seen in facts])
        if kind == "forms":  # A probe has the lowest version, but a rewrite gives it its own.
            release = max(release, versions[written.get(key, lowest)], key=order)
        if release != versions[lowest]:
            gains[release][kind].append(key)
    return {release: gains[release] for release in sorted(gains, key=order)}


def _written_versions(name):
    """The operator version that a rewrite gives each form."""
    found = {}
    cases = sweep.Cases(DEFINITIONS[name]) if name in DEFINITIONS else None
    for variant in cases.definition.variants if cases else ():
        case, model, _ = cases.built(variant)
        with tt.load(model) as loaded:
            found[case.form] = needed_version(loaded.subgraphs[0].operators[len(case.before)])
    return found


def main():
    parser = argparse.ArgumentParser(prog="python -m probes.releases", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    results = {release: folder / f"{release}.json" for release in wheels.RELEASES}
    present = [r for r in results if wheels.interpreter(folder, r).exists()]
    if new := [release for release in present if not results[release].exists()]:
        measure(folder, new)
    if missing := [release for release, path in results.items() if not path.exists()]:
        raise SystemExit(f"not installed, so releases.json stays: {' '.join(missing)}")
    measured = [json.loads(path.read_text("utf-8")) for path in results.values()]
    operators = {
        name: history(name, today, [sections[name] for sections in measured])
        for name, today in table.load("litert")["operators"].items()
    }
    custom = {
        name: first_release([name in sections["CUSTOM"] for sections in measured])
        for name in table.load("litert")["custom"]
    }
    table.save(
        "releases",
        {"releases": [*wheels.RELEASES, TODAY], "custom": custom, "operators": operators},
    )


if __name__ == "__main__":
    main()
