"""Making operators plain float32, which is what calibration starts from."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.ops.definition import CUSTOM_DEFINITIONS
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.selection import Selection
from tflite_types.rewriting.transforms.casting import FLOATS, cast_model
from tflite_types.rewriting.transforms.custom_operators import replace_custom
from tflite_types.rewriting.transforms.dequantizing import dequantize
from tflite_types.rewriting.transforms.weight_routes import fold_weight_routes


def make_plain_float(context: Context, selection: Selection, *, keep_io: bool) -> None:
    replace_custom(context, CUSTOM_DEFINITIONS.values(), selection)
    fold_weight_routes(context, selection)
    dequantize(context, selection, keep_io=keep_io)
    for other in FLOATS[1:]:
        if any(tensor.type == other for tensor in context.model.tensors()):
            cast_model(context, other, TensorType.FLOAT32, selection, keep_io=keep_io)
    fold_weight_routes(context, selection)  # Those that shared compressed weights.
