"""The real values that an image input takes for black and white.

Applications feed a uint8 input the pixels as they are, so its scale is not ours to choose.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflite_types.dtypes.quantization import for_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.format._generated import metadata as md
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors, properties
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.retyping.representation import Rep

if TYPE_CHECKING:
    from tflite_types.samples.images import Scaling


def described_pixels(context: Context) -> dict[Tensor, Scaling]:
    """What the metadata says of the image inputs. A pass may have retyped them since."""
    tables = described_tensors(context.model)
    pairs = zip(context.described.inputs, context.model.inputs, strict=False)
    return {now: scaling for was, now in pairs if (scaling := pixels_of(was, tables.get(now)))}


def pixels_of(tensor: Tensor, table: md.TensorMetadata | None) -> Scaling | None:
    if not tensor.is_real or properties(table, md.ImageProperties) is None:
        return None
    from tflite_types.samples.images import stated_scaling  # Most models have no metadata.

    return stated_scaling(tensor, table)


def in_bytes(scaling: Scaling) -> Rep:
    """The uint8 that holds all pixels. It takes them as they are, if any does."""
    return Rep(TensorType.UINT8, for_range(TensorType.UINT8, *scaling.span))


def takes_pixels(rep: Rep, scaling: Scaling) -> bool:
    """Whether its lowest integer stands for black, and its highest for white."""
    return rep.quantization is not None and scaling.agrees_with(*rep.range)


def suits_bytes(scaling: Scaling) -> bool:
    """Whether one scale turns pixels into these values. None does if the colours differ."""
    return takes_pixels(in_bytes(scaling), scaling)


def state_pixels(table: md.TensorMetadata, tensor: Tensor, scaling: Scaling) -> None:
    """Write the normalization that gives these values, and the range that the tensor then holds."""
    deviation = 255 / (scaling.white - scaling.black)
    mean = 0.0 - scaling.black * deviation
    unit = md.ProcessUnit(md.NormalizationOptions(tuple(mean.tolist()), tuple(deviation.tolist())))
    others = [u for u in table.process_units if not isinstance(u.options, md.NormalizationOptions)]
    table.process_units = [unit, *others]
    low, high = row(tensor.type).limits if row(tensor.type).is_integer else scaling.span
    table.stats = md.Stats(max=(float(high),), min=(float(low),))
