"""What the custom kernels that come with Micro ask for."""

from __future__ import annotations

import math

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.custom_options import custom_integer
from tflite_types.targets.micro_memory.kernels import (
    INT,
    POINTER,
    Request,
    operand,
    rule,
    tensor_bytes,
)

_RING_HEADER = 40
_FFT_HEADER = 288
_DECODER = 80


def keeps_state_in_output(op: Operator) -> bool:
    """Whether it reads what it wrote in the run before, from a tensor that is no variable."""
    return op.name == "CIRCULAR_BUFFER" and not all(tensor.is_variable for tensor in op.outputs)


def _ring(capacity: int) -> int:
    """A circular buffer, which holds its int16 samples twice."""
    return _RING_HEADER + 4 * capacity


def _for_each_row(rows: int, size: int, tables: int) -> Request:
    """A buffer for each row, and tables of pointers to them."""
    return Request([*[POINTER * rows] * tables, rows * -(-size // 16) * 16])


@rule("TFLite_Detection_PostProcess")
def _detection(op: Operator) -> Request:
    boxes, scores = operand(op, 0).shape[1], math.prod(operand(op, 1).shape[1:3])
    most, classes = custom_integer(op, "max_detections"), custom_integer(op, "num_classes")
    per_box = [4, 1, 1, most, most, 1, most, max(classes, most), min(boxes, most)]
    return Request(scratch=[boxes, 4 * scores, *(4 * boxes * count for count in per_box)])


@rule("TFLM_DECODE")
def _decode(op: Operator) -> Request:
    return Request([POINTER * len(op.outputs), *[_DECODER] * len(op.outputs)])


@rule("SignalDelay")
def _delay(op: Operator) -> Request:
    *rows, width = operand(op, 0).shape
    return _for_each_row(
        math.prod(rows), _ring(width + custom_integer(op, "delay_length")), tables=2
    )


@rule("SignalFramer")
def _framer(op: Operator) -> Request:
    size, step = custom_integer(op, "frame_size"), custom_integer(op, "frame_step")
    rows = math.prod(operand(op, 0).shape[:-1])
    return _for_each_row(rows, _ring(-(-size // step) * step), tables=2)


@rule("SignalOverlapAdd")
def _overlap_add(op: Operator) -> Request:
    source = operand(op, 0)
    frame = tensor_bytes(source) // math.prod(source.shape[:-1])
    return _for_each_row(math.prod(source.shape[:-2]), frame, tables=1)


@rule("SignalStacker")
def _stacker(op: Operator) -> Request:
    frames = (
        custom_integer(op, "stacker_left_context") + custom_integer(op, "stacker_right_context") + 1
    )
    return Request([_ring(frames * custom_integer(op, "num_channels"))])


@rule("SignalRfft", "SignalIrfft")
def _fft(op: Operator) -> Request:
    """Its tables have five numbers for every two samples."""
    width = 2 if operand(op, 0).type == TensorType.INT16 else 4
    samples = width * custom_integer(op, "fft_length")
    return Request([_FFT_HEADER + samples * 5 // 2], [samples] if op.name == "SignalRfft" else [])


@rule("SignalFilterBank")
def _filter_bank(op: Operator) -> Request:
    return Request([8 * (custom_integer(op, "num_channels") + 1)])


@rule("SignalFilterBankSpectralSubtraction")
def _spectral_subtraction(op: Operator) -> Request:
    return Request([INT * custom_integer(op, "num_channels")])
