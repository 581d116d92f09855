"""Which release of LiteRT a model needs."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.declared.versions import is_sixteen_by_eight
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import type_of
from tflite_types.targets.base.history import Release, first_release, release_named
from tflite_types.targets.limits import litert_releases

_TYPE_RELEASES = {
    TensorType.INT4: "2.11.0",
    TensorType.BFLOAT16: "2.17.0",
    TensorType.INT2: "litert-2.1.0",
    TensorType.UINT4: "litert-2.1.6",
}
"""The first release in which any operator takes the type."""

_BY_OFFSET = "2.14.0"


def min_runtime(model: Model, repeats: Container[Operator] = ()) -> str | None:
    """The first TensorFlow release that has a model's operator versions, types and forms.

    `repeats` are operators that are known to be like others, and so need no look.
    """
    operators = [op for op in model.operators() if op not in repeats]
    releases = set(filter(None, map(first_release, {op.code for op in operators})))
    releases.update(feature.release for feature in late_features(model, operators))
    alike = {_likeness(op): op for op in operators}
    for op in alike.values():
        faults = litert_releases.FORM_LIMITS.faults(op, Form.of(op))
        releases.update(fault.fixed_in for fault in faults if fault.fixed_in)
    return max(releases).tensorflow_number if releases else None


def _likeness(op: Operator) -> Hashable:
    operands = [(type_of(tensor), tensor.shape) for tensor in op.operands()]
    return op.code, op.options, *operands


class LateFeature(NamedTuple):
    """Something that needs a release, whatever the operators' versions and forms say."""

    place: Tensor | Operator
    release: Release
    name: str
    repacks: bool = False
    """Saving the model does away with it."""


def late_features(model: Model, operators: Iterable[Operator]) -> Iterator[LateFeature]:
    for tensor in model.tensors():
        if tensor.type in _TYPE_RELEASES:
            release = release_named(_TYPE_RELEASES[tensor.type])
            yield LateFeature(tensor, release, f"the type {label(tensor.type)}")
        if tensor.blocks:  # 2.18's schema lacks it.
            yield LateFeature(tensor, release_named("2.19.0"), "blockwise quantization")
    # The converter's 16x8 path leaves the versions of int8 on these.
    for op in filter(is_sixteen_by_eight, operators):
        yield LateFeature(op, release_named("2.3.0"), "16x8 arithmetic")
    for place in model.storage_faults.by_offset if model.storage_faults else ():
        yield LateFeature(place, release_named(_BY_OFFSET), "data stored by offset", repacks=True)
