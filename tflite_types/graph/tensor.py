"""A tensor: its type, its quantization, and its data if it is constant."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from operator import attrgetter, index
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tflite_types.dtypes import casts, packing, sparse
from tflite_types.dtypes.affine import Affine, block_grid
from tflite_types.dtypes.ir import ElementType, ShapedType, block_type, stored_type
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.dtypes.values import Values
from tflite_types.errors import ModelError, UsageError
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import NO_ITEMS, Array, to_bytes
from tflite_types.graph.constant import Computed, Constant, InMemory

if TYPE_CHECKING:
    from tflite_types.graph.operator import Operator
    from tflite_types.graph.subgraph import Subgraph

# Old converters put parameters on shape tensors too; quantized ones this wide are only biases.
_WIDE = (TensorType.INT32, TensorType.INT64)


class Blocks(NamedTuple):
    """Quantization whose scales are another tensor. `table`'s own indices are not kept current."""

    scales: Tensor
    zero_points: Tensor | None
    table: fb.BlockwiseQuantization | fb.MultiAxisQuantization

    @property
    def parts(self) -> list[Tensor]:
        return [self.scales, self.zero_points] if self.zero_points else [self.scales]

    def extents(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The size of one block along each axis."""
        table = self.table
        if isinstance(table, fb.BlockwiseQuantization):
            return table.block_shape or (*[1] * (len(shape) - 1), table.block_size)
        extents = [1 if i in table.quantized_dimensions else n for i, n in enumerate(shape)]
        return (*extents[:-1], table.block_size) if table.block_size else tuple(extents)


@dataclass(slots=True, eq=False, repr=False)
class _Fields:
    name: str
    type: TensorType
    shape: tuple[int, ...]
    quantization: Quantization | None = None
    data: Constant | None = None
    shape_signature: tuple[int, ...] = NO_ITEMS
    has_rank: bool = True
    blocks: Blocks | None = None
    annotations: fb.QuantizationParameters | None = None
    """The rest of the stored quantization table: a recorded range, or custom details."""
    is_variable: bool = False
    sparsity: fb.SparsityParameters | None = None
    variant_tensors: Sequence[fb.VariantSubType] = NO_ITEMS
    external_buffer: int = 0
    slot: int = 0
    """The buffer index that it had in the file, which it keeps if it can."""
    _graph: Subgraph | None = field(default=None, init=False)
    """Only in a model that a user holds, since it makes a cycle that is slow to be freed."""


class Tensor(_Fields):
    """A value in a subgraph. Operators and signatures refer to it by identity."""

    __slots__ = ()

    if not TYPE_CHECKING:  # A type checker would let any attribute be set.

        def __init__(self, *values, **named):
            # Checking each field as it is set would triple the time that a large graph takes.
            object.__setattr__(self, "__class__", _Fields)
            self.__init__(*values, **named)
            self.__class__ = Tensor

        def __setattr__(self, name, value):
            object.__setattr__(self, name, self._checked(name, value))

    def _checked(self, name: str, value: Any) -> Any:
        """What a public attribute may be set to. A subgraph's own edits do not come here."""
        if name == "type" and value != getattr(self, name, value):
            raise UsageError(
                f"setting the type of {self!r} would not convert its data, nor tell its readers. "
                f"Use rewrite(model, Retype({self.name!r}, TYPE))."
            )
        if name == "name" and not isinstance(value, str):
            raise UsageError(f"a tensor's name is text, not {type(value).__name__}")
        if name == "quantization" and not isinstance(value, Quantization | None):
            raise UsageError(f"give a Quantization or None, not {type(value).__name__}")
        if name == "shape" and hasattr(self, "shape_signature"):
            return self._reshaped(tuple(map(index, value)))
        return value

    def _reshaped(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self._graph and self.constant and math.prod(shape) != self.size:
            raise UsageError(f"{self!r} has other than the {math.prod(shape)} elements of {shape}")
        if shape != self.shape:
            self.shape_signature = NO_ITEMS
        return shape

    @property
    def producer(self) -> Operator | None:
        """The operator that writes it. An input or a constant has none."""
        return next((op for op in self._operators() if self in op.outputs), None)

    @property
    def consumers(self) -> tuple[Operator, ...]:
        """The operators that read it, in the order in which they run."""
        return tuple([op for op in self._operators() if self in op.inputs])

    def _operators(self) -> Sequence[Operator]:
        """Users may have edited their operands, so the subgraph's own links are not asked."""
        return self._graph.operators if self._graph else ()

    def __repr__(self) -> str:
        kind = "constant " if self.constant else ""
        return f"<Tensor {self.name!r}: {kind}{label(self.type)} {list(self.shape)}>"

    @property
    def constant(self) -> bool:
        return self.data is not None

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def quantized(self) -> bool:
        """Whether it holds integers that stand for real values."""
        has_parameters = self.quantization is not None or self.blocks is not None
        return has_parameters and row(self.type).is_integer

    @property
    def is_real(self) -> bool:
        """Whether it holds real numbers, as opposed to indices, flags or text."""
        return row(self.type).kind == "float" or (self.quantized and self.type not in _WIDE)

    @property
    def ir_type(self) -> ShapedType:
        return self.shaped(self._block_type() or stored_type(self.type, self.quantization))

    def shaped(self, element: ElementType) -> ShapedType:
        # Older files never set has_rank; an empty shape is then a scalar only if there is data.
        ranked = self.shape or self.has_rank or self.constant
        return ShapedType(tuple(self.shape_signature or self.shape) if ranked else None, element)

    def _block_type(self) -> ElementType | None:
        """None if it has no blocks, or they make no sense."""
        if self.blocks is None:
            return None
        scales, zero_points, _ = self.blocks
        try:
            self.affine()
            sizes = self.blocks.extents(self.shape)
            counts = [-(-n // size) for n, size in zip(self.shape, sizes, strict=True)]
            found = Quantization.of(
                scales.values().all(), zero_points.values().all() if zero_points else 0
            )
        except ModelError:
            return None
        return block_type(self.type, found, dict(enumerate(sizes)), counts)

    def numpy(self) -> Array:
        """The stored values, as a new dense array. Strings are `bytes` objects."""
        return self._shaped(self.values().all().astype(row(self.type).dtype))

    def dequantize(self) -> Array:
        """The real values: float32 for quantized and narrow float tensors, else as `numpy`."""
        if self.quantized or (row(self.type).kind == "float" and self.type != TensorType.FLOAT64):
            return self._shaped(self.real_values().all().copy())
        return self.numpy()

    def assign(self, array: Any) -> None:
        """Replace the values of a constant. Other tensors that shared its buffer keep theirs.

        Floats given to a quantized tensor are real values, and are quantized with its parameters.
        """
        self._require_data()
        array = np.array(array, object if self.type == TensorType.STRING else None)
        if array.shape != self.shape:
            raise UsageError(f"{self!r} cannot take an array of shape {list(array.shape)}")
        if self.type == TensorType.STRING:
            strings = [to_bytes(s) if isinstance(s, str) else bytes(s) for s in array.flat]
            self.data = InMemory(packing.pack_strings(strings))
            return
        elements = self._storable(array)
        if self.sparsity is not None:
            self.values()  # Raises if the present layout, which is kept, is corrupt.
            elements, self.sparsity = sparse.sparsify(elements, self.shape, self.sparsity)
        self.data = InMemory(packing.pack(elements, self.type).tobytes())

    def _storable(self, array: Array) -> Array:
        entry = row(self.type)
        if array.dtype == entry.dtype:
            return array.reshape(-1)
        if array.dtype.kind not in "iuf" or entry.kind == "bool":
            raise UsageError(f"{self!r} cannot take an array of {array.dtype}")
        values = Values.of(array)
        if entry.is_integer and array.dtype.kind == "f":
            if not self.quantized or not np.isfinite(array).all():
                raise UsageError(f"{self!r} holds integers, and these floats have no such form")
            values = self.affine().quantize(values, TensorType.INT64)
        if (value := casts.misfit(values.extremes(), self.type)) is not None:
            raise UsageError(f"{self!r} would have to store {value}, which its type cannot hold")
        return values.all() if entry.is_integer else casts.cast(values.all(), self.type)

    def _shaped(self, flat: Array) -> Array:
        try:
            return flat.reshape(self.shape)
        except ValueError as error:
            raise ModelError(f"tensor {self.name!r}: {error}") from error

    def _require_data(self) -> Constant:
        if self.data is None:
            where = "has its data in another file" if self.external_buffer else "is not a constant"
            raise UsageError(f"tensor {self.name!r} {where}")
        return self.data

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise ModelError(f"tensor {self.name!r}: {error}") from error

    def values(self) -> Values:
        """The stored elements, flat and dense, read only when asked for."""
        data, size = self._require_data(), self.size
        if self.type == TensorType.STRING:
            with self._blamed():
                values = Values.of(packing.unpack_strings(data.tobytes()))
        elif row(self.type).bits is None:
            raise ModelError(f"tensor {self.name!r}: {label(self.type)} data cannot be decoded")
        else:
            values = data.values(self.type)
        if self.sparsity is not None:
            with self._blamed():
                return sparse.densify(values, self.shape, self.sparsity)
        if values.size < size or (self.shape and min(self.shape) < 0):
            raise ModelError(
                f"tensor {self.name!r}: its buffer holds {values.size:,} elements, "
                f"which does not fit the shape {list(self.shape)}"
            )
        return values if values.size == size else Values(size, values.read)

    def real_values(self) -> Values:
        """The elements as the float32 numbers that they stand for."""
        if self.quantized:
            return self.affine().dequantize(self.values())
        if self.type == TensorType.FLOAT32:
            return self.values()
        return casts.lazy_cast(self.values(), TensorType.FLOAT32)

    def affine(self) -> Affine:
        """The scales and zero points of a quantized tensor, laid over its shape."""
        with self._blamed():
            if self.blocks is None:
                assert self.quantization is not None
                return Affine.of(self.quantization, self.shape)
            scales, zero_points, _ = self.blocks
            grid = block_grid(self.shape, self.blocks.extents(self.shape))
            for part in self.blocks.parts:
                numeric = row(part.type).kind in ("float", "int", "uint")
                if not (part.constant and numeric and part.size == math.prod(grid.parameter_shape)):
                    raise ModelError(f"{part!r} does not hold one value for each of its blocks")
            return Affine(grid, scales.values(), zero_points.values() if zero_points else None)

    def copy(self) -> Tensor:
        return Tensor(*_all_fields(self))

    def like(
        self, name: str, type_: TensorType, quantization: Quantization | None = None
    ) -> Tensor:
        """A new activation of the same shape."""
        ranked = self.has_rank or self.constant
        return Tensor(name, type_, self.shape, quantization, None, self.shape_signature, ranked)


_all_fields = attrgetter(*(each.name for each in fields(Tensor) if each.init))


def constant_of(name: str, type_: TensorType, array: Array) -> Tensor:
    """A new constant, in no subgraph, from elements that the type holds."""
    return Tensor(name, type_, array.shape, data=Computed(Values.of(array), type_))


def named(tensor: Tensor) -> str:
    """How a message refers to a tensor."""
    return repr(tensor.name) if tensor.name else "an unnamed tensor"
