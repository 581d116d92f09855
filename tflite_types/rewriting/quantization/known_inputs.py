"""The inputs whose range is known, and so is not for the samples to decide."""

from __future__ import annotations

from typing import Any

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.tensor import Tensor
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata.pixels import (
    described_pixels,
    in_bytes,
    suits_bytes,
    takes_pixels,
)
from tflite_types.rewriting.retyping.representation import Rep
from tflite_types.samples.samples import given_scaling

BYTES = (TensorType.INT8, TensorType.UINT8)


def known_inputs(context: Context, data: Any, type_: TensorType | None) -> dict[Tensor, Rep]:
    """Each in 8 bits: from the metadata, or else as it is now, or else from `Images`.

    `type_` is what the inputs are about to become.
    """
    inputs = [t for graph in context.model.entry_subgraphs() for t in graph.inputs if t.is_real]
    known = {t: Rep.of(t) for t in inputs if t.type in BYTES and t.quantization}
    for tensor, scaling in described_pixels(context).items():
        if not takes_pixels(Rep.of(tensor), scaling) or tensor not in known:
            known[tensor] = in_bytes(scaling)
    others = [tensor for tensor in inputs if tensor not in known]
    if others and (given := given_scaling(data)):
        known |= dict.fromkeys(others, in_bytes(given))
        if type_ == TensorType.UINT8 and not suits_bytes(given):
            context.journal.warn(
                f"No one scale turns pixels into {given}, so the uint8 input does not take them "
                "as they are. Normalize them, and then apply its scale and zero point."
            )
    return known
