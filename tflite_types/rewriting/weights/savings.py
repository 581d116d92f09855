"""Whether narrower weights make a file smaller, with their scales, decoders and copies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from tflite_types.advice import option
from tflite_types.dtypes.table import row
from tflite_types.errors import Refusal
from tflite_types.graph.constant import Constant
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.decoding import SCALED_ROUTE, Decoding
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.storage import Storage
from tflite_types.targets.modes.table import MIN_ELEMENTS

CHANNEL_BYTES = 12
"""A float32 scale and an int64 zero point."""

_PART_BYTES = 160
"""About the most that a tensor takes without its name and data, with an operator to write it."""

MARGIN = 256
"""What a rewrite adds to a file once: operator codes, and the release that it needs."""


def no_gain() -> Refusal:
    reason = (
        "the file would be no smaller, with the scales, decoders and copies that it takes; "
        f"{option('min_elements', 0)} converts it anyway"
    )
    return Refusal("no-gain", reason)


def minds_size(request: Request) -> bool:
    """Whoever asks for small weights too wants the type for its own sake."""
    return request.min_elements >= MIN_ELEMENTS


def scale_bytes(tensor: Tensor) -> int:
    if tensor.blocks:
        return sum(part.data.nbytes for part in tensor.blocks.parts if part.data)
    return CHANNEL_BYTES * len(tensor.quantization.scale) if tensor.quantization else 0


class Savings:
    """The bytes that each buffer's conversion would save. A buffer goes only with its last use."""

    def __init__(self) -> None:
        self._saved: Counter[Constant] = Counter()
        self._kept: set[Constant | None] = set()
        self._counted: set[Hashable] = set()

    def keep(self, stored: Tensor) -> None:
        self._kept.add(stored.data)

    def convert(self, operand: Tensor, weight: Decoding, storage: Storage) -> None:
        """Count one use, in which an operator reads a weight as `operand`."""
        stored, data = weight.stored, weight.stored.data
        assert data
        self._once(data, operand, _around(stored, len(weight.steps)) + scale_bytes(stored))
        self._once(data, (operand, storage), -_beside_the_buffer(stored, storage))
        shape = stored.shape if row(storage.type).is_integer else ()
        self._once(data, (data, shape, storage.contents), -_in_buffers(stored, storage))

    def _once(self, data: Constant, part: Hashable, saved: int) -> None:
        if part not in self._counted:
            self._counted.add(part)
            self._saved[data] += saved

    def none_from(self) -> set[Constant | None]:
        """The buffers whose conversion would not shrink the file."""
        return {
            data
            for data, saved in self._saved.items()
            if saved + (0 if data in self._kept else data.nbytes) <= MARGIN
        }


def _around(weight: Tensor, steps: int) -> int:
    return (1 + steps) * (_PART_BYTES + len(weight.name))


def _in_buffers(weight: Tensor, storage: Storage) -> int:
    block_scales = 2 * weight.size // storage.block_size if storage.block_size else 0
    return (row(storage.type).nbytes(weight.size) or 0) + block_scales


def _beside_the_buffer(weight: Tensor, storage: Storage) -> int:
    """Every tensor has these to itself, even if it shares its data."""
    has_scale_tensor = bool(storage.block_size) or storage.route == SCALED_ROUTE
    channels = 0 if storage.axis is None else weight.shape[storage.axis]
    return _around(weight, len(storage.route) + has_scale_tensor) + CHANNEL_BYTES * channels
