"""A model's metadata entries and label files, as users see and change them."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any, NoReturn

from tflite_types.errors import UsageError
from tflite_types.graph.constant import InMemory

if TYPE_CHECKING:
    from tflite_types.graph.model import Model


def named_bytes(name: object, data: object) -> bytes:
    if not (isinstance(name, str) and name):
        raise UsageError(f"a name is text that is not empty; got {name!r}")
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UsageError(f"{name!r} takes bytes, not {type(data).__name__}")
    return bytes(data)


class Metadata(MutableMapping[str, bytes]):
    """The entries by name. A change is a change to the model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __getitem__(self, name: str) -> bytes:
        if name not in self:
            raise KeyError(name)
        return self._model.entry(name) or b""

    def __setitem__(self, name: str, data: bytes) -> None:
        self._model.set_entry(name, InMemory(named_bytes(name, data)))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._model.set_entry(name, None)

    def __contains__(self, name: object) -> bool:
        return any(entry.name == name for entry in self._model.entries)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(entry.name for entry in self._model.entries))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))


class FileNames(list[str]):
    """A list that cannot be changed, since a name alone is no file."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError(
            "this only lists the files. Change them with model.write_file(name, data)."
        )

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
