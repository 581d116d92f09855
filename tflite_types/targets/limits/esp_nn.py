"""What TFLite Micro's reference kernels get right, and the ESP-NN ones for the ESP32 do not.

The types that ESP-NN lacks are in the device's data file.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.families.activation import SOFTMAX
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import QI8
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.limits.cmsis_nn import has_groups

LIMITS = Limits()


def _fault(op: Operator, what: str, outcome: Outcome) -> Fault:
    message = f"{op.name}: ESP-NN, which ESP32 builds of TFLite Micro use, {what}"
    return Fault("esp-nn", message, outcome, variant=what)


def is_optimized(op: Operator, form: Form) -> bool:
    has_kernel = form.definition in (CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED)
    int8 = form.key.data == (QI8,) and all(t.type == TensorType.INT8 for t in form.key.weights)
    dilates = any(op.option(f"dilation_{axis}_factor", 1) > 1 for axis in "hw")
    return has_kernel and int8 and not dilates


@LIMITS.on(CONV_2D)
def no_groups(op: Operator, site: Site) -> Iterator[Fault]:
    """A convolution with int8 data and weights has no groups, unless it is dilated."""
    if has_groups(op) and is_optimized(op, Form.of(op)):
        yield _fault(op, "aborts on groups", Outcome.FAILS)


@LIMITS.on(SOFTMAX)
def classes_fit_scratch(op: Operator, site: Site) -> Iterator[Fault]:
    """In int8 the last axis is no longer than the second, by which the kernel sizes its buffer."""
    data = op.operands()[0]
    shape = site.shape(data) or ()
    if data.type == op.outputs[0].type == TensorType.INT8 and shape:
        if len(shape) == 1 or -(-shape[1] // 4) * 4 < shape[-1]:  # Buffers are aligned.
            yield _fault(op, "writes beyond its buffer with int8 of this shape", Outcome.WRONG)
