"""The tables of a .tflite file, one class each, with the schema's fields in snake_case.

This is the file as it is stored: tensors and buffers are found by index, and nothing keeps those
indices true. `tflite_types.load` is the safer way to the usual jobs.
"""

from tflite_types.format._generated import tflite as _tables
from tflite_types.format._generated.tflite import *  # noqa: F403 - its __all__ is the schema.
from tflite_types.format.table import Table
from tflite_types.schema import metadata
from tflite_types.schema._files import OperatorCode as OperatorCode
from tflite_types.schema._files import read, write

__all__ = ["Table", "metadata", "read", "write"]
__all__ += _tables.__all__
