"""Every rewrite of every model that runs, held to the original by the real runtimes.

`python -m tests.rewriting.sweep [REWRITE...]` does all of it and prints a table; the tests take a
sample. A fault that comes from a pin says which line of which pinned_*.toml to change.
"""

import sys
from functools import cache

import numpy as np

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.rewriting import output_judge, verdicts, weight_judge
from tests.rewriting.decoding import entry_subgraphs
from tests.rewriting.helpers import rewritten
from tests.rewriting.pins import Case
from tests.support import OWN_MODELS, SHARED_MODELS


def weights(type_, **options):
    return lambda _: [tt.Weights(type_, min_elements=16, **options)]


def cast(source, to, **options):
    return lambda _: [tt.Cast(source, to, **options)]


def there_and_back(source, to):
    return lambda _: [tt.Cast(source, to), tt.Cast(to, source)]


def boundary(type_):
    return lambda path: [tt.IO(type_, ranges=float_ranges(path))]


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
"""By name, a function from a model's path to the passes."""


@cache
def float_ranges(path):
    """The range that each float input and output takes in the sweep, by name.

    A model with quantized activations gets none, since `IO` is to find them there.
    """
    with tt.load(path) as model:
        if any(tensor.quantization and not tensor.constant for tensor in model.tensors()):
            return {}
    ranges = dict.fromkeys(float_boundary_names(path), (-1, 1))
    engine = ENGINES[targets(path)[0]][0]
    for tensor, values in zip(judges.boundary(path)[1], expected(path, engine), strict=True):
        if tensor.name and tensor.name.decode() in ranges:
            finite = values[np.isfinite(values)]
            ranges[tensor.name.decode()] = finite.min(initial=-1e-6), finite.max(initial=1e-6)
    return ranges


def float_boundary_names(path):
    tree = judges.read(path)
    for number in entry_subgraphs(tree):
        graph = tree.subgraphs[number]
        for index in (
            i for side in (graph.inputs, graph.outputs) if side is not None for i in side
        ):
            tensor = graph.tensors[index]
            if tensor.name and judges.TYPE_NAMES[tensor.type] == "FLOAT32":
                yield tensor.name.decode()


@cache
def targets(path):
    """Where a model runs. One that runs but miscomputes is no reference, and is left out."""
    with tt.load(path) as model:
        passing = [target for target in ENGINES if tt.check(model, target=target).ok]
    return [target for target in passing if not judges.failure(path, target, inputs(path))]


@cache
def inputs(path, seed=0):
    values = judges.random_inputs(path, seed)
    if {"SQRT", "RSQRT"} & set(judges.operator_names(path)[:1]):
        return [np.maximum(np.abs(x), x.max() / 8) for x in values]
    return values


@cache
def samples(path):
    """Several inputs if an output is so small that one value's rounding would decide its SQNR."""
    first = judges.run(path, inputs(path), ENGINES[targets(path)[0]][0])
    count = 8 if min((values.size for values in first), default=64) < 64 else 1
    return [inputs(path, seed) for seed in range(count)]


@cache
def expected(path, engine):
    return output_judge.outputs(path, samples(path), engine)


def cases(path):
    return [Case(path, name, target) for target in targets(path) for name in REWRITES]


def judge(path, name, target):
    return verdicts.rewrite_and_judge(Case(path, name, target), REWRITES[name](path), judge_written)


def judge_written(case, written, report):
    if not report.changed:
        return verdicts.on_unchanged(case, written)
    references = {engine: expected(case.path, engine) for engine in ENGINES[case.target]}
    verdict = verdicts.on_changed(case, written, samples(case.path), references)
    if len(written) != report.bytes_after:
        verdict.faults.append(f"report: {report.bytes_after} bytes, for {len(written)} written")
    passes = REWRITES[case.rewrite](case.path)
    # After several passes, a weight's type no longer shows how far it was rounded on the way.
    if len(passes) == 1:
        verdict.faults += weight_judge.faults(case.path, written)
        # Operators that took the place of others are new, and the pass has not seen them.
        replaced = any(change.code == "replace" for change in report.changes)
        if not replaced and rewritten(written, *passes, target=case.target)[0] != written:
            verdict.faults.append("repeat: the same rewrite changes its own result")
    return verdict


def main(names):
    if unknown := set(names) - set(REWRITES):
        return f"No such rewrite: {sorted(unknown)}. They are: {list(REWRITES)}"
    every = [case for path in OWN_MODELS + SHARED_MODELS for case in cases(path)]
    return verdicts.tabulate(judge, [case for case in every if case.rewrite in (names or REWRITES)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
