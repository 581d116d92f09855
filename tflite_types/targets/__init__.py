"""Where models run. Other packages ask a `Target`, never which one they have."""

from tflite_types.errors import choose
from tflite_types.targets.base.history import release_named
from tflite_types.targets.base.target import Target
from tflite_types.targets.ethos_u import EthosU55, EthosU65, EthosU85
from tflite_types.targets.gpu import Gpu
from tflite_types.targets.litert import LiteRT
from tflite_types.targets.tflm import Micro

REFERENCE = LiteRT()
"""The runtime that defines what a model means, and that calibration observes it on."""

MICRO = Micro()
"""The runtime whose arena `cost` gives."""

TARGETS: dict[str, Target] = {
    target.name: target for target in (REFERENCE, MICRO, Gpu(), EthosU55(), EthosU65(), EthosU85())
}


def target_named(name: str, runtime: str | None = None) -> Target:
    """`runtime` is the oldest release to support."""
    target = TARGETS[choose("target", name, list(TARGETS))]
    return target if runtime is None else target.at(release_named(runtime))
