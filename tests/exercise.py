"""Driving a model, however damaged, through every analysis and some rewrites."""

import json

import tflite_types as tt
from tflite_types.io import listings, records
from tflite_types.reports.compare.compare import compare
from tflite_types.reports.inspect.resolver import micro_resolver
from tflite_types.reports.requirements import requirements

REWRITES = [
    [],
    [tt.Fix()],
    [tt.Strip()],
    [tt.PlanMemory()],
    *([tt.Weights(t, min_elements=0)] for t in ("float32", "float16", "bfloat16", "int8", "int2")),
    [tt.Weights("int4", min_elements=0, block_size=8)],
    [tt.Weights("int8", per_tensor=True, weight_only=True, min_elements=0)],
    [tt.Activations("float32")],
    *(
        [tt.Cast(*pair.split(":"))]
        for pair in (
            "f32:f16",
            "bf16:f32",
            "f64:f32",
            "i64:i32",
            "i32:i64",
            "u8:i8",
            "i8:u8",
            "i8:i16",
        )
    ),
    *([tt.IO(type_)] for type_ in ("float32", "float16", "uint8", "int16")),
]


def exercise(model, rng):
    """Raises only on a fault of ours."""
    target = rng.choice(["litert", "tflm", "litert", "tflm", "gpu", "ethos-u55", "ethos-u85"])
    found = [
        vars(tt.inspect(model)),
        *listings.tensor_records(model),
        *listings.operator_records(model),
    ]
    oldest = "2.3" if target in ("litert", "gpu") else "2023-01"
    found.append(records.plain(tt.check(model, target=target, require="integer", runtime=oldest)))
    found += records.plain(requirements.survey(model, None, target))
    found.append(records.plain(tt.cost(model)))
    json.dumps(found, allow_nan=False)
    micro_resolver(model)
    for passes in rng.sample(REWRITES, 3):
        verify = None if rng.random() < 0.1 else False  # A run takes far longer than the rest.
        try:
            result, _ = tt.rewrite(model, *passes, target=target, verify=verify)
            with result:
                written = tt.to_bytes(result)
                compare(model, result, run=False)
        except tt.Error:
            continue
        try:
            tt.load(written).close()
        except tt.Error as error:
            raise AssertionError("we cannot read what we wrote") from error
