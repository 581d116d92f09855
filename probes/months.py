"""`python -m probes.months FOLDER` finds the first month of everything that Micro runs today.

FOLDER holds the wheels that `probes.wheels` installs. A month is judged by the last wheel from
before it began. What each wheel did is kept in FOLDER, so they can be measured one at a time.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from probes import registry, sweep, table, wheels
from probes.operators import DEFINITIONS
from probes.worker import Worker

_WHEELS = """
    20231010131554 20231130231930 20231221005749 20240131192451 20240228184556 20240328185617
    20240430183525 20240529040542 20240624135632 20240729175352 20240819160207 20240917175853
    20241029205729 20241127194720 20241223180107 20250116215618 20250207030249 20250326165842
    20250421190845 20250520173728 20250617161257 20250731161000 20250825155330 20250930171028
    20251031215621 20251119221453 20251210174019 20260131234035 20260203175027 20260930204519
"""
"""The last of each month that has one. Those of August 2026 do not load on Python 3.11."""

TODAY = "2026-11"
"""The month after the wheel that tflm.json was measured on."""

_EARLIER = {("FULLY_CONNECTED", "2024-11"): "2024-10"}
"""Micro's source gained per-axis dense layers on 2024-09-27, after that month's last wheel."""


def _month_after(wheel):
    year, month = divmod(int(wheel[:4]) * 12 + int(wheel[4:6]), 12)
    return f"{year}-{month + 1:02}"


RELEASES = {_month_after(wheel): f"micro-{wheel}" for wheel in _WHEELS.split()}


def measure(folder, releases):
    sweeps = {}
    with Worker() as today:
        for name in table.load("tflm")["operators"]:
            if name in DEFINITIONS:
                sweeps[name] = sweep.Sweep(today, "tflm", sweep.Cases(DEFINITIONS[name]))
                sweeps[name].section()
    for release in releases:
        with Worker(wheels.interpreter(folder, release)) as worker:
            names = table.load("tflm")["operators"]
            sections = {name: _section(worker, name, sweeps.get(name)) for name in names}
        Path(folder, f"{release}.json").write_text(json.dumps(sections), encoding="utf-8")
        print("measured", release, flush=True)


def _section(worker, name, today):
    """It tries only the cases that run today."""
    section = registry.builtin(worker, "tflm", name)
    if section is None or today is None:
        return section
    failing = {v: seen for v, seen in today.outcomes.items() if seen != sweep.RUNS}
    return sweep.Sweep(worker, "tflm", today.cases, known=failing).section()


def _first_month(holds):
    lacking = [i for i, flag in enumerate(holds) if not flag]
    return (*RELEASES, TODAY)[lacking[-1] + 1 if lacking else 0]


def history(name, today, sections):
    """By month, what an operator gained. What came with the operator itself is left out."""
    first = _first_month([section is not None for section in sections])
    gains, facts = {first: {}}, [table.facts(section) for section in sections]
    for subject, outcome in table.facts(today).items():
        month = _first_month([seen.get(subject) == sweep.RUNS for seen in facts])
        if outcome == sweep.RUNS and month > first:
            kind, _, key = subject.removesuffix("]").partition(" [")
            gains.setdefault(_EARLIER.get((name, month), month), defaultdict(list))[kind].append(
                key
            )
    return dict(sorted(gains.items()))


def main():
    parser = argparse.ArgumentParser(prog="python -m probes.months", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    results = {release: folder / f"{release}.json" for release in RELEASES.values()}
    present = [r for r in results if wheels.interpreter(folder, r).exists()]
    if new := [release for release in present if not results[release].exists()]:
        measure(folder, new)
    if missing := [release for release, path in results.items() if not path.exists()]:
        raise SystemExit(f"not installed, so micro_releases.json stays: {' '.join(missing)}")
    measured = [json.loads(path.read_text("utf-8")) for path in results.values()]
    operators = {
        name: history(name, today, [sections[name] for sections in measured])
        for name, today in table.load("tflm")["operators"].items()
    }
    table.save("micro_releases", {"releases": [*RELEASES, TODAY], "operators": operators})


if __name__ == "__main__":
    main()
