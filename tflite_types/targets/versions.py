"""The version that an operator needs, and the release of LiteRT that a model needs."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from tflite_types.advice import FIX
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.declared.versions import converter_version, is_sixteen_by_eight
from tflite_types.ops.definition import op_def
from tflite_types.ops.forms import Form
from tflite_types.targets.base.history import first_release, release_named
from tflite_types.targets.base.verdicts import Fault
from tflite_types.targets.limits.litert_releases import FORM_LIMITS, needs_release
from tflite_types.targets.litert import LiteRT

_TYPE_RELEASES = {
    TensorType.INT4: "2.11.0",
    TensorType.BFLOAT16: "2.17.0",
    TensorType.INT2: "litert-2.1.0",
    TensorType.UINT4: "litert-2.1.6",
}
"""The first release in which any operator takes the type."""


def min_runtime(model: Model, repeats: Container[Operator] = ()) -> str | None:
    """The first TensorFlow release that has a model's operator versions, types and forms.

    It skips `repeats`, the operators that are known to be like an earlier one.
    """
    operators = [op for op in model.operators() if op not in repeats]
    releases = set(filter(None, map(first_release, {op.code for op in operators})))
    faults = [fault for _, fault in late_features(model, operators)]
    faults += [fault for op in operators for fault in FORM_LIMITS.faults(op, Form.of(op))]
    releases.update(fault.fixed_in for fault in faults if fault.fixed_in)
    return max(releases).tensorflow_number if releases else None


def late_features(
    model: Model, operators: Iterable[Operator]
) -> Iterator[tuple[Tensor | Operator, Fault]]:
    """What needs a later release, whatever the operators' versions and forms say."""
    for tensor in model.tensors():
        if tensor.type in _TYPE_RELEASES:
            yield tensor, _needs(_TYPE_RELEASES[tensor.type], f"the type {label(tensor.type)}")
        if tensor.blocks:  # 2.18's schema lacks it.
            yield tensor, _needs("2.19.0", "blockwise quantization")
    # The converter's 16x8 path leaves the versions of int8 on these.
    for op in filter(is_sixteen_by_eight, operators):
        yield op, _needs("2.3.0", "16x8 arithmetic")
    for place in model.storage_faults.by_offset if model.storage_faults else ():
        yield place, _needs("2.14.0", "data stored by offset")._replace(remedy=FIX)


def _needs(release: str, feature: str) -> Fault:
    return needs_release(release_named(release), "it", feature)


def needed_version(op: Operator) -> int:
    """The version that an operator's form needs, within what LiteRT registers."""
    version, kernel = converter_version(op), LiteRT.kernels.get(op_def(op))
    return min(version, kernel.versions[1]) if kernel and kernel.versions else version
