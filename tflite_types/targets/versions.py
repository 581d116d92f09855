"""The version to give an operator."""

from __future__ import annotations

from tflite_types.graph.operator import Operator
from tflite_types.ops.declared.versions import converter_version
from tflite_types.ops.definition import op_def
from tflite_types.targets.litert import LiteRT


def needed_version(op: Operator) -> int:
    """The version that an operator's form needs, within what LiteRT registers."""
    version, kernel = converter_version(op), LiteRT.kernels.get(op_def(op))
    return min(version, kernel.versions[1]) if kernel and kernel.versions else version
