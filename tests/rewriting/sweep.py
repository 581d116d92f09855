"""Every rewrite over every model that runs, judged by the real runtimes.

`python -m tests.rewriting.sweep [REWRITE...]` does all of it and prints a table; the tests take a
sample.
"""

import io
import math
import sys
import zipfile
from collections import Counter
from functools import cache

import numpy as np

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.support import OWN_MODELS, SHARED_MODELS, model_id
from tflite_types.rewriting.pipeline import run


def weights(type_, **options):
    return lambda _: [tt.Weights(type_, min_elements=16, **options)]


def cast(source, to, **options):
    return lambda _: [tt.Cast(source, to, **options)]


def there_and_back(source, to):
    return lambda _: [tt.Cast(source, to), tt.Cast(to, source)]


def boundary(type_):
    """Float inputs and outputs get the range that they take in the sweep."""

    def passes(path):
        ranges = {}
        with tt.load(path) as model:
            ranges = {t.name: (-1, 1) for t in model.tensors() if t.name and is_boundary(model, t)}
            for tensor, values in zip(model.outputs, expected(path, None), strict=True):
                if tensor.name in ranges and values.dtype.kind == "f":
                    finite = values[np.isfinite(values)]
                    ranges[tensor.name] = finite.min(initial=-1e-6), finite.max(initial=1e-6)
            quantized = any(
                tensor.quantization for tensor in model.tensors() if not tensor.constant
            )
            floats = {t.name for t in model.tensors() if t.type == tt.TensorType.FLOAT32}
        ranges = {name: r for name, r in ranges.items() if name in floats and not quantized}
        return [tt.IO(type_, ranges=ranges)]

    return passes


def is_boundary(model, tensor):
    graphs = model.entry_subgraphs()
    return any(tensor in graph.inputs or tensor in graph.outputs for graph in graphs)


REWRITES = {
    "weights float32": weights("float32"),
    "weights float16": weights("float16"),
    "weights bfloat16": weights("bfloat16"),
    "weights int8": weights("int8"),
    "weights int8 per-tensor": weights("int8", per_tensor=True),
    "weights int8 weight-only": weights("int8", weight_only=True),
    "weights int8 blocks": weights("int8", block_size=16),
    "weights int4": weights("int4"),
    "weights int4 weight-only": weights("int4", weight_only=True),
    "weights int4 blocks": weights("int4", block_size=32),
    "weights int4 blocks weight-only": weights("int4", block_size=8, weight_only=True),
    "weights int2": weights("int2"),
    "weights int2 blocks": weights("int2", block_size=32),
    "cast float32:float16": cast("float32", "float16"),
    "cast float32:float16 keep-io": cast("float32", "float16", keep_io=True),
    "cast float32:bfloat16 keep-io": cast("float32", "bfloat16", keep_io=True),
    "cast float32:float64": cast("float32", "float64"),
    "cast float16:float32": cast("float16", "float32"),
    "cast bfloat16:float32": cast("bfloat16", "float32"),
    "cast float64:float32": cast("float64", "float32"),
    "cast to bfloat16 and back": there_and_back("float32", "bfloat16"),
    "cast int64:int32": cast("int64", "int32"),
    "cast int32:int64": cast("int32", "int64"),
    "cast uint8:int8": cast("uint8", "int8"),
    "cast int8:uint8": cast("int8", "uint8"),
    "cast int8:int16": cast("int8", "int16"),
    "activations float32": lambda _: [tt.Activations("float32")],
    **{
        f"io {type_}": boundary(type_) for type_ in ("float32", "float16", "int8", "uint8", "int16")
    },
    "fix": lambda _: [tt.Fix()],
}


FRAGILE = {
    "support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29": "suppression reorders whole boxes",
    "mediapipe/face_detection_front": "its last layers amplify the rounding of hybrid inputs",
    "testdata/outliers": "hybrid kernels round its inputs, which it is built not to survive",
}
"""Models on which even a float twin with the same weights comes out otherwise."""


