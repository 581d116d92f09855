"""Generated from schema/litertlm.fbs by schema/generate.py. Do not edit."""

# fmt: off
from __future__ import annotations

from collections.abc import Sequence

from tflite_types.format.table import (
    NO_ARRAY, NO_ITEMS, NO_TEXT, Array, Field, Kind, OpenEnum, Table,
)

IDENTIFIER = b''


class Bool(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, False, dtype="?"),
    )

    def __init__(
        self,
        value: bool = False,
    ) -> None:
        self.value = value


class Double(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0.0, dtype="<f8"),
    )

    def __init__(
        self,
        value: float = 0.0,
    ) -> None:
        self.value = value


class Float32(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0.0, dtype="<f4"),
    )

    def __init__(
        self,
        value: float = 0.0,
    ) -> None:
        self.value = value


class Int16(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="<i2"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class Int32(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="<i4"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class Int64(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="<i8"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class Int8(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="i1"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class UInt8(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="u1"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class UInt16(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="<u2"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class UInt32(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="<u4"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class StringValue(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.STRING, NO_TEXT),
    )

    def __init__(
        self,
        value: str = NO_TEXT,
    ) -> None:
        self.value = value


class UInt64(Table):
    __slots__ = ('value',)
    FIELDS = (
        Field("value", 0, Kind.SCALAR, 0, dtype="<u8"),
    )

    def __init__(
        self,
        value: int = 0,
    ) -> None:
        self.value = value


class KeyValuePair(Table):
    __slots__ = ('key', 'value')
    FIELDS = (
        Field("key", 0, Kind.STRING, NO_TEXT),
        Field("value", 2, Kind.UNION, None, tables=(UInt8, Int8, UInt16, Int16, UInt32, Int32, Float32, Bool, StringValue, UInt64, Int64, Double,)),
    )

    def __init__(
        self,
        key: str = NO_TEXT,
        value: Table | None = None,
    ) -> None:
        self.key = key
        self.value = value


class SectionObject(Table):
    __slots__ = ('begin_offset', 'data_type', 'end_offset', 'items')
    FIELDS = (
        Field("items", 0, Kind.TABLES, NO_ITEMS, tables=(KeyValuePair,)),
        Field("begin_offset", 1, Kind.SCALAR, 0, dtype="<u8"),
        Field("end_offset", 2, Kind.SCALAR, 0, dtype="<u8"),
        Field("data_type", 3, Kind.SCALAR, 0, dtype="u1"),
    )

    def __init__(
        self,
        items: Sequence[KeyValuePair] = NO_ITEMS,
        begin_offset: int = 0,
        end_offset: int = 0,
        data_type: int = 0,
    ) -> None:
        self.items = items
        self.begin_offset = begin_offset
        self.end_offset = end_offset
        self.data_type = data_type


class SystemMetadata(Table):
    __slots__ = ('entries',)
    FIELDS = (
        Field("entries", 0, Kind.TABLES, NO_ITEMS, tables=(KeyValuePair,)),
    )

    def __init__(
        self,
        entries: Sequence[KeyValuePair] = NO_ITEMS,
    ) -> None:
        self.entries = entries


class SectionMetadata(Table):
    __slots__ = ('objects',)
    FIELDS = (
        Field("objects", 0, Kind.TABLES, NO_ITEMS, tables=(SectionObject,)),
    )

    def __init__(
        self,
        objects: Sequence[SectionObject] = NO_ITEMS,
    ) -> None:
        self.objects = objects


class LiteRTLMMetaData(Table):
    __slots__ = ('section_metadata', 'system_metadata')
    FIELDS = (
        Field("system_metadata", 0, Kind.TABLE, None, tables=(SystemMetadata,)),
        Field("section_metadata", 1, Kind.TABLE, None, tables=(SectionMetadata,)),
    )

    def __init__(
        self,
        system_metadata: SystemMetadata | None = None,
        section_metadata: SectionMetadata | None = None,
    ) -> None:
        self.system_metadata = system_metadata
        self.section_metadata = section_metadata


__all__ = [
    "Bool", "Double", "Float32", "Int16", "Int32", "Int64", "Int8", "KeyValuePair",
    "LiteRTLMMetaData", "SectionMetadata", "SectionObject", "StringValue", "SystemMetadata",
    "UInt16", "UInt32", "UInt64", "UInt8"
]
