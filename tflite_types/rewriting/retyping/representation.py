"""Representations: how a tensor holds its values, and how to get from one to another."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.affine import Affine
from tflite_types.dtypes.casts import lazy_cast
from tflite_types.dtypes.quantization import Quantization, for_range, real_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.graph.constant import Computed
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import UNBOUNDED, OpDef, Range
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import QUI8, OperandType, Spread, plain, quantized
from tflite_types.targets.target import Target

_T = TensorType


class Rep(NamedTuple):
    """An element type, with parameters if it is quantized."""

    type: TensorType
    quantization: Quantization | None = None

    @classmethod
    def of(cls, tensor: Tensor) -> Rep:
        return cls(tensor.type, tensor.quantization if tensor.quantized else None)

    @property
    def operand_type(self) -> OperandType:
        if self.quantization is None:
            return plain(self.type)
        return quantized(self.type, Spread.AXIS if self.quantization.per_axis else Spread.NONE)

    @property
    def range(self) -> Range:
        return real_range(self.type, self.quantization) if self.quantization else UNBOUNDED

    def as_type(self, type_: TensorType) -> Rep:
        """The same real range in another type: exactly so between int8 and uint8."""
        if self.quantization is None or not row(type_).is_integer:
            return Rep(type_)
        if row(type_).bits != row(self.type).bits:
            return Rep(type_, for_range(type_, *self.range))
        shift = row(type_).limits[0] - row(self.type).limits[0]
        return Rep(
            type_, self.quantization._replace(zero_point=self.quantization.zero_points() + shift)
        )

    def __str__(self) -> str:
        return self.operand_type.words


FLOAT = Rep(_T.FLOAT32)


def represent(graph: Subgraph, tensor: Tensor, rep: Rep, values: Values | None = None) -> None:
    """Give a tensor another representation, and as a constant the elements that go with it."""
    data = None if values is None else Computed(values, rep.type)
    graph.update(tensor, type=rep.type, quantization=rep.quantization, data=data)
    graph.update(tensor, blocks=None, sparsity=None)


def converter(source: Rep, result: Rep) -> OpDef | None:
    """The one operator that converts between two representations, if there is one."""
    if result.quantization:
        return QUANTIZE if source.quantization or row(source.type).kind == "float" else None
    if source.quantization:
        return DEQUANTIZE if result == FLOAT else None
    return CAST


def converts(source: Rep, result: Rep, target: Target) -> bool:
    definition = converter(source, result)
    return definition is not None and target.runs(
        Form(definition, (source.operand_type,), (result.operand_type,))
    )


def route(source: Rep, result: Rep, target: Target) -> list[Rep] | None:
    """The shortest chain of conversions that the target runs, as the representations after each."""
    # Some runtimes convert uint8 only to and from int8.
    first, last = (r.as_type(_T.INT8) if r.operand_type is QUI8 else r for r in (source, result))
    real = any(rep.quantization or row(rep.type).kind == "float" for rep in (source, result))
    for via in ([], [first], [last], [first, last], [FLOAT], [first, FLOAT], [FLOAT, last]):
        chain = [source, *via, result]
        if (real or not via) and all(converts(*hop, target) for hop in pairwise(chain)):
            return chain[1:]
    return None


def converted_values(constant: Tensor, rep: Rep) -> Values:
    """A constant's elements in another representation."""
    if not constant.quantized:
        values = constant.values()
    else:
        wide = rep.quantization and (row(rep.type).bits or 0) > 16
        values = constant.affine().dequantize(constant.values(), np.float64 if wide else np.float32)
    if rep.quantization is None:
        return lazy_cast(values, rep.type)
    if not constant.quantized and constant.type != _T.FLOAT64:
        values = constant.real_values()
    return Affine.of(rep.quantization, constant.shape).quantize(values, rep.type)
