"""Converting a buffer once, so that tensors that shared it share the result."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from tflite_types.graph.tensor import Tensor

_Made = TypeVar("_Made")
_NOT_MADE = object()


class SharedConstants:
    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def copy(self) -> SharedConstants:
        other = SharedConstants()
        other._made = {**self._made}
        return other

    def once(
        self, tensor: Tensor, recipe: Hashable, make: Callable[[], _Made], *, flat: bool = False
    ) -> _Made:
        """What `make` gives, made once for all tensors that share a buffer and read it alike.

        With `flat`, the recipe takes no notice of the tensor's shape.
        """
        parameters: Hashable = tensor.quantization
        if blocks := tensor.blocks:
            parts = [(part.data, part.type) for part in blocks.parts]
            parameters = *parts, blocks.extents(tensor.shape)
        shape = tensor.size if flat and not (parameters or tensor.sparsity) else tensor.shape
        key = tensor.data, tensor.type, shape, parameters, id(tensor.sparsity), recipe
        made: _Made = self._made.get(key, _NOT_MADE)
        if made is _NOT_MADE:
            made = self._made[key] = make()
        return made
