"""Where models run. Other packages ask a `Target`, never which one they have."""

from functools import cache

from tflite_types.errors import choose
from tflite_types.targets.litert import LiteRT
from tflite_types.targets.target import Target

REFERENCE = LiteRT()
"""The runtime that defines what a model means, and that calibration observes it on."""


@cache
def all_targets() -> dict[str, Target]:
    """By name. Most commands need only the reference, and start sooner without the others."""
    from tflite_types.targets.ethos_u import EthosU55, EthosU65, EthosU85
    from tflite_types.targets.gpu import Gpu
    from tflite_types.targets.micro_devices import MICRO

    targets = REFERENCE, MICRO, *MICRO.parts, Gpu(), EthosU55(), EthosU65(), EthosU85()
    return {target.name: target for target in targets}


def target_named(name: str, runtime: str | None = None) -> Target:
    """`runtime` is the oldest release to support."""
    targets = {name: REFERENCE} if name == REFERENCE.name else all_targets()
    targets = targets | {alias: t for t in targets.values() for alias in t.aliases}
    target = targets[choose("target", name, list(targets))]
    return target if runtime is None else target.at(target.release_named(runtime))
