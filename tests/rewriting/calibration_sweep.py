"""Calibration of every float model that runs, held to the original and to `requirements`.

`python -m tests.rewriting.calibration_sweep` does all modes and targets; the tests take a sample.
"""

import itertools
import math
import sys
from functools import cache

import numpy as np

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.rewriting import claim_judge, decoding, output_judge, verdicts, weight_judge
from tests.rewriting.helpers import without
from tests.rewriting.pins import Case
from tests.rewriting.sweep import targets
from tests.support import OWN_MODELS, SHARED_MODELS
from tflite_types.ops.patterns.carried import keeps_state
from tflite_types.samples.samples import spread

MODES = {
    "calibrate int8": ("int8", "int8-per-axis", "normal"),
    "calibrate int16": ("int16", "int16", "normal"),
    "calibrate int8 nearest": ("int8", "int8-per-axis", without("equalization", "error_feedback")),
}
"""By name: the activations' type, the mode of `requirements` that it leads to, and the effort.

The last leaves the weights where they can be judged one by one.
"""

MODELS = OWN_MODELS + [p for p in SHARED_MODELS if p.parent.name in ("quantizer", "litert")]
SAMPLE_COUNT = 8

REWEIGHTING = {"equalize", "fit", "fuse", "replace", "table"}
"""Changes after which the weights are not the original's, so only the outputs can be judged."""

REPORT_SLACK = 5
"""In dB. The report's figure comes from one session, in which an LSTM keeps its state."""


def is_float(path):
    with tt.load(path) as model:
        return tt.inspect(model).scheme in ("float32", "float16", "dynamic-range", "weight-only")


def is_described(path):
    return any(entry.name == b"TFLITE_METADATA" for entry in judges.read(path).metadata or [])


def takes_unit_pixels(path):
    """Whether its metadata says that pixels are from 0 to 1."""
    return path in OWN_MODELS and is_described(path)


def samples(path):
    """Inputs for every signature, by name, away from the poles of roots and quotients."""
    positive = {"SQRT", "RSQRT", "DIV", "LOG", "FLOOR_MOD"} & set(judges.operator_names(path))
    lowest = 0.2 if positive else 0 if takes_unit_pixels(path) else -1
    for number in decoding.entry_subgraphs(judges.read(path)):
        tree = judges.read(path)
        tree.subgraphs = [tree.subgraphs[number]]
        alone = judges.pack(tree)
        names = [(tensor.name or b"").decode() for tensor in judges.boundary(alone)[0]]
        unique = len(set(names)) == len(names)
        for seed in range(SAMPLE_COUNT):
            values = judges.random_inputs(alone, seed, lowest)
            yield dict(zip(names, values, strict=True)) if unique else [np.array(v) for v in values]


@cache
def main_samples(path):
    """Those of the main subgraph, in the order of its inputs. One is enough for large outputs."""
    sizes = [math.prod(decoding.shape_of(tensor)) for tensor in judges.boundary(path)[1]]
    first = itertools.islice(samples(path), SAMPLE_COUNT if min(sizes) < 10_000 else 1)
    return [list(sample.values()) if isinstance(sample, dict) else sample for sample in first]


@cache
def expected(path, engine):
    return output_judge.outputs(path, main_samples(path), engine)


def cases(path):
    """Calibration runs a model on LiteRT, whichever its target."""
    if not is_float(path) or "litert" not in targets(path):
        return []
    return [Case(path, name, target) for name in MODES for target in targets(path)]


def passes(path, name):
    type_ = MODES[name][0]
    sides = {"inputs": type_, "outputs": type_} if is_described(path) else {}
    return [tt.Activations(type_, list(samples(path)), **sides)]


def judge(path, name, target):
    return verdicts.rewrite_and_judge(
        Case(path, name, target), passes(path, name), judge_written, effort=MODES[name][2]
    )


def judge_written(case, written, report):
    if report.changed:
        references = {engine: expected(case.path, engine) for engine in ENGINES[case.target]}
        verdict = verdicts.on_changed(case, written, main_samples(case.path), references)
        if REWEIGHTING.isdisjoint(change.code for change in report.changes):
            verdict.faults += weight_judge.faults(case.path, written, corrected_biases=True)
        verdict.faults += reported_sqnr_faults(
            case, report, held_back_figures(case, written, verdict)
        )
    else:
        verdict = verdicts.on_unchanged(case, written)
    verdict.faults += claim_judge.faults(case, MODES[case.rewrite][1], written, report)
    return verdict


def held_back_figures(case, written, verdict):
    """The report's figure is of the quarter of the samples that was held back."""
    given = main_samples(case.path)
    if len(given) < SAMPLE_COUNT or not verdict.figures:
        return verdict.figures
    with tt.load(case.path) as model:
        held = [6, 7] if keeps_state(model) else spread(range(SAMPLE_COUNT), SAMPLE_COUNT // 4)
    references = {e: [x[held] for x in expected(case.path, e)] for e in verdict.figures}
    return output_judge.measure(references, written, [given[number] for number in held])


def reported_sqnr_faults(case, report, figures):
    """The report gives the lowest SQNR of the real outputs, or of a part, on any engine."""
    measured = min(
        (
            sqnr
            for engine, sqnrs in figures.items()
            for sqnr, values in zip(sqnrs, expected(case.path, engine), strict=True)
            if values.dtype.kind == "f"
        ),
        default=np.inf,
    )
    reported = np.inf if report.sqnr_db is None else report.sqnr_db
    of_a_part = any("worst part" in change.message for change in report.changes)
    if of_a_part or len(decoding.entry_subgraphs(judges.read(case.path))) > 1:
        measured = min(measured, reported)  # The lowest may be that of another signature, too.
    if not figures or np.isclose(reported, measured, atol=REPORT_SLACK):
        return []
    return [f"report: it gives {reported:.1f} dB, but the target gives {measured:.1f} dB"]


def main():
    return verdicts.tabulate(judge, [case for path in MODELS for case in cases(path)])


if __name__ == "__main__":
    sys.exit(main())
