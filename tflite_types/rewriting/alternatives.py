"""What to try in the place of a pass whose result is ruined or slow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tflite_types.advice import DATA, Step
from tflite_types.dtypes.ir import TypeSpec, element_type
from tflite_types.dtypes.table import TensorType
from tflite_types.rewriting.passes.activations import Activations
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.by_name import pass_for
from tflite_types.rewriting.passes.cast import Cast
from tflite_types.rewriting.passes.weights import Weights
from tflite_types.rewriting.weight_request import INTEGER_WEIGHTS, NARROW_WEIGHTS

_T = TensorType
_INT8, _FLOAT16 = Step("Weights", "int8"), Step("Weights", "float16")


def is_coarse(step: Pass) -> bool:
    """Whether it asks for a form that ruins many models: under 8 bits, or one scale for a layer."""
    if isinstance(step, Cast):
        return step._types() == (_T.INT8, _T.UINT8)
    if isinstance(step, Weights | Activations):
        return step.per_tensor or not _weight_types(step).isdisjoint(NARROW_WEIGHTS)
    return False


def changes_arithmetic(step: Pass) -> bool:
    """Whether it may lose something that no look at the weights would show."""
    return isinstance(step, Activations | Cast)


def can_widen(step: Pass) -> bool:
    """Whether it can keep some layers wider, if it has to."""
    return isinstance(step, Weights) or (isinstance(step, Activations) and _has_samples(step))


def safer(step: Pass) -> Iterator[Step]:
    """Passes that lose less, the nearest first."""
    if isinstance(step, Cast):
        yield from [Step("IO", "uint8")] * is_coarse(step)
        yield from [_FLOAT16] * (step._types()[0] == _T.FLOAT32)
    elif isinstance(step, Activations) and _has_samples(step):
        yield from [_calibrated(str(step.type))] * is_coarse(step)
        yield from [_calibrated("int16")] * (_type(step.type) == _T.INT8)
        yield from (_INT8, _FLOAT16)
    elif isinstance(step, Weights) and (types := _weight_types(step)) - {_T.FLOAT16, _T.FLOAT32}:
        yield from [_INT8] * is_coarse(step)
        if not (types.isdisjoint(INTEGER_WEIGHTS) or step.weight_only):
            yield Step("Weights", "int8", weight_only=True)
        yield _FLOAT16


def faster(step: Pass, on_host: Sequence[str]) -> Iterator[Step]:
    """Passes that may run faster, the nearest first. The delegate declines the `on_host` names."""
    if isinstance(step, Cast):
        yield from [_FLOAT16] * (step._types()[0] == _T.FLOAT32)
    elif isinstance(step, Activations) and _has_samples(step):
        if _type(step.type) == _T.INT16 or is_coarse(step):
            yield _calibrated("int8")
        elif on_host:
            yield _calibrated("int8", skip="|".join(on_host))
        yield from (_INT8, _FLOAT16)
    elif isinstance(step, Weights) and (types := _weight_types(step)) - {_T.FLOAT16, _T.FLOAT32}:
        yield from [_INT8] * bool(is_coarse(step) or step.block_size or step.weight_only)
        if not (types.isdisjoint(INTEGER_WEIGHTS) or step.weight_only):
            yield Step("Weights", "int8", weight_only=True)
        yield _FLOAT16


def with_data(step: Step, data: Any) -> Pass:
    """The pass that a step names, with some data where it says DATA."""
    options = {name: data if value is DATA else value for name, value in step.options.items()}
    return pass_for(Step(step.name, *step.arguments, **options))


def _calibrated(type_: str, **options: object) -> Step:
    return Step("Activations", type_, calibration=DATA, **options)


def _has_samples(step: Activations) -> bool:
    return step.calibration is not None


def _type(spec: TypeSpec) -> TensorType:
    return element_type(spec).tensor_type


def _weight_types(step: Weights | Activations) -> set[TensorType]:
    main = step.type if isinstance(step, Weights) else step.weights
    return {_type(spec) for spec in (main, *(step.overrides or {}).values()) if spec is not None}
