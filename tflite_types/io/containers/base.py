"""What bundles, .litertlm files and C sources have in common: they hold named items."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath
from typing import IO, NamedTuple

from tflite_types.errors import ModelError
from tflite_types.format._generated.tflite import IDENTIFIER
from tflite_types.format.source import Source
from tflite_types.io.containers import c_array

MAX_ITEMS = 10_000
"""Files, sections or model arrays in one input, nested ones included."""

HEAD_BYTES = 4096

MODEL_SUFFIXES = (".tflite", ".json", *c_array.SUFFIXES)
"""The endings that ask for the model without a bundle or a .litertlm file that it came from."""


def is_model(head: bytes) -> bool:
    return head[4:8] == IDENTIFIER


def check_item_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise ModelError(f"it is over the limit of {MAX_ITEMS:,} items in a container")


class Item(NamedTuple):
    name: str
    size: int
    compressed: bool = False
    backends: tuple[str, ...] = ()
    """The only ones on which LiteRT-LM will run it, if the container says."""


class Container:
    """A source that holds items, some of which may be models or further containers."""

    source: Source
    items: Sequence[Item]
    SUFFIX = ""
    """How the name of such a file ends, if that is fixed."""

    def content(self, index: int) -> Source:
        """An item's bytes: a part of `source`, or new storage with that of `source` as parent."""
        raise NotImplementedError

    def head(self, index: int) -> bytes:
        """Enough of an item's first bytes to tell what it is."""
        return self.content(index).read(0, HEAD_BYTES).tobytes()

    def warnings(self, index: int) -> list[str]:
        return []

    def weights(self, index: int) -> Source | None:
        """The item that holds a model's external buffers, if there is one."""
        return None

    @property
    def holds_more(self) -> bool:
        """Whether one item alone, written over the file, would lose something."""
        return True

    def open(self, index: int) -> Contained:
        return Contained(self, index)

    def symbols(self, index: int) -> c_array.Symbols | None:
        """What C code calls an item, if it does."""
        return None

    def length_is_elsewhere(self, index: int) -> bool:
        """Whether code elsewhere may hold an item's length, which writing cannot change."""
        return False

    def suits(self, index: int, target: PurePath, in_place: bool) -> bool:
        """Whether a rewritten item goes back into the container, in a file of this name."""
        return target.suffix.lower() not in MODEL_SUFFIXES

    def write(self, file: IO[bytes], index: int, content: Source) -> None:
        """Write the whole container to an empty file, with new content for one item."""
        raise NotImplementedError


class Contained(Source):
    """A source that remembers which item of which container it is."""

    def __init__(self, container: Container, index: int) -> None:
        content = container.content(index)
        name = f"{container.source.name}/{container.items[index].name}"
        super().__init__(content.storage, name, content.start, content.size)
        self.container, self.index = container, index


def nesting(source: Source | None) -> list[Contained]:
    """A source if it is in a container, then that container's if it is in another, and so on."""
    return [source, *nesting(source.container.source)] if isinstance(source, Contained) else []


def backends_of(source: Source | None) -> tuple[str, ...]:
    return source.container.items[source.index].backends if isinstance(source, Contained) else ()


def compressed_around(source: Source) -> list[str]:
    """The compressed members of the bundles that hold a model. A .zip is only a download."""
    bundles = [level.container for level in nesting(source)]
    bundles = [each for each in bundles if not each.source.name.lower().endswith(".zip")]
    return [item.name for each in bundles for item in each.items if item.compressed]
