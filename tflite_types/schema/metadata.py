"""The tables of TFLITE_METADATA, which tells applications how to feed a model."""

from tflite_types.format._generated import metadata as _tables
from tflite_types.format._generated.metadata import *  # noqa: F403 - its __all__ is the schema.
from tflite_types.schema._files import read_metadata as read
from tflite_types.schema._files import write_metadata as write

__all__ = ["read", "write"]
__all__ += _tables.__all__
