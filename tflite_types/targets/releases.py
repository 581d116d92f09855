"""Which release of the runtime a model needs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType, label
from tflite_types.errors import UsageError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.versions import converter_version, first_release
from tflite_types.targets.litert import LiteRT

Release = tuple[int, ...]

_TYPE_RELEASES = {
    TensorType.INT4: "2.11.0",
    TensorType.BFLOAT16: "2.17.0",
    TensorType.INT2: "2.21.0",
    TensorType.UINT4: "2.21.0",
}
"""The first release in which any operator's version rule takes the type."""

_SIXTEEN_BY_EIGHT = {d.name for d in (CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV)}


def needed_version(op: Operator) -> int:
    """The version that the converter would give this operator, within what LiteRT registers."""
    version, kernel = converter_version(op), LiteRT.kernels.get(op_def(op))
    return min(version, kernel.versions[1]) if kernel and kernel.versions else version


def parse_release(text: str) -> Release:
    if not isinstance(text, str) or not re.fullmatch(r"v?\d{1,4}(\.\d{1,4}){1,2}", text):
        raise UsageError(f"{text!r} is not a runtime version such as '2.14'")
    return (*map(int, text.lstrip("v").split(".")), 0)[:3]


def min_runtime(model: Model) -> str | None:
    """The first release that has a model's operators at their stored versions, and its types."""
    releases = set(filter(None, map(first_release, {op.code for op in model.operators()})))
    releases.update(feature.release for feature in late_features(model))
    return max(releases, key=parse_release, default=None)


class LateFeature(NamedTuple):
    """Something that needs a release whatever the operator versions say."""

    place: Tensor | Operator
    release: str
    name: str


def late_features(model: Model) -> Iterator[LateFeature]:
    for tensor in model.tensors():
        if tensor.type in _TYPE_RELEASES:
            yield LateFeature(tensor, _TYPE_RELEASES[tensor.type], f"the type {label(tensor.type)}")
        if tensor.blocks:
            yield LateFeature(tensor, "2.19.0", "blockwise quantization")  # 2.18's schema lacks it.
    for op in model.operators():
        # The converter's 16x8 path leaves the versions of int8 on these.
        if (
            op.code.kind in _SIXTEEN_BY_EIGHT
            and op.outputs
            and op.outputs[0].type == TensorType.INT16
        ):
            yield LateFeature(op, "2.3.0", "16x8 arithmetic")
