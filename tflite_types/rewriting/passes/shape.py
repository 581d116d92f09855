"""`Shape`: fixed sizes for inputs."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tflite_types.advice import spell
from tflite_types.errors import UsageError, nearest
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.shape_rules.sizes import declared_shape, differ, spelled
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.transforms.list_lowering import lower_tensor_lists
from tflite_types.rewriting.transforms.shaping import fix_shapes

Sizes = tuple[int, ...]
_LARGEST = 2**31 - 1


@dataclass(frozen=True, init=False)
class Shape(Pass):
    """Fix the shapes of inputs, store every shape that follows, and fold what becomes constant.

    Each argument is a sequence of sizes, a text such as "1x96x96x3" or "image=1x96x96x3", or a
    mapping from names to sizes.
    """

    shapes: tuple[tuple[str | None, Sizes], ...]

    _preserves = Preserved.BOUNDARY

    def __init__(self, *shapes: str | Sequence[int] | Mapping[str, str | Sequence[int]]) -> None:
        if not shapes:
            raise UsageError('give a shape, such as "1x96x96x3"')
        object.__setattr__(self, "shapes", tuple(pair for s in shapes for pair in _parsed(s)))

    def _apply(self, context: Context) -> None:
        model, journal, revision = context.model, context.journal, context.model.revision
        sizes = self._by_input(model)
        for tensor, shape in sizes.items():
            declared = _declared(tensor, shape)
            first = int(len(shape) > 1)  # Another batch changes nothing for a sample.
            if declared is not None and any(map(differ, declared[first:], shape[first:])):
                journal.warn(
                    f"{named(tensor)} was exported as {spelled(declared)}. What else depends on "
                    "that size does not follow, such as training, or anchors in your application."
                )
        lower_tensor_lists(context)  # No shape can be followed through them.
        fix_shapes(context, sizes)
        if model.revision == revision:
            journal.skip("already", "the inputs have those shapes already", None, partial=False)

    def _by_input(self, model: Model) -> dict[Tensor, Sizes]:
        unnamed = [shape for name, shape in self.shapes if name is None]
        sizes = _without_names(model, unnamed) if unnamed else {}
        given: dict[Tensor, Sizes] = {}
        for name, shape in self.shapes:
            for tensor in () if name is None else _inputs_named(model, name):
                if given.setdefault(tensor, shape) != shape:
                    raise UsageError(f"{named(tensor)} is given two different shapes")
        return sizes | given


def _parsed(given: Any) -> Iterator[tuple[str | None, Sizes]]:
    if isinstance(given, Mapping):
        yield from ((str(name), _sizes(shape)) for name, shape in given.items())
    elif isinstance(given, str) and "=" in given:
        name, _, shape = given.rpartition("=")
        yield name, _sizes(shape)
    else:
        yield None, _sizes(given)


def _sizes(given: Any) -> Sizes:
    try:
        if isinstance(given, str):
            sizes = tuple(map(int, re.split("[xX\u00d7,]", given.strip(" []()"))))
        else:
            sizes = tuple(map(operator.index, given))
    except (TypeError, ValueError):
        sizes = (0,)
    if not all(0 < size <= _LARGEST for size in sizes):
        example = spell("(1, 96, 96, 3)", "1x96x96x3")
        raise UsageError(f"a shape is sizes of 1 or more, such as {example}; got {given!r}")
    return sizes


def _all_inputs(model: Model) -> list[Tensor]:
    return [tensor for graph in model.entry_subgraphs() for tensor in graph.inputs]


def _inputs_named(model: Model, name: str) -> list[Tensor]:
    """A name counts in every signature, unless it has one's key and a slash before it."""
    names = [(tensor.name, tensor) for tensor in _all_inputs(model)]
    for signature in model.signatures:
        pairs = [pair for pair in signature.inputs if pair[1] in signature.subgraph.inputs]
        names += pairs + [(f"{signature.key}/{known}", tensor) for known, tensor in pairs]
    if found := [tensor for known, tensor in names if known == name]:
        return found
    raise UsageError(f"no input {name!r}.{nearest(name, [known for known, _ in names])}")


def _without_names(model: Model, shapes: list[Sizes]) -> dict[Tensor, Sizes]:
    """A shape for each input in turn, or one for every dynamic input that it fits."""
    if len(shapes) == 1:
        fitting = [t for t in _all_inputs(model) if _is_open_to(t, shapes[0])]
        if fitting:
            return dict.fromkeys(fitting, shapes[0])
    if len(shapes) == len(model.inputs):
        return dict(zip(model.inputs, shapes, strict=True))
    inputs = (f"{named(t)} {spelled(t.shape_signature or t.shape)}" for t in _all_inputs(model))
    raise UsageError(
        f"say which input a shape is for, as NAME=SHAPE. There are {', '.join(inputs) or 'none'}."
    )


def _is_open_to(tensor: Tensor, shape: Sizes) -> bool:
    declared = declared_shape(tensor)
    if declared is None or declared == tensor.shape:
        return False
    return len(declared) == len(shape) and not any(map(differ, declared, shape))


def _declared(tensor: Tensor, shape: Sizes) -> Sequence[Any] | None:
    """What the file says of an input, whose rank a new shape has to keep."""
    declared = declared_shape(tensor)
    if declared is not None and len(declared) != len(shape):
        raise UsageError(
            f"{named(tensor)} has the shape {spelled(declared)}, "
            f"so it needs {len(declared)} sizes, not {len(shape)}"
        )
    return declared
