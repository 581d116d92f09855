"""What the generated classes are made of: field descriptions and a base class."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


class _NoItems(tuple[Any, ...]):
    __slots__ = ()


class _NoText(str):
    __slots__ = ()


# What an absent field reads as. Each behaves as an empty value, yet the writer can tell it from
# one by identity, so that "absent" and "present but empty" both survive a round trip.
NO_ITEMS: tuple[Any, ...] = _NoItems()
NO_TEXT: str = _NoText()
NO_ARRAY: Array = np.empty(0, np.float32)


class Blob(Protocol):
    """Bytes that the reader and the writer place but never touch.

    Fields that hold one are typed as `bytes`, which `tflite_types.schema` puts there for users.
    """

    @property
    def nbytes(self) -> int: ...


class Span(NamedTuple):
    """Where the reader found a blob."""

    offset: int
    nbytes: int


class OpenEnum(enum.IntEnum):
    """An enum that also holds values from newer schemas, named UNKNOWN_<value>."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, int):
            return None
        member = int.__new__(cls, value)
        member._name_, member._value_ = f"UNKNOWN_{value}", value
        return member

    @classmethod
    def named(cls, name: str) -> Self:
        return cls[name] if name in cls.__members__ else cls(int(name.removeprefix("UNKNOWN_")))


class Kind(enum.Enum):
    """How a field is stored, and what Python value stands for it."""

    SCALAR = enum.auto()
    STRING = enum.auto()
    STRINGS = enum.auto()
    TUPLE = enum.auto()
    ARRAY = enum.auto()
    BYTES = enum.auto()
    BLOB = enum.auto()
    TABLE = enum.auto()
    TABLES = enum.auto()
    UNION = enum.auto()


class Field(NamedTuple):
    """One field of a table. A union's tag is in the slot before it and counts `tables` from 1."""

    name: str
    slot: int
    kind: Kind
    default: Any
    dtype: str = "u1"
    enum: type[OpenEnum] | None = None
    tables: tuple[type[Table], ...] = ()
    align: int = 4


class Table:
    """A decoded table. Copies of a `Model` share their tables, so edit those through `replace`."""

    __slots__ = ()
    FIELDS: ClassVar[tuple[Field, ...]] = ()
    _get: ClassVar[Callable[[Table], tuple[Any, ...]]]
    _has_arrays: ClassVar[bool]

    def __init_subclass__(cls) -> None:
        cls._get = _getter([field.name for field in cls.FIELDS])
        cls._has_arrays = any(field.kind is Kind.ARRAY for field in cls.FIELDS)

    def _values(self) -> tuple[Any, ...]:
        return type(self)._get(self)

    def replace(self, **changes: Any) -> Self:
        kept = {field.name: getattr(self, field.name) for field in self.FIELDS}
        return type(self)(**kept | changes)

    def __reduce__(self) -> tuple[Any, ...]:
        """An absent field is known by the identity of its default, which a copy would lose."""
        pairs = zip(self.FIELDS, self._values(), strict=True)
        given = {field.name: value for field, value in pairs if value is not field.default}
        return type(self), (), (getattr(self, "__dict__", None), given)

    def __eq__(self, other: object) -> bool:
        if not (
            isinstance(other, Table)
            and (isinstance(other, type(self)) or isinstance(self, type(other)))
        ):
            return False
        if self._has_arrays:
            return all(map(_same, self._values(), other._values()))
        get = type(self)._get
        return get(self) == get(other)

    def __hash__(self) -> int:
        return hash((type(self), type(self)._get(self)))

    def __repr__(self) -> str:
        fields = ", ".join(f"{field.name}={getattr(self, field.name)!r}" for field in self.FIELDS)
        return f"{type(self).__name__}({fields})"


class Columns:
    """Many tables of one kind, held by field. That is quicker to make and to write."""

    def __init__(self, table: type[Table], count: int, given: Mapping[str, list[Any]]) -> None:
        self.table, self._count = table, count
        self.values = [given.get(field.name) or [field.default] * count for field in table.FIELDS]

    @classmethod
    def of(cls, table: type[Table], rows: Sequence[Table] | Columns) -> Columns:
        if isinstance(rows, Columns):
            return rows
        return cls(table, len(rows), attributes(rows, [field.name for field in table.FIELDS]))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Table]:
        return map(self.table, *self.values)


def attributes(rows: Iterable[Any], names: list[str]) -> dict[str, list[Any]]:
    """By name, that attribute of each row. It visits a row once, as many do not fit the cache."""
    cells = list(chain.from_iterable(map(_getter(names), rows)))
    return {name: cells[first :: len(names)] for first, name in enumerate(names)}


def _getter(names: list[str]) -> Callable[[Table], tuple[Any, ...]]:
    if len(names) > 1:  # Only then does `attrgetter` give a tuple.
        return attrgetter(*names)
    return lambda table: tuple(getattr(table, name) for name in names)


def _same(a: Any, b: Any) -> bool:
    return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b)


def to_text(raw: bytes) -> str:
    """Decode a stored string so that `to_bytes` restores it exactly, even invalid UTF-8."""
    return raw.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
