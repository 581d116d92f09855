"""The methods of TFLite Micro's MicroMutableOpResolver, by the operator that each registers."""

from __future__ import annotations

from tflite_types.graph.operator import OpCode
from tflite_types.ops.definition import defined
from tflite_types.targets.tflm import Micro

_IRREGULAR = {
    "BATCH_MATMUL": "AddBatchMatMul",
    "CUMSUM": "AddCumSum",
    "PADV2": "AddPadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "AddUnidirectionalSequenceLSTM",
}
_IRREGULAR_CUSTOM = {
    "CIRCULAR_BUFFER": "AddCircularBuffer",
    "TFLM_DECODE": "AddDecode",
    "TFLite_Detection_PostProcess": "AddDetectionPostprocess",
    # Only builds for Arm's NPU have this kernel, so the probed table lacks it.
    "ethos-u": "AddEthosU",
}


def resolver_method(code: OpCode) -> str | None:
    """None if TFLite Micro has no kernel for the operator."""
    if not code.is_custom:
        regular = "Add" + code.kind.title().replace("_", "")
        return _IRREGULAR.get(code.kind, regular) if Micro.kernels.get(defined(code.kind)) else None
    if code.name in _IRREGULAR_CUSTOM:
        return _IRREGULAR_CUSTOM[code.name]
    return "Add" + code.name.removeprefix("Signal") if code.name in Micro.kernels.custom else None
