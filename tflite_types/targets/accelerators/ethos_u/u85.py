"""What the Ethos-U85 needs, beyond what every NPU does."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType, row
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.arithmetic import DIV
from tflite_types.ops.families.indexing import GATHER, SCATTER_ND
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.spatial import (
    AVERAGE_POOL_2D,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
)
from tflite_types.targets.accelerators.ethos_u import constraints, repertoire
from tflite_types.targets.accelerators.ethos_u.reading import data_inputs, image, integers, shape
from tflite_types.targets.base.accelerator import Constraints
from tflite_types.targets.base.site import Site

U85 = Constraints(constraints.COMMON)

_RESIZES = (RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)
_ANY_ZERO_POINT = (AVERAGE_POOL_2D, DIV, UNIDIRECTIONAL_SEQUENCE_LSTM, *_RESIZES)


@U85.on(*repertoire.LAYERS)
def sums_of_48_bits(op: Operator, site: Site) -> str | None:
    """The weights of one output add up to at most 8,323,072, or 256 times that with int16 data.

    The bias has at most 48 bits.
    """
    wide = any(tensor.type == TensorType.INT16 for tensor in data_inputs(op))
    most = constraints.MOST_WEIGHT_SUM * (256 if wide else 1)
    return constraints.weight_sum_obstacle(op, most) or constraints.bias_obstacle(op, 48)


@U85.on(*(definition for definition in repertoire.U85 if definition not in _ANY_ZERO_POINT))
def centred_wide_data(op: Operator, site: Site) -> str | None:
    """Inputs of over 8 bits have no zero point, and such outputs one from -128 to 127."""
    for tensors, allowed in ((data_inputs(op), range(1)), (op.outputs, range(-128, 128))):
        for tensor in tensors:
            wide = (row(tensor.type).bits or 0) > 8
            if wide and tensor.quantization and tensor.quantization.first[1] not in allowed:
                return "its data of over 8 bits needs a zero point of 0"
    return None


@U85.on(*_RESIZES)
def resizable(op: Operator, site: Site) -> str | None:
    """Sides grow at most 1,024 times, or 2,048 without half-pixel centres; bilinear, by 2**n."""
    bilinear, ends = op_def(op) is RESIZE_BILINEAR, bool(op.option("align_corners"))
    halves = op.option("half_pixel_centers") or not (bilinear or ends)
    if ends and halves:
        return "it has both align_corners and half_pixel_centers"
    before, after = (image(tensor, site)[1:3] for tensor in (op.input(0), op.outputs[0]))
    for old, new in zip(before, after, strict=True):
        factor, rest = divmod(new - 1, old - 1) if ends and old > 1 else divmod(new, max(old, 1))
        if factor > (most := 1024 if halves else 2048):
            return f"it enlarges over {most:,} times"
        if not (factor or rest):
            return "with align_corners it cannot shrink a side to 1"
        if bilinear and before != (1, 1) and (rest or factor.bit_count() != 1):
            return "it has to enlarge each side by a power of two"
    return None


@U85.on(GATHER)
def gathers_rows(op: Operator, site: Site) -> str | None:
    """Along the first axis after those of the batch."""
    axis = op.option("axis", 0)
    if axis + len(shape(op.input(0), site)) * (axis < 0) != op.option("batch_dims", 0):
        return "it has to gather along the first axis after those of the batch"
    return None


@U85.on(SCATTER_ND)
def scatters_distinct_rows(op: Operator, site: Site) -> str | None:
    """The shape and the indices are constants, and those name distinct rows."""
    rows = integers(op.input(0))
    if not (rows and integers(op.input(2))):
        return "its indices and its shape have to be constants"
    if shape(op.input(0), site)[-1] != 1 or len(set(rows)) < len(rows):
        return "its indices have to name whole rows, each at most once"
    return None
