"""The plain commands, with no `--runtime`: a release runs each result correctly, or refuses it.

`python -m tests.rewriting.plain_sweep [RELEASE...]` does all models; the tests take a sample.
"""

import sys
from collections import Counter
from functools import cache, partial

import numpy as np

import tflite_types as tt
from probes import wheels
from probes.worker import ENGINES
from tests import judges
from tests.rewriting import calibration_sweep, output_judge, sweep
from tests.rewriting.helpers import rewritten
from tests.support import OWN_MODELS, SHARED, SHARED_MODELS, model_id

MODELS = OWN_MODELS + SHARED_MODELS + sorted(SHARED.glob("cases/**/*.tflite"))
RELEASES = (*wheels.TESTED, wheels.JS)

RIGHT, REFUSED, WRONG, CRASH = "right", "refused", "wrong", "crash"
INHERITED = "as broken as the original"

SLACK = 6
"""In dB. Older kernels round differently, and XNNPACK took on other operators."""

CLOSE, FAR = 40, 15
"""In dB from today's outputs. Between these, the rounding of the rewrite itself sets the floor."""


def weights(type_, **options):
    return lambda _: [tt.Weights(type_, **options)]


def activations(type_, **options):
    return lambda path: [tt.Activations(type_, calibration_samples(path), **options)]


@cache
def calibration_samples(path):
    return list(calibration_sweep.samples(path))


COMMANDS = {
    **{f"weights {type_}": weights(type_) for type_ in ("float16", "bfloat16", "int8", "int4")},
    **{
        f"weights {type_} {name}": weights(type_, **options)
        for type_ in ("int8", "int4")
        for name, options in {
            "blocks": {"block_size": 32},
            "weight-only": {"weight_only": True},
            "per-tensor": {"per_tensor": True},
        }.items()
    },
    "weights int4 blocks of 16": weights("int4", block_size=16),
    "weights int4 blocks weight-only": weights("int4", block_size=32, weight_only=True),
    "weights int2": weights("int2"),
    # LiteRT.js takes no int8 or int16 inputs.
    **{f"activations {type_}": activations(type_) for type_ in ("int8", "int16")},
    **{f"activations {t} keep-io": activations(t, keep_io=True) for t in ("int8", "int16")},
    "activations int8 per-tensor": activations("int8", per_tensor=True, keep_io=True),
    "activations int8 weights int4": activations("int8", weights="int4", keep_io=True),
    **{
        name: passes
        for name, passes in sweep.REWRITES.items()
        if name.startswith(("cast", "io", "activations", "weights float32"))
    },
    "simplify": lambda _: [tt.Simplify()],
}
"""By name, a function from a model's path to the passes."""


def engines(release):
    kernels = ["xnnpack"] if release == wheels.JS else ENGINES["litert"]
    return [f"{name} {release}" for name in kernels]


def distances(expected, actual):
    return np.array([judges.sqnr([a], [b]) for a, b in zip(expected, actual, strict=True)])


class Subject:
    """One file, with its outputs on today's engines. `original` has those of its original."""

    def __init__(self, model, samples, original=None):
        self.outputs = partial(output_judge.outputs, model, samples)
        self.today = [self.outputs(engine) for engine in ENGINES["litert"]]
        kept = np.maximum(distances(original or self.today[0], self.today[0]) - SLACK, FAR)
        self.floors = np.minimum(np.minimum(kept, CLOSE), distances(*self.today) - SLACK)

    def outcome(self, engine):
        """What an engine does with it, and the details."""
        try:
            outputs = self.outputs(engine)
        except judges.RuntimeFailure as error:
            outcome = CRASH if isinstance(error, judges.Crash) else REFUSED
            return outcome, " ".join(str(error).split())[:200]
        figures = np.max([distances(today, outputs) for today in self.today], axis=0)
        if (figures >= self.floors).all():
            return RIGHT, ""
        return WRONG, f"{figures.round(1)} dB from today's outputs, not {self.floors.round(1)}"


def gives_a_shape(path):
    """Whether SHAPE writes an output, which LiteRT.js leaves unset in any file."""
    graph = judges.read(path).subgraphs[0]
    pairs = zip(judges.operator_names(path), graph.operators or [], strict=True)
    return any(name == "SHAPE" and op.outputs[0] in graph.outputs for name, op in pairs)


@cache
def original_outcome(path, engine):
    if engine.endswith(wheels.JS) and gives_a_shape(path):
        return WRONG  # Even where the original's types keep it from being tried.
    return Subject(path, sweep.samples(path)).outcome(engine)[0]


def result(path, name):
    """The bytes that a command writes; None if it is refused or changes nothing."""
    try:
        written, report = rewritten(path, *COMMANDS[name](path), effort="fast", verify=False)
    except (tt.RewriteError, tt.RunError, tt.UsageError):
        return None
    return written if report.changed else None


def outcomes(path, name, releases=RELEASES):
    """For each engine of each release: its name, what it does with the result, and the details."""
    if (written := result(path, name)) is None:
        return
    subject = Subject(written, sweep.samples(path), sweep.expected(path, "builtin"))
    for engine in (engine for release in releases for engine in engines(release)):
        outcome, details = subject.outcome(engine)
        if outcome in (WRONG, CRASH) and original_outcome(path, engine) in (WRONG, CRASH):
            outcome = INHERITED
        yield engine, outcome, details


def faults(path, name):
    return [found for found in outcomes(path, name) if found[1] in (WRONG, CRASH)]


def main(releases):
    counts = Counter()
    for path in (path for path in MODELS if "litert" in sweep.targets(path)):
        for name in COMMANDS:
            for engine, outcome, details in outcomes(path, name, releases or RELEASES):
                counts[engine, outcome] += 1
                if outcome in (WRONG, CRASH):
                    print(model_id(path), name, engine, outcome, details, sep=" | ", flush=True)
    for (engine, outcome), count in sorted(counts.items()):
        print(engine, outcome, count, sep=" | ")
    return any(outcome in (WRONG, CRASH) for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
