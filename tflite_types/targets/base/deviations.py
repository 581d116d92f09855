"""Departures from the format's rules that one runtime tolerates and another rejects."""

from __future__ import annotations

import enum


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
    """A scale of 0 on a channel whose weights are all 0."""
    BIAS_ZERO_POINT = enum.auto()
    UINT8_ARITHMETIC = enum.auto()
