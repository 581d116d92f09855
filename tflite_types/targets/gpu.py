"""LiteRT with its GPU accelerator."""

from tflite_types.targets.litert import LiteRT


class Gpu(LiteRT):
    name = "gpu"
    title = "LiteRT on a GPU"
