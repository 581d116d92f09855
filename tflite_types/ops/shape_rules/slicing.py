"""What a STRIDED_SLICE means once its masks are spelled out."""

from __future__ import annotations

from typing import NamedTuple

from tflite_types.ops.shape_rules.node import Node, Unknowable
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Size, Unknown


class Run(NamedTuple):
    """The elements taken along one input axis. `start` is None if it is not known."""

    start: int | None
    length: Size
    step: int | None = 1

    def covers(self, size: Size) -> bool:
        return self.start == 0 and self.length == size and (self.step == 1 or size == 1)

    def as_slice(self) -> slice:
        if self.start is None or not self.step or isinstance(self.length, Unknown):
            raise Unknowable
        stop = self.start + self.length * self.step
        return (
            slice(self.start, stop if stop >= 0 else None, self.step) if self.length else slice(0)
        )


class Slicing(NamedTuple):
    runs: list[Run]
    """One for each input axis."""
    result: Shape
    """The runs' lengths, less the axes that are dropped and with those that are added."""


def strided_slicing(node: Node) -> Slicing:
    shape, (begins, ends, steps) = node.shape(0), map(node.sizes, (1, 2, 3))
    if not len(begins) == len(ends) == len(steps):
        raise Misfit("its begin, end and strides differ in length")
    ellipsis, new = (_bits(node, name, len(begins)) for name in ("ellipsis_mask", "new_axis_mask"))
    spare = len(shape) - (len(begins) - len(ellipsis | new))
    if spare < 0 or len(ellipsis) > 1:
        raise Misfit(f"it has {len(begins)} indices for a rank of {len(shape)}")
    runs, result = list[Run](), list[Size]()
    for i in range(len(begins)):
        if i in ellipsis:
            whole = shape[len(runs) : len(runs) + spare]
            runs += [Run(0, size) for size in whole]
            result += whole
        elif i in new:
            result.append(1)
        else:
            runs.append(_run(node, i, shape[len(runs)], begins[i], ends[i], steps[i]))
            result += [] if _is_set(node, "shrink_axis_mask", i) else [runs[-1].length]
    rest = shape[len(runs) :]
    return Slicing(runs + [Run(0, size) for size in rest], (*result, *rest))


def _is_set(node: Node, mask: str, bit: int) -> bool:
    return bool(node.option(mask, 0) >> bit & 1)


def _bits(node: Node, mask: str, count: int) -> set[int]:
    return {bit for bit in range(count) if _is_set(node, mask, bit)}


def _run(node: Node, i: int, size: Size, begin: Size, end: Size, step: Size) -> Run:
    if step == 0:
        raise Misfit("one of its strides is 0")
    first = None if _is_set(node, "begin_mask", i) else begin
    if _is_set(node, "shrink_axis_mask", i):
        return Run(_index(first, size, step), 1)
    last = None if _is_set(node, "end_mask", i) else end
    if last is not None and node.option("offset"):
        last = last + begin
    if isinstance(step, Unknown) or isinstance(first, Unknown) or isinstance(last, Unknown):
        return Run(None, Unknown(), None)
    if isinstance(size, Unknown):
        return (
            Run(0, size) if (first or 0, last, step) == (0, None, 1) else Run(None, Unknown(), step)
        )
    taken = range(size)[first:last:step]
    return Run(taken.start, len(taken), step)


def _index(begin: Size | None, size: Size, step: Size) -> int | None:
    """The one element that a dropped axis takes."""
    if begin is None:
        begin = 0 if isinstance(step, int) and step > 0 else -1
    if isinstance(begin, Unknown) or isinstance(size, Unknown):
        return begin if isinstance(begin, int) and begin >= 0 else None
    return begin % size if -size <= begin < size else None
