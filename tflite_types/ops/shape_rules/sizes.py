"""Sizes that may be unknown, and the arithmetic that shape rules do with them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, zip_longest
from typing import Any

from tflite_types.graph.tensor import Tensor

_symbols = count()


class Misfit(Exception):
    """An operator's operands cannot go together. The message says why."""


@dataclass(frozen=True)
class Unknown:
    """A size known only at run time: a whole number times some symbols. `Unknown()` is a new one.

    Products and exact quotients keep their symbols, so that a batch is still the same batch after
    it has been folded into another axis and out again. Any other arithmetic gives a new symbol.
    """

    symbols: tuple[int, ...] = field(default_factory=lambda: (next(_symbols),))
    factor: int = 1

    def __repr__(self) -> str:
        return "?"

    def __mul__(self, other: Any) -> Size:
        if isinstance(other, Unknown):
            return Unknown(tuple(sorted(self.symbols + other.symbols)), self.factor * other.factor)
        return Unknown(self.symbols, self.factor * int(other)) if other else 0

    def __floordiv__(self, other: Any) -> Size:
        divisor = other if isinstance(other, Unknown) else Unknown((), int(other))
        ours, theirs = Counter(self.symbols), Counter(divisor.symbols)
        if self.factor % divisor.factor or theirs - ours:
            return Unknown()
        symbols, factor = tuple(sorted((ours - theirs).elements())), self.factor // divisor.factor
        return Unknown(symbols, factor) if symbols else factor

    def __add__(self, other: Any) -> Size:
        return self if other == 0 else Unknown()

    def _anything(self, other: Any) -> Size:
        return Unknown()

    __rmul__, __radd__, __sub__ = __mul__, __add__, __add__
    __rsub__ = __rfloordiv__ = _anything


Size = int | Unknown
Shape = tuple[Size, ...]


def unknown(rank: int) -> Shape:
    return tuple(Unknown() for _ in range(rank))


def is_known(sizes: Iterable[object]) -> bool:
    return not any(isinstance(size, Unknown) for size in sizes)


def known(shape: Sequence[Size] | None) -> tuple[int, ...] | None:
    """The shape, if all of it is known."""
    if shape is None:
        return None
    sizes = tuple([size for size in shape if isinstance(size, int)])
    return sizes if len(sizes) == len(shape) else None


def product(sizes: Iterable[Any]) -> Size:
    result: Size = math.prod(sizes)
    return result


def spelled(shape: Sequence[Size]) -> str:
    return str(list(shape))


def differ(a: Size, b: Size) -> bool:
    """Whether two sizes are sure to be different."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def exceeds(a: Size, b: Size) -> bool:
    """Whether one size is sure to be larger than another."""
    return isinstance(a, int) and isinstance(b, int) and a > b


def same(a: Size, b: Size, what: str) -> Size:
    """The better known of two sizes that have to be equal."""
    if differ(a, b):
        raise Misfit(f"{what} differ: {a} and {b}")
    return b if isinstance(a, Unknown) and isinstance(b, int) else a


def same_shape(a: Shape, b: Shape, what: str) -> Shape:
    if len(a) != len(b) or any(map(differ, a, b)):
        raise Misfit(f"{what} differ: {spelled(a)} and {spelled(b)}")
    return tuple(same(x, y, what) for x, y in zip(a, b, strict=True))


def divided(size: Size, divisor: Size, what: str) -> Size:
    """A quotient that has to be whole."""
    if isinstance(divisor, int) and (divisor <= 0 or (isinstance(size, int) and size % divisor)):
        raise Misfit(f"{what}: {size} is not a multiple of {divisor}")
    return size // divisor


def broadcast(a: Shape, b: Shape) -> Shape:
    if a == b:
        return a
    sizes: list[Size] = []
    for x, y in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if x == y or 1 in (x, y):
            sizes.append(y if x == 1 else x)
        elif differ(x, y):
            raise Misfit(f"the shapes {spelled(a)} and {spelled(b)} do not broadcast")
        else:  # An unknown size must be 1 or the other one.
            sizes.append(next((size for size in (x, y) if isinstance(size, int)), Unknown()))
    return tuple(reversed(sizes))


def axis_of(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise Misfit(f"axis {axis} is outside a rank of {rank}")
    return axis % rank


def with_axis(shape: Shape, axis: int, *sizes: Size) -> Shape:
    """A shape with one axis replaced by any number of others."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def merged(a: Shape | None, b: Shape | None) -> Shape | None:
    """What is known of a shape that may be either of two."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else Unknown() for x, y in zip(a, b, strict=True))


def declared_shape(tensor: Tensor) -> Shape | None:
    """What the file says of a tensor's shape, with its dynamic dimensions unknown."""
    if not (tensor.shape or tensor.has_rank or tensor.constant):
        return None
    if len(tensor.shape_signature) != len(tensor.shape):
        return tensor.shape
    pairs = zip(tensor.shape, tensor.shape_signature, strict=True)
    return tuple(Unknown() if marked < 0 else size for size, marked in pairs)
