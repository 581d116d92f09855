"""One litert-quantizer run, in that package's own environment.

    peer_quantizer.py RECIPE[:ALGORITHM] MODEL OUT [SAMPLES.npz]

The samples are keyed by the names in the model's first signature.
"""

import sys

import numpy as np
from litert_quantizer import qtyping, quantizer, recipe


def float16_job(model):
    job = quantizer.Quantizer(model)
    weights = qtyping.TensorQuantizationConfig(num_bits=16, dtype=qtyping.TensorDataType.FLOAT)
    config = qtyping.OpQuantizationConfig(
        weight_tensor_config=weights,
        compute_precision=qtyping.ComputePrecision.FLOAT,
        explicit_dequantize=True,
    )
    operator = qtyping.TFLOperationName.FULLY_CONNECTED
    job.update_quantization_recipe(".*", operator, config, "float_casting")
    return job


def job_for(name, model):
    if name == "float_casting":
        return float16_job(model)
    name, _, algorithm = name.partition(":")
    if name == "static_wi4_ai8":
        job = quantizer.Quantizer(model, recipe.static_wi8_ai8())
        for operator in ("CONV_2D", "FULLY_CONNECTED"):
            job.add_static_config(".*", qtyping.TFLOperationName[operator], 8, 4)
        return job
    arguments = {"algorithm_key": recipe.AlgorithmName[algorithm]} if algorithm else {}
    return quantizer.Quantizer(model, getattr(recipe, name)(**arguments))


def main(name, model, out, samples=None):
    job, ranges = job_for(name, model), None
    if samples:
        columns = dict(np.load(samples))
        count = len(next(iter(columns.values())))
        rows = [{key: column[i : i + 1] for key, column in columns.items()} for i in range(count)]
        ranges = job.calibrate({"serving_default": rows}, num_threads=2)
    job.quantize(ranges, out, enable_progress_bar=False, enable_progress_report=False)


main(*sys.argv[1:])
