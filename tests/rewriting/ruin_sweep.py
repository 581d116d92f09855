"""The plain lossy commands on every shared model: is a result ever ruined, or a good one refused?

    python -m tests.rewriting.ruin_sweep [--photos FOLDER] [--only REGEX]

FOLDER has one photograph of each ImageNet class. Without it, scikit-image's photographs stand in.
"""

import argparse
import math
import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import tflite_types as tt
from tests import judges
from tests.rewriting.helpers import by_default, rewritten
from tests.rewriting.ruin_judge import Truth, data_for
from tests.support import SHARED, SHARED_MODELS, model_id
from tflite_types.evaluation.weight_noise import LEAST_SAFE_DB, weights_sqnr_db

COMMANDS = {
    "float16": lambda _: tt.Weights("float16"),
    "bfloat16": lambda _: tt.Weights("bfloat16"),
    "int8": lambda _: tt.Weights("int8"),
    "int8 per-tensor": lambda _: tt.Weights("int8", per_tensor=True),
    "int4": lambda _: tt.Weights("int4"),
    "int4 blocks": lambda _: tt.Weights("int4", block_size=32),
    "int2": lambda _: tt.Weights("int2"),
    "activations int8": lambda samples: tt.Activations("int8", samples),
    "activations int16": lambda samples: tt.Activations("int16", samples),
    "activations float32": lambda _: tt.Activations("float32"),
    "float32:float16": lambda _: tt.Cast("float32", "float16"),
    "int8:uint8": lambda _: tt.Cast("int8", "uint8"),
    "uint8:int8": lambda _: tt.Cast("uint8", "int8"),
}
SLOW_COUNT = 100
"""16x8 takes up to a second for a picture, so it is judged on no more."""

FINE_WEIGHTS = "float16", "bfloat16", "int8"
"""The commands that a very large model may get without a run."""

MISJUDGED = "safe by its weights, but RUINED"

CASES = [
    path
    for name in ("built", "converted")
    for path in sorted(SHARED.glob(f"cases/{name}/*.tflite"))
]


class Outcome(NamedTuple):
    asked: Truth
    action: str
    """What the default did: wrote, fitted, widened or refused."""
    written: Truth | None
    said: str
    weights_db: float
    """What the weights alone predict of the result as asked."""

    @property
    def kind(self):
        if self.written and self.written.ruined:
            return "RUINED, and written"
        return f"{'ruined' if self.asked.ruined else 'good'} as asked, and {self.action}"


def outcome(path, step, target, data, expected):
    """None if there is nothing to judge, because nothing changes or the request is impossible."""

    def truth(model):
        return data.measure(expected, data.outputs(model, target), data.labels)

    try:
        plain, report = rewritten(path, step, target=target)
    except tt.Error:
        return None
    if not report.changed:
        return None
    asked = truth(plain)
    with tt.load(path) as before, tt.load(plain) as after:
        db = weights_sqnr_db(before, after) if isinstance(step, tt.Weights) else -math.inf
    try:
        default, report = by_default(path, step, target=target)
    except tt.QualityError as error:
        return Outcome(asked, "refused", None, str(error), db)
    said = report.verification.message if report.verification else f"not run: {report.not_run}"
    if default == plain:
        return Outcome(asked, "written", asked, said, db)
    widened = any(skip.code == "widened" for skip in report.skipped)
    return Outcome(
        asked, "widened" if widened else "fitted", truth(default), f"{report.rescue} {said}", db
    )


def first_target(path):
    """Where the original is right. A runtime may also run one that `check` knows to be wrong."""
    with tt.load(path) as model:
        passing = [target for target in ("litert", "tflm") if tt.check(model, target=target)]
    return next((target for target in passing if not judges.failure(path, target)), None)


def outcomes(path, folder=None, commands=COMMANDS):
    if not (judges.boundary(path)[0] and (target := first_target(path))):
        return
    data = data_for(path, folder)
    expected = data.outputs(path, target)
    for name in commands:
        count = SLOW_COUNT if name == "activations int16" else None
        step, some = COMMANDS[name](data.calibration), data.first(count)
        if found := outcome(path, step, target, some, [x[:count] for x in expected]):
            yield name, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--commands", nargs="+", default=COMMANDS, choices=COMMANDS)
    arguments, counts = parser.parse_args(), Counter()
    for path in (p for p in SHARED_MODELS + CASES if re.search(arguments.only, model_id(p))):
        for name, found in outcomes(path, arguments.photos, arguments.commands):
            counts[found.kind] += 1
            if name in FINE_WEIGHTS and found.weights_db >= LEAST_SAFE_DB:
                counts[MISJUDGED if found.asked.ruined else "safe by its weights, and good"] += 1
            values = " -> ".join(
                f"{each.value:.3g}" for each in (found.asked, found.written) if each
            )
            print(
                model_id(path),
                name,
                found.kind,
                values,
                f"{found.weights_db:.0f}",
                found.said,
                sep=" | ",
                flush=True,
            )
    for kind, count in sorted(counts.items()):
        print(count, kind)
    good = sum(count for kind, count in counts.items() if kind.startswith("good"))
    hindered = sum(counts[f"good as asked, and {action}"] for action in ("widened", "refused"))
    return bool(counts["RUINED, and written"] + counts[MISJUDGED]) or hindered > good / 20


if __name__ == "__main__":
    sys.exit(main())