@cache
def targets(path):
    """Where a model runs. One that runs but miscomputes is no reference, and is left out."""
    with tt.load(path) as model:
        passing = [target for target in ENGINES if tt.check(model, target=target).ok]
    return [target for target in passing if not judges.failure(path, target, inputs(path))]


@cache
def inputs(path):
    values = judges.random_inputs(path)
    if {"SQRT", "RSQRT"} & set(judges.operator_names(path)[:1]):
        return [np.maximum(np.abs(x), x.max() / 8) for x in values]
    return values


@cache
def expected(path, engine):
    return judges.run(path, inputs(path), engine or ENGINES[targets(path)[0]][0])


def files(data):
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def interface(data):
    """What a calling program depends on, besides types."""
    tree = judges.read(data)
    names = [[tensor.name for tensor in side] for side in judges.boundary(data)]
    for signature in tree.signatureDefs or []:
        tensors = tree.subgraphs[signature.subgraphIndex].tensors
        pairs = (signature.inputs or []) + (signature.outputs or [])
        names.append(
            [signature.signatureKey, *((m.name, tensors[m.tensorIndex].name) for m in pairs)]
        )
    return names


def judge(path, name, target):
    """The outcome of one rewrite: (ok | unchanged | refused | lossy, SQNR). Asserts on a fault."""
    passes = tuple(REWRITES[name](path))
    with tt.load(path) as model:
        try:
            result, report, _ = run(model, passes, target)
            tolerance = report.min_sqnr
        except (tt.RewriteError, tt.UsageError) as error:
            return "refused", str(error)
        with result:
            data = tt.to_bytes(result)
        metadata = set(model.metadata)
    if not report.changed:
        return "unchanged", None
    assert len(data) == report.bytes_after
    assert files(data) == files(path.read_bytes())
    assert interface(data) == interface(path.read_bytes())
    with tt.load(data) as again:
        assert metadata <= set(again.metadata)
        assert len(passes) > 1 or tt.to_bytes(tt.rewrite(again, *passes, target=target)[0]) == data
    engines = ENGINES[target]
    results = [judges.run(data, inputs(path), engine) for engine in engines]
    sqnr, *others = (
        judges.sqnr(expected(path, e), r) for e, r in zip(engines, results, strict=True)
    )
    # XNNPACK rounds otherwise, so it is held to the same tolerance only up to 20 dB.
    if sqnr >= tolerance and all(other >= min(tolerance, 20) for other in others):
        return "ok", sqnr
    # `--verify` would refuse this. It must be the price of the new types and not a wrong kernel:
    # float kernels, given the same rounded weights, have to come out the same.
    with tt.load(data) as again:
        twin = tt.to_bytes(tt.rewrite(again, tt.Activations("float32"))[0])
    reference = judges.run(twin, inputs(path))
    real = [i for i, values in enumerate(reference) if values.dtype.kind == "f"]
    agreement = min(judges.sqnr([reference[i]], [result[i]]) for result in results for i in real)
    assert agreement >= 10 or model_id(path) in FRAGILE, (sqnr, others, agreement)
    return "lossy", (sqnr, agreement)


def main(names):
    faults = 0
    print(
        "| Rewrite | Target | Within tolerance | Lowest SQNR | Below | Unchanged | "
        "Refused | Faults |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name in names or REWRITES:
        for target in ENGINES:
            tally, lowest = Counter(), math.inf
            for path in OWN_MODELS + SHARED_MODELS:
                if target in targets(path):
                    try:
                        outcome, detail = judge(path, name, target)
                    except Exception as error:
                        outcome, detail = "fault", repr(error)[:300]
                    tally[outcome] += 1
                    lowest = min(lowest, detail) if outcome == "ok" else lowest
                    if outcome not in ("ok", "unchanged"):
                        print(name, target, model_id(path), outcome, detail, file=sys.stderr)
            faults += tally["fault"]
            rest = " | ".join(str(tally[key]) for key in ("lossy", "unchanged", "refused", "fault"))
            print(f"| {name} | {target} | {tally['ok']} | {lowest:.1f} | {rest} |", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
