"""The constants that XNNPACK decodes once, as it starts, and then treats as constants."""

from __future__ import annotations

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.families.conversion import DENSIFY, DEQUANTIZE
from tflite_types.ops.patterns.decoding import Route
from tflite_types.targets.base.site import Site

_T = TensorType
_STORED_TYPES: dict[Route, tuple[TensorType, ...]] = {
    (DEQUANTIZE,): (_T.FLOAT16, _T.INT8),
    (DENSIFY,): (_T.FLOAT32, _T.FLOAT16, _T.INT8),
    (DENSIFY, DEQUANTIZE): (_T.FLOAT16, _T.INT8),
}


def unpacks(route: Route, stored: TensorType) -> bool:
    return stored in _STORED_TYPES.get(route, ())


def is_unpacked(tensor: Tensor, site: Site) -> bool:
    decoding = site.decoded.get(tensor)
    return decoding is not None and unpacks(decoding.route, decoding.stored.type)


def is_static(tensor: Tensor, site: Site) -> bool:
    return tensor.constant or is_unpacked(tensor, site)


def stays_float16(tensor: Tensor, site: Site) -> bool:
    """XNNPACK reads a weight or bias that is stored so without decoding it."""
    decoding = site.decoded.get(tensor)
    return (decoding.stored if decoding else tensor).type == _T.FLOAT16
