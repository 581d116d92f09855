"""The quantization modes, and which operators a runtime or the converter supports in each."""

from tflite_types.errors import choose
from tflite_types.targets import all_targets
from tflite_types.targets.modes.converter import DeclaredSupport
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.support import ModeSupport


def support_named(name: str) -> ModeSupport:
    every = [*map(MeasuredSupport, all_targets().values()), DeclaredSupport()]
    supports = {support.name: support for support in every}
    supports |= {alias: supports[t.name] for t in all_targets().values() for alias in t.aliases}
    return supports[choose("target", name, list(supports))]
