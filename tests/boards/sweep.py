"""`python -m tests.boards.sweep layers|files [--write]` holds `check`, the rewrites and the arena
to the emulated boards. With `--write`, what they did goes into the record that CI tests against.
"""

import argparse
import json
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

import tflite_types as tt
from probes import boards, table
from tests import judges
from tests.boards import layers
from tests.boards.judge import BUILDS, DEVICES, REFERENCE, allocator, is_fair, least_arena, outcomes
from tests.support import SHARED

RECORD = Path(__file__).with_name("record.json")

LAYERS = 800
_MOST_MACS = 3e7
"""The boards emulate about so many multiply-accumulates of a reference kernel in three seconds."""

_REQUESTS = {
    "fix": lambda data: [tt.Fix()],
    "weights int8": lambda data: [tt.Weights("int8"), tt.Fix(), tt.PlanMemory()],
    "int8": lambda data: [tt.Activations("int8", data), tt.Fix(), tt.PlanMemory(), tt.Strip()],
    "int4": lambda data: [tt.Activations("int8", data, weights="int4"), tt.Fix()],
    "16x8": lambda data: [tt.Activations("int16", data), tt.Fix()],
}


def layer_key(seed, name):
    """It changes if the seed comes to give another layer."""
    return f"{seed}-{zlib.crc32(name.encode()):08x}"


def _layers():
    for seed in range(LAYERS):
        name, model = layers.layer(seed)
        yield layer_key(seed, name), model, ["fix"]


def _files():
    for path in sorted([*SHARED.glob("models/**/*.tflite"), *SHARED.glob("cases/**/*.tflite")]):
        try:
            model = tt.load(path)
            if tt.check(model, target=REFERENCE):
                is_small = (tt.cost(model).macs or 0) < _MOST_MACS
                requests = list(_REQUESTS) if is_small else []
                yield path.relative_to(SHARED).as_posix(), path.read_bytes(), requests
        except tt.Error:
            continue


class Sweep:
    def __init__(self):
        self.counts, self.record = Counter(), {}

    def fault(self, *words):
        self.counts["faults"] += 1
        print(*words, flush=True)

    def verdicts(self, key, model, *, runs):
        """Returns the outcomes, or None if it was not run."""
        found, loaded = runs and outcomes(model, *layers.trial_runs(model)), tt.load(model)
        for device, outcome in (found or {}).items():
            passes = tt.check(loaded, target=device).ok
            self.counts["verdicts"] += 1
            self.counts["broken on the device"] += outcome != "runs"
            self.counts["false errors"] += outcome == "runs" and not passes
            if passes and outcome != "runs":
                self.fault(key, f"passes for {device}, where it {outcome}")
        return found

    def arenas(self, key, model):
        """Returns the least that allocate, for the builds that `check` passes it for."""
        loaded, found = tt.load(model), []
        for build in BUILDS:
            arena = tt.check(loaded, target=build) and tt.cost(loaded, target=build).arena
            found.append(least := (arena and least_arena(model, build)) or None)
            if least:
                self.counts["arenas"] += 1
                self.counts["most spare bytes"] = max(
                    self.counts["most spare bytes"], arena.needed - least
                )
                if not is_fair(arena.needed, least):
                    self.fault(key, f"needs {least} bytes on {build}, not {arena.needed}")
        return found

    def rewrite(self, key, model, request):
        samples = [judges.random_inputs(model, seed) for seed in range(4)]
        data = [[np.asarray(values)[None] for values in inputs] for inputs in samples]
        try:
            passes = _REQUESTS[request](data)
            result, report = tt.rewrite(tt.load(model), *passes, target="tflm", verify=False)
        except tt.Error:
            report = None
        if report is None or report.errors:
            self.counts["rewrites refused"] += 1
        elif report.changed:
            self.counts["rewrites run"] += 1
            written = tt.to_bytes(result)
            # Some kernels fail on values outside their domain, as RSQRT does on negative ones.
            positive = [[np.abs(values) for values in samples[0]]]
            found = outcomes(written, *layers.trial_runs(written)) or outcomes(written, positive)
            if found != dict.fromkeys(DEVICES, "runs"):
                self.fault(key, request, found)
            if not all(allocator(b)(written, report.arena_after.needed) for b in BUILDS):
                self.fault(key, request, "does not allocate")

    def model(self, key, model, requests):
        found = self.verdicts(key, model, runs=bool(requests))
        letters = "".join(outcome[0] for outcome in found.values()) if found else None
        self.record[key] = [letters, *self.arenas(key, model)]
        for request in requests if found else ():
            self.rewrite(key, model, request)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.boards.sweep", description=__doc__)
    parser.add_argument("family", choices=["layers", "files"])
    parser.add_argument("--write", action="store_true")
    arguments, sweep = parser.parse_args(), Sweep()
    for key, model, requests in _layers() if arguments.family == "layers" else _files():
        sweep.model(key, model, requests)
    print(dict(sweep.counts))
    if arguments.write:
        record = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
        record |= {
            "sources": boards.SOURCES | {"tools": boards.TOOLS},
            "columns": [f"runs, wrong or fails on {', '.join(DEVICES)}", "least arena on", *BUILDS],
            arguments.family: sweep.record,
        }
        RECORD.write_text(table.formatted(record) + "\n", encoding="utf-8", newline="\n")
    return bool(sweep.counts["faults"])


if __name__ == "__main__":
    sys.exit(main())
