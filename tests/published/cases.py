import numpy as np

from tests.support import shared


def case(name):
    return shared(f"cases/built/{name}.tflite")


def samples_of(name):
    return np.load(shared(f"cases/built/{name}.npy"))


def as_inputs(samples, shape):
    return [[sample.reshape(shape)] for sample in samples]
