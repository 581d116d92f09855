"""What Vela aborts on."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import CALIBRATE, Remedy
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.families import activation as act
from tflite_types.ops.families import arithmetic as arith
from tflite_types.ops.families import comparison, reduction
from tflite_types.ops.families import movement as move
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.indexing import GATHER
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    MAX_POOL_2D,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
)
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.ethos_u.reading import image, integers, shape
from tflite_types.targets.accelerators.ethos_u.repertoire import TypeTable
from tflite_types.targets.accelerators.ethos_u.schedule import converted_flags
from tflite_types.targets.base.reading import depth_multiplier_of_shapes
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

_T = TensorType

ABORTS = Limits()
"""Whether or not the NPU would take the operator."""
WHEN_TAKEN = Limits()
"""Vela gives these operators to the NPU, and then finds no way to compute them there."""

_PACKED = (_T.INT4, _T.UINT4, _T.INT2)

_INPUT_TYPES: dict[OpDef, tuple[TensorType, ...]] = {
    act.HARD_SWISH: (_T.INT8, _T.UINT8),
    reduction.ARG_MAX: (_T.INT8, _T.UINT8),
    UNIDIRECTIONAL_SEQUENCE_LSTM: (_T.INT8, _T.INT16),
}
_KEEPING_TYPE = (
    *(AVERAGE_POOL_2D, MAX_POOL_2D, GATHER, UNIDIRECTIONAL_SEQUENCE_LSTM, act.SOFTMAX),
    *(act.HARD_SWISH, act.GELU, act.ELU, act.LEAKY_RELU),
    *(arith.ABS, arith.EXP, arith.RSQRT, arith.MAXIMUM, arith.MINIMUM),
)


def abort(what: str, remedy: Remedy | None = None) -> Fault:
    return Fault("compiler", f"Vela aborts on {what}", Outcome.FAILS, remedy, what)


def by_types(form: Form) -> str | None:
    """What about a form makes it abort."""
    if packed := [t.type for t in form.inputs if t and t.type in _PACKED]:
        return f"any {label(packed[0])} constant"
    definition, source = form.definition, form.inputs[0] if form.inputs else None
    if not (source and form.outputs):
        return None
    before, after = source.type, form.outputs[0].type
    if before not in (allowed := _INPUT_TYPES.get(definition, (before,))):
        return (
            f"{definition} of {label(before)}, which has to be {' or '.join(map(label, allowed))}"
        )
    if definition is act.PRELU and len({t.type for t in form.inputs if t and t.quantized}) > 1:
        return "PRELU whose slopes differ in type from its data"
    widens = definition is act.SOFTMAX and (before, after) == (_T.INT8, _T.INT16)
    if definition in _KEEPING_TYPE and before != after and not widens:
        return f"{definition} from {label(before)} to {label(after)}"
    return None


@ABORTS.on(*dict.fromkeys((*_INPUT_TYPES, *_KEEPING_TYPE)))
def compilable_types(op: Operator, site: Site) -> Iterator[Fault]:
    """HARD_SWISH and ARG_MAX have 8-bit inputs, an LSTM int8 or int16, and types do not change."""
    if what := by_types(Form.of(op)):
        float_cell = op_def(op).recurrent and not op.outputs[0].quantized
        yield abort(what, CALIBRATE if float_cell else None)


@ABORTS.on(UNIDIRECTIONAL_SEQUENCE_LSTM)
def whole_lstm(op: Operator, site: Site) -> Iterator[Fault]:
    """An LSTM lists 24 inputs and 5 intermediates."""
    if op.outputs[0].quantized and (len(op.inputs), len(op.intermediates)) != (24, 5):
        yield abort("an LSTM that does not list 24 inputs and 5 intermediates")


_SETTINGS = {
    move.SPLIT: 0,
    move.SPLIT_V: 1,
    move.PAD: 1,
    **dict.fromkeys((reduction.ARG_MAX, reduction.MEAN, reduction.SUM, reduction.REDUCE_PROD), 1),
    **dict.fromkeys((reduction.REDUCE_MAX, reduction.REDUCE_MIN), 1),
    **dict.fromkeys((reduction.REDUCE_ALL, reduction.REDUCE_ANY), 1),
}
"""The position of an input that it reads without looking whether it is a constant."""


@ABORTS.on(*_SETTINGS)
def constant_axes(op: Operator, site: Site) -> Iterator[Fault]:
    """Axes, the sizes of a split and the amounts of padding are constants."""
    setting = op.input(_SETTINGS[op_def(op)])
    unchecked = op_def(op) is move.PAD and _is_dynamic(op.outputs[0].shape_signature)
    if setting and not (setting.constant and setting.size) and not unchecked:
        yield abort(f"{op.name} whose axes or sizes are computed or empty")


def _is_dynamic(signature: tuple[int, ...]) -> bool:
    return -1 in (signature[1:] or signature)


@ABORTS.on(move.SPLIT)
def split_axis(op: Operator, site: Site) -> Iterator[Fault]:
    """The first axis is not named by a negative number."""
    if integers(op.input(0)) == [-len(op.operands()[1].shape)]:
        yield abort("a SPLIT that names its first axis by a negative number")


@ABORTS.on(DEPTHWISE_CONV_2D)
def true_multiplier(op: Operator, site: Site) -> Iterator[Fault]:
    """The option depth_multiplier agrees with the shapes."""
    if depth_multiplier_of_shapes(op, site) not in (None, op.option("depth_multiplier")):
        yield abort("a depth_multiplier that contradicts the shapes")


@ABORTS.on(move.RESHAPE, move.SQUEEZE, move.EXPAND_DIMS)
def only_reshapes(op: Operator, site: Site) -> Iterator[Fault]:
    """The scale stays, and so does the number of elements in the stored shapes."""
    ends = op.operands()[0], op.outputs[0]
    if len({t.quantization.first[0] for t in ends if t.quantization}) > 1:
        yield abort(f"{op.name} that changes the scale")
    dynamic = any(_is_dynamic(tensor.shape_signature) for tensor in ends)
    if not dynamic and len({tensor.size for tensor in ends}) > 1:
        yield abort(f"{op.name} whose stored shapes differ in size")


@WHEN_TAKEN.on(act.PRELU)
def slopes_like_data(op: Operator, site: Site) -> Iterator[Fault]:
    """The slopes have the type of the data, unless they are all equal."""
    if (what := by_types(Form.of(op))) and len(set(integers(op.input(1)))) != 1:
        yield abort(what)


@WHEN_TAKEN.on(reduction.MEAN)
def mean_of_channels(op: Operator, site: Site) -> Iterator[Fault]:
    """With five or more axes, the last is reduced only if one of the last three has size 1."""
    sizes = shape(op.input(0), site)
    if {-1, len(sizes) - 1} & set(integers(op.input(1))) and 1 not in image(op.input(0), site)[1:]:
        yield abort("MEAN along the last of five or more axes")


@WHEN_TAKEN.on(arith.SQUARED_DIFFERENCE)
def scaled_differences(op: Operator, site: Site) -> Iterator[Fault]:
    """The data is quantized."""
    if not op.outputs[0].quantization:
        yield abort("SQUARED_DIFFERENCE of plain integers")


@WHEN_TAKEN.on(TRANSPOSE_CONV)
def constant_weights(op: Operator, site: Site) -> Iterator[Fault]:
    """The weights are a constant."""
    if not op.operands()[1].constant:
        yield abort(f"quantized {op.name} whose weights are computed")


WHEN_TAKEN_BY_U55 = Limits(WHEN_TAKEN)
WHEN_TAKEN_BY_U55.on(CONV_2D, DEPTHWISE_CONV_2D)(constant_weights)


@WHEN_TAKEN_BY_U55.on(RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)
def one_image(op: Operator, site: Site) -> Iterator[Fault]:
    """The batch is 1."""
    before, after = image(op.input(0), site), image(op.outputs[0], site)
    if before[0] > 1 and before[1:3] not in ((1, 1), after[1:3]):
        yield abort(f"{op.name} of a batch of several images")


def on_constants(op: Operator) -> Iterator[Fault]:
    for tensor in filter(None, op.inputs):
        if tensor.constant and tensor.size and tensor.type in (*_PACKED, _T.STRING):
            yield abort(f"any {label(tensor.type)} constant")
        elif not tensor.size and tensor.constant:
            yield abort("a constant without elements")


def on_flags(op: Operator, site: Site, table: TypeTable) -> Iterator[Fault]:
    """It has the NPU convert bool inputs and outputs, which takes a comparison."""
    flags = {tensor for tensor in op.operands() if tensor.type == _T.BOOL}
    if flags and comparison.NOT_EQUAL not in table and flags & set(converted_flags(site.graph)):
        yield abort("a model with a bool input or output; only for the Ethos-U85 can it have one")
