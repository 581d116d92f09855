"""Finding the models in an input that is not itself one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tflite_types.errors import ModelError
from tflite_types.format.archive import check_expansion, is_zip
from tflite_types.format.source import Source
from tflite_types.io.containers import c_source, c_text, litertlm
from tflite_types.io.containers.base import Contained, Container, check_item_count, is_model
from tflite_types.io.containers.bundle import Bundle
from tflite_types.io.containers.identify import describe_other
from tflite_types.io.names import Names

MAX_NESTING = 4
"""Containers around one model. MediaPipe's deepest bundles have two."""


class Located(NamedTuple):
    """A model, and where in the containers it is."""

    name: str
    size: int
    outermost: Container
    route: tuple[int, ...]
    """The index of an item at each level."""

    @contextmanager
    def opened(self) -> Iterator[Contained]:
        with ExitStack() as stack:
            source = self.outermost.open(self.route[0])
            stack.enter_context(source.storage)
            for index in self.route[1:]:
                inner = _binary_container(source)
                assert inner
                source = inner.open(index)
                stack.enter_context(source.storage)
            yield source


def find_members(source: Source) -> list[Located]:
    """The models at any depth, under distinct names. Raises ModelError if there is none."""
    container = _binary_container(source)
    if container is None and c_text.is_text(source):
        container = c_source.CSource(source)
    members = list(_Search(container).within(container, "", ())) if container else []
    if not members:
        raise ModelError(describe_other(source))
    names = Names(member.name for member in members)
    return [member._replace(name=names.claim(member.name)) for member in members]


def _binary_container(source: Source) -> Container | None:
    if source.read(0, len(litertlm.MAGIC)).tobytes() == litertlm.MAGIC:
        return litertlm.LiteRtLm(source)
    return Bundle(source) if is_zip(source) else None


class _Search:
    """A walk through nested containers, whose limits apply to all of them together."""

    def __init__(self, outermost: Container) -> None:
        self.outermost = outermost
        self.items = self.unpacked = 0

    def within(
        self, container: Container, prefix: str, route: tuple[int, ...]
    ) -> Iterator[Located]:
        if len(route) >= MAX_NESTING:
            raise ModelError(f"it is over the limit of {MAX_NESTING} containers inside each other")
        self.items += len(container.items)
        check_item_count(self.items)
        self.unpacked += sum(item.size for item in container.items if item.compressed)
        check_expansion(self.outermost.source.size, self.unpacked)
        for index, item in enumerate(container.items):
            head, name = container.head(index), prefix + item.name
            if is_model(head):
                yield Located(name, item.size, self.outermost, (*route, index))
            elif not item.compressed or b"PK\3\4" in head or head.startswith(litertlm.MAGIC):
                source = container.open(index)
                with source.storage:
                    if inner := _binary_container(source):
                        yield from self.within(inner, f"{name}/", (*route, index))
