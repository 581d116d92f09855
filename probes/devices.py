"""`python -m probes.devices [DEVICE...]` measures what a device's build of Micro lacks.

It runs the cases that pass on the reference kernels on an emulated board, and measures each
kernel's fixed size there. See `probes.boards` for the firmware.
"""

import argparse
import sys
from collections import defaultdict

from probes import arena, boards, sweep, table
from probes.operators import DEFINITIONS
from probes.worker import Worker
from tflite_types.targets import target_named


def losses(reference, section):
    """By outcome, the facts that hold for the reference kernels and not in another section."""
    found, seen = defaultdict(lambda: defaultdict(list)), table.facts(section)
    for subject, outcome in table.facts(reference).items():
        if outcome == sweep.RUNS and seen.get(subject, sweep.RUNS) != sweep.RUNS:
            kind, _, key = subject.removesuffix("]").partition(" [")
            found[seen[subject]][kind] += [key] if key else []
    return found


def _operators(device):
    lost = {sweep.FAILS: {}, sweep.WRONG: {}}
    with Worker() as worker:
        for name in table.load("tflm")["operators"]:
            if name not in DEFINITIONS:
                continue
            cases = sweep.Cases(DEFINITIONS[name])
            reference = sweep.Sweep(worker, "tflm", cases)
            expected = reference.section()
            failing = {v: seen for v, seen in reference.outcomes.items() if seen != sweep.RUNS}
            section = sweep.Sweep(boards.board(device), "tflm", cases, known=failing).section()
            for outcome, facts in losses(expected, section).items():
                lost[outcome][name] = facts
    return lost


def measure(device):
    (build,) = target_named(device).builds
    source = f"Measured by `python -m probes.devices`: {boards.SOURCES[device]}, {boards.TOOLS}."
    sizes = {name: arena.measure(name, build) for name in sorted(arena.kernel_names())}
    return {"source": source, **_operators(device), "arena": sizes}


def main():
    parser = argparse.ArgumentParser(prog="python -m probes.devices", description=__doc__)
    parser.add_argument("devices", nargs="*", default=list(boards.BOARDS), metavar="DEVICE")
    parser.add_argument("--write", action="store_true", help="update the data files")
    arguments, differs = parser.parse_args(), False
    for device in arguments.devices:
        if not boards.firmware(device):
            parser.error(f"${boards.FOLDER_VARIABLE} has no firmware for {device}")
        if (measured := measure(device)) != table.load(device):
            differs = True
            print(f"{device} differs from its data file")
        if arguments.write:
            table.save(device, measured)
    return int(differs and not arguments.write)


if __name__ == "__main__":
    sys.exit(main())
