"""Arm's Ethos-U NPUs, as Vela compiles for them, beside TFLite Micro with CMSIS-NN."""

from tflite_types.targets.tflm import Micro


class EthosU55(Micro):
    name, title = "ethos-u55", "Ethos-U55"


class EthosU65(Micro):
    name, title = "ethos-u65", "Ethos-U65"


class EthosU85(Micro):
    name, title = "ethos-u85", "Ethos-U85"
