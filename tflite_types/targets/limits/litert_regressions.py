"""What a few releases of LiteRT get wrong, though those before and after them do not."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import DECODED_WEIGHTS, DIRECT_WEIGHTS, FLOAT_WEIGHTS, SIMPLIFY, Remedy
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import all_definitions, op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import QI8
from tflite_types.ops.patterns.flattening import flattens
from tflite_types.targets.base.history import release_named
from tflite_types.targets.base.reading import stored_shape
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome

LIMITS, FORM_LIMITS = Limits(), FormLimits()


def _regression(since: str, fixed_in: str, what: str, remedy: Remedy) -> Fault:
    message = f"from release {since} until {fixed_in}, {what}"
    fault = Fault("runtime-version", message, remedy=remedy, variant=what)
    return fault._replace(since=release_named(since), fixed_in=release_named(fixed_in))


def mixed_float16(op: Operator, half_weights: bool, half_bias: bool) -> Iterator[Fault]:
    """The fault of a layer whose weights and bias are, or are not, stored as float16."""
    convolves = op_def(op) in (CONV_2D, DEPTHWISE_CONV_2D)
    matters = convolves or (half_bias and op_def(op) is FULLY_CONNECTED)
    if matters and half_weights != half_bias and op.input(operands.BIAS):
        what = (
            "XNNPACK fails or miscomputes where only one of a layer's weights and bias is float16"
        )
        yield _regression("litert-1.1.2", "2.20.0", what, FLOAT_WEIGHTS)


@LIMITS.on(CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED)
def both_or_neither_float16(op: Operator, site: Site) -> Iterator[Fault]:
    """A bias is stored as float16 only if the weights are, and in a convolution, always then."""
    return mixed_float16(op, _is_half(op.input(1), site), _is_half(op.input(operands.BIAS), site))


def _is_half(tensor: Tensor | None, site: Site) -> bool:
    decoding = site.decoded.get(tensor) if tensor else None
    return decoding is not None and decoding.stored.type == TensorType.FLOAT16


@LIMITS.on(FULLY_CONNECTED)
def hybrid_on_whole_rows(op: Operator, site: Site) -> Iterator[Fault]:
    """With integer weights on float data, the input's last axis holds a whole row."""
    if operands.is_hybrid(op) and flattens(op, site.shape(op.operands()[0])):
        what = "XNNPACK miscomputes a dynamic-range dense layer that flattens its input"
        yield _regression("litert-1.1.2", "litert-1.4.0", what, DECODED_WEIGHTS)


def _has_one_int4_scale(op: Operator, form: Form) -> bool:
    int4 = [type_ for type_ in form.key.weights if type_.type == TensorType.INT4]
    one_scale = any(not type_.spread or stored_shape(op, 1)[:1] == (1,) for type_ in int4)
    return one_scale and QI8 in form.key.data


@LIMITS.on(FULLY_CONNECTED)
def several_int4_scales(op: Operator, site: Site) -> Iterator[Fault]:
    """With int8 data, int4 weights have more than one scale."""
    if _has_one_int4_scale(op, Form.of(op)):
        what = "XNNPACK fails on a dense layer with int8 data and int4 weights of one scale"
        yield _regression("litert-1.3.0", "litert-2.1.6", what, DIRECT_WEIGHTS)


@FORM_LIMITS.on(FULLY_CONNECTED)
def no_new_int4_of_one_scale(op: Operator, form: Form) -> Iterator[Fault]:
    """A rewrite gives int8 data no int4 weights of one scale, on which some releases fail."""
    if _has_one_int4_scale(op, form):
        yield Fault("runtime-version", "some releases fail on one int4 scale", Outcome.RISKY)


@LIMITS.on(*all_definitions())
def result_is_read(op: Operator, site: Site) -> Iterator[Fault]:
    """An operator without side effects leads to an output."""
    if op in site.once(_unread):
        what = "XNNPACK may abort on a result that nothing reads"
        yield _regression("litert-1.1.2", "litert-2.1.0", what, SIMPLIFY)


def _unread(site: Site) -> set[Operator]:
    return set(site.graph.unneeded(lambda op: op_def(op).pure))
