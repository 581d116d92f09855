"""Things in a file that one runtime takes and another does not."""

from __future__ import annotations

import enum
from collections.abc import Callable

from tflite_types.graph.operator import Operator


class Deviation(enum.Enum):
    COMPRESSED_TENSORS = enum.auto()
    DATA_BY_OFFSET = enum.auto()
    """Data after the flatbuffer, which is also how a file grows past 2 GiB."""
    EMPTY_DATA_VECTOR = enum.auto()
    CONSTANT_IN_BUFFER_ZERO = enum.auto()
    ACTIVATION_IN_BUFFER_ZERO = enum.auto()
    """An activation that points at buffer 0 while that holds data."""
    VARIABLE_WITH_DATA = enum.auto()
    INVALID_MEMORY_PLAN = enum.auto()
    SIGNATURE_OF_INNER_TENSOR = enum.auto()
    UNREGISTERED_VERSION = enum.auto()
    STALE_TYPE_OPTION = enum.auto()
    STALE_BIAS_TYPE_OPTION = enum.auto()
    ZERO_POINT_COUNT = enum.auto()
    AXIS_BEYOND_RANK = enum.auto()
    ZERO_WEIGHT_SCALE = enum.auto()
    """On a dead channel, where it is right."""
    BIAS_ZERO_POINT = enum.auto()
    LARGE_WEIGHT_MULTIPLIER = enum.auto()
    """An output scale below `least_output_scale` in an operator with weights."""
    UINT8_ARITHMETIC = enum.auto()


Condition = Callable[[Operator], bool]
"""For a deviation at an operator: whether the runtime minds it at this one."""
