"""MediaPipe's custom operators, which XNNPACK has and the built-in kernels lack."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.operator import Operator
from tflite_types.ops.custom_options import custom_options
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import MAX_POOL_ARGMAX, MAX_UNPOOL, padding_of
from tflite_types.targets.base.site import Site


def left_by_xnnpack(op: Operator, site: Site) -> str | None:
    """Why XNNPACK does not take one, if it does not."""
    given = custom_options(op)
    if any(tensor.type != TensorType.FLOAT32 for tensor in (*op.operands()[:1], *op.outputs[:1])):
        return "XNNPACK has only a float32 kernel for it"
    if any(len(tensor.shape) != 4 for tensor in (*op.operands()[:2], *op.outputs)):
        return "a stored shape has fewer axes than the 4 that XNNPACK needs"
    if padding_of(op) is None:
        return "its options are not MediaPipe's"
    if op_def(op) not in (MAX_POOL_ARGMAX, MAX_UNPOOL):
        fixed = all(t.constant or t in site.decoded for t in op.inputs[1:] if t)
        return None if fixed else "its weights are computed, and XNNPACK needs constants"
    if any(given[f"filter_{axis}"] != given[f"stride_{axis}"] for axis in ("height", "width")):
        return "its window and its stride differ"
    if op_def(op) is MAX_UNPOOL and padding_of(op) != Padding.VALID:
        return "it has SAME padding"
    return None
