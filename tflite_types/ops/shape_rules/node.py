"""What a shape rule or an evaluation can ask about its operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.shape_rules.sizes import (
    Misfit,
    Shape,
    Size,
    Unknown,
    axis_of,
    known,
    product,
    spelled,
    unknown,
)

_Value = TypeVar("_Value")

MAX_INDICES = 64
"""The most elements that a list of sizes or axes can have."""


class Unknowable(Exception):
    """The answer depends on something that only a run would show."""


def certain(value: _Value | None) -> _Value:
    """Return the value, or raise Unknowable if it is None."""
    if value is None:
        raise Unknowable
    return value


class Knowledge(Protocol):
    def shape(self, tensor: Tensor) -> Shape | None:
        """None if not even the rank is known."""

    def values(self, tensor: Tensor) -> Array | None:
        """Its stored elements. An array of objects holds an `Unknown` among its integers."""


class Node:
    """Inputs go by position. Each question raises Unknowable if it has no answer."""

    def __init__(self, op: Operator, knowledge: Knowledge) -> None:
        self.op, self.knowledge, self.option = op, knowledge, op.option

    def has(self, position: int) -> bool:
        return self.op.input(position) is not None

    def tensor(self, position: int) -> Tensor:
        return certain(self.op.input(position))

    def shape(self, position: int, rank: int | None = None) -> Shape:
        """With `rank`, it has to have that rank, which is then known even if nothing else is."""
        tensor = self.tensor(position)
        shape = self.knowledge.shape(tensor)
        if shape is None:
            return unknown(certain(rank))
        if rank is not None and len(shape) != rank:
            raise Misfit(f"{named(tensor)} has the shape {spelled(shape)}, not one of rank {rank}")
        return shape

    def shape_from(self, position: int, least: int) -> Shape:
        """The shape of an input that has to have at least this rank."""
        if len(shape := self.shape(position)) < least:
            name = named(self.tensor(position))
            raise Misfit(f"{name} has the shape {spelled(shape)}, not a rank of {least} or more")
        return shape

    def shapes(self) -> list[Shape]:
        return [self.shape(position) for position in range(len(self.op.inputs))]

    def array(self, position: int) -> Array:
        return certain(self.knowledge.values(self.tensor(position)))

    def arrays(self) -> list[Array]:
        return [self.array(position) for position in range(len(self.op.inputs))]

    def sizes(self, position: int) -> list[Size]:
        """The flat elements of an index operand, of which any may be unknown."""
        tensor = self.tensor(position)
        if (values := self.knowledge.values(tensor)) is not None and values.size <= MAX_INDICES:
            return [n if isinstance(n, Unknown) else int(n) for n in values.flat]
        count = product(self.shape(position))
        if isinstance(count, Unknown) or not 0 <= count <= MAX_INDICES:
            raise Unknowable
        return list(unknown(count))

    def per_axis(self, position: int, rank: int, each: int = 1) -> list[Size]:
        """`sizes`, of an operand that holds `each` of them for every axis."""
        sizes = self.sizes(position)
        if len(sizes) != rank * each:
            name = named(self.tensor(position))
            raise Misfit(f"{name} has {len(sizes)} elements where {rank * each} are needed")
        return sizes

    def pairs(self, position: int, rank: int) -> list[tuple[Size, Size]]:
        """What comes before and after each axis."""
        sizes = self.per_axis(position, rank, 2)
        return list(zip(sizes[::2], sizes[1::2], strict=True))

    def integers(self, position: int) -> tuple[int, ...]:
        return certain(known(self.sizes(position)))

    def size(self, position: int) -> Size:
        """The one element of an index operand."""
        sizes = self.sizes(position)
        if len(sizes) != 1:
            raise Misfit(f"{named(self.tensor(position))} has {len(sizes)} elements, not one")
        return sizes[0]

    def axis(self, position: int, rank: int) -> int:
        if isinstance(axis := self.size(position), Unknown):
            raise Unknowable
        return axis_of(axis, rank)

    @property
    def result(self) -> tuple[int, ...]:
        """For an evaluation: the shape of the first output."""
        return certain(known(self.knowledge.shape(self.op.outputs[0])))


ShapeRule = Callable[[Node], Shape | Sequence[Shape | None]]
"""Gives a tuple for an operator's one output, or a list with a shape for each."""

Evaluation = Callable[[Node], Any]
"""Gives an array for an operator's one output, or a list with an array for each."""


def like(position: int) -> ShapeRule:
    """The rule of an operator whose output has the shape of one input."""
    return lambda node: node.shape(position)


def given_by(position: int) -> ShapeRule:
    """The rule of an operator whose output has the shape that one input holds."""
    return lambda node: tuple(node.sizes(position))


def fixed(*shape: int) -> ShapeRule:
    return lambda node: shape


def stated(node: Node) -> list[Shape]:
    """The rule of an operator that is told its result by the shapes of its outputs."""
    return [tensor.shape for tensor in node.op.outputs]
