"""LiteRT's own calibrator, with float32 inputs and outputs.

peer_calibrator.py MODEL OUT SAMPLES.npy
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration


def calibrated(model, samples, activations):
    """The calibrator reads `model` in place, so the caller keeps those bytes alive."""
    wrapper = calibration.CalibrationWrapper(model, [], [])
    wrapper.Prepare()
    for sample in samples:
        wrapper.FeedTensor([sample])
    bias = {"int8": np.int32, "int16": np.int64}[activations]
    types = [np.dtype(t).num for t in (np.float32, np.float32, activations, bias)]
    return wrapper.QuantizeModel(*types[:2], True, *types[2:], False, False)


def main(model, out, samples):
    content = Path(model).read_bytes()
    Path(out).write_bytes(calibrated(content, np.load(samples)[:, None], "int8"))


if __name__ == "__main__":
    main(*sys.argv[1:])
