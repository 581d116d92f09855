"""Calibration of every float model that runs, held to what `requirements` predicts.

`python -m tests.rewriting.calibration_sweep` does all modes and targets; the tests take a sample.
"""

import math
import sys
from collections import Counter

import numpy as np

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.rewriting.sweep import files, interface, targets
from tests.support import OWN_MODELS, SHARED_MODELS, model_id

MODES = {"int8": "int8-per-axis", "int16": "int16"}
CONVERSIONS = {"QUANTIZE", "DEQUANTIZE", "CAST"}
MIN_SQNR = 15

DAMAGED = {
    "testdata/outliers": "built so that 8-bit weights and ranges ruin it",
}
"""Models that lose more than that, which the report must then show."""


def is_float(path):
    with tt.load(path) as model:
        return tt.inspect(model).scheme in ("float32", "float16", "dynamic-range", "weight-only")


MODELS = OWN_MODELS + [p for p in SHARED_MODELS if p.parent.name in ("quantizer", "litert")]


def samples(path):
    """Inputs for every signature, by name, away from the poles of roots and quotients."""
    positive = {"SQRT", "RSQRT", "DIV", "LOG", "FLOOR_MOD"} & set(judges.operator_names(path))
    tree = judges.read(path)
    for number in sorted({0, *(s.subgraphIndex for s in tree.signatureDefs or [])}):
        main = judges.read(path)
        main.subgraphs = [main.subgraphs[number]]
        names = [t.name.decode() for t in judges.boundary(judges.pack(main))[0]]
        for seed in range(8):
            values = judges.random_inputs(judges.pack(main), seed, 0.2 if positive else -1)
            unique = len(set(names)) == len(names)
            yield dict(zip(names, values, strict=True)) if unique else [np.array(v) for v in values]


def float_operators(data):
    """The operators that still compute in float, outside the subgraphs of those that do."""
    tree, found = judges.read(data), Counter()
    for number in {0, *(s.subgraphIndex for s in tree.signatureDefs or [])}:
        graph = tree.subgraphs[number]
        for name, op in zip(
            judges.operator_names(data, number), graph.operators or [], strict=True
        ):
            operands = [graph.tensors[i] for i in (*op.inputs, *op.outputs) if i >= 0]
            if name not in CONVERSIONS and any(
                judges.dtype_of(t).kind == "f" for t in operands if t.type < 13
            ):
                found[name] += 1
    return found


def judge(path, type_, target):
    """(integer | partly | blocked | damaged, SQNR). Asserts on a fault."""
    data = list(samples(path))
    with tt.load(path) as model:
        predicted = tt.requirements(model, MODES[type_], target=target)
        result, report = tt.rewrite(model, tt.Activations(type_, data), target=target)
        with result:
            written = tt.to_bytes(result)
            integer = tt.check(result, target=target, require="integer").ok
            assert tt.check(result, target=target).ok
        calls = any(op.callees for op in model.operators())
    assert integer == predicted.ok == report.complete, (predicted.blockers, report.skipped)
    blocked = Counter()
    for blocker in predicted.blockers:
        blocked[blocker.operator] += blocker.count * (blocker.operator not in CONVERSIONS)
    assert calls or float_operators(written) == +blocked
    if not report.changed:
        assert report.skipped
        return "blocked", math.inf
    assert files(written) == files(path.read_bytes())
    assert interface(written) == interface(path.read_bytes())
    inputs = list(data[0].values()) if isinstance(data[0], dict) else data[0]
    expected = judges.run(path, inputs)
    sqnr = math.inf
    for engine in ENGINES[target]:
        pairs = zip(expected, judges.run(written, inputs, engine), strict=True)
        # An index flips whole when two values are a step apart, so only real outputs are scored.
        sqnr = min([sqnr, *(judges.sqnr([a], [b]) for a, b in pairs if a.dtype.kind == "f")])
    if sqnr < MIN_SQNR:
        assert model_id(path) in DAMAGED, (sqnr, report.sqnr_db)
        assert report.sqnr_db < 25
        return "damaged", sqnr
    return "integer" if integer else "partly", sqnr


def main():
    faults = 0
    for type_ in MODES:
        for target in ENGINES:
            tally, scores = Counter(), []
            for path in MODELS:
                if is_float(path) and {target, "litert"} <= set(targets(path)):
                    try:
                        outcome, sqnr = judge(path, type_, target)
                        scores += [sqnr] * (outcome in ("integer", "partly"))
                    except Exception as error:
                        outcome = "fault"
                        print(type_, target, model_id(path), repr(error)[:400], file=sys.stderr)
                    tally[outcome] += 1
            faults += tally["fault"]
            print(
                type_,
                target,
                dict(tally),
                f"lowest {min(scores):.1f} dB, median {np.median(scores):.1f} dB",
                flush=True,
            )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
