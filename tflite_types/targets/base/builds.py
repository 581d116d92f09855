"""The builds of TFLite Micro, as far as they differ in the memory that they need."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Build(NamedTuple):
    name: str
    """That of its target."""
    pointer: int
    """The bytes of one."""
    library: Literal["reference", "dsp", "mve", "esp-nn"]
    """Whose kernels it has. "dsp" and "mve" are CMSIS-NN's, for those instructions."""
    data_file: str
    """The one in which "arena" has the fixed size of each kernel."""


REFERENCE = Build("tflm-reference", 8, "reference", "micro_memory/sizes")
CORTEX_M4 = Build("cortex-m4", 4, "dsp", "cortex-m4")
CORTEX_M55 = Build("cortex-m55", 4, "mve", "cortex-m55")
ESP32 = Build("esp32", 4, "esp-nn", "esp32")
ALL = REFERENCE, CORTEX_M4, CORTEX_M55, ESP32
