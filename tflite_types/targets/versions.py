"""The version that an operator needs, and the release of LiteRT that a model needs."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from tflite_types.advice import FIX
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.model import Model
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.declared.versions import converter_version, is_sixteen_by_eight
from tflite_types.ops.definition import op_def
from tflite_types.ops.forms import Form
from tflite_types.targets.base.history import Release, first_release, release_named
from tflite_types.targets.base.verdicts import Fault
from tflite_types.targets.limits.common_releases import needs_release
from tflite_types.targets.limits.litert_releases import FORM_LIMITS, late_parameters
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
    release = first_running(model, past_faults(model, operators))
    return release.tensorflow_number if release else None


def first_running(model: Model, faults: Iterable[Fault]) -> Release | None:
    """The first release that loads a model, and has none of these faults."""
    releases = [first_loading(listed_codes(model)), *(fault.fixed_in for fault in faults)]
    return max(filter(None, releases), default=None)


def first_loading(codes: Iterable[OpCode]) -> Release | None:
    """The first release that has all these codes. Older ones refuse a file that lists them."""
    return max(filter(None, map(first_release, codes)), default=None)


def listed_codes(model: Model) -> list[OpCode]:
    """The operator codes that the model's file lists, used or not, in their order."""
    return list(dict.fromkeys([*model.codes, *(op.code for op in model.operators())]))


def past_faults(model: Model, operators: list[Operator]) -> set[Fault]:
    """What the releases before some release lack or get wrong, whatever the versions say."""
    found = {fault for _, fault in late_features(model, operators)}
    for op in operators:
        form = Form.of(op)
        found.update(FORM_LIMITS.faults(op, form), late_parameters(op, form))
    return found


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
