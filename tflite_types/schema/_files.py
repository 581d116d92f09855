"""From bytes to tables that hold their own data, and back."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, cast

import numpy as np

from tflite_types.errors import ModelError, RewriteError, UsageError
from tflite_types.format import reader, writer
from tflite_types.format._generated import metadata as md
from tflite_types.format._generated import tflite as fb
from tflite_types.format.source import Source, Storage
from tflite_types.format.table import NO_TEXT, Kind, Table
from tflite_types.graph.constant import Constant, InMemory
from tflite_types.graph.operator import builtin_of, deprecated_code
from tflite_types.io.blobs import Blobs
from tflite_types.io.containers.base import is_model
from tflite_types.io.layout import FileLayout
from tflite_types.io.writable import COMPILED_FOR_NPU, newer_schema
from tflite_types.metadata.description import decode_description
from tflite_types.ops.families.custom import has_file_offsets

Bytes = bytes | bytearray | memoryview


class _Remembering(Table):
    """A root that knows what else its file held, so that writing it loses nothing in silence."""

    unknown: Sequence[str] = ()
    tail: tuple[Any, Constant | None] = None, None
    """The zip of label files, and any other bytes after the model."""
    shares = False
    """Whether the file stored equal vectors and tables once."""

    def replace(self, **changes: Any) -> Self:
        changed = super().replace(**changes)
        changed.unknown, changed.tail, changed.shares = self.unknown, self.tail, self.shares
        return changed


class Model(_Remembering, fb.Model):
    pass


class ModelMetadata(_Remembering, md.ModelMetadata):
    pass


class OperatorCode(fb.OperatorCode):
    """It names its operator in two fields, for new and old readers. Setting either sets both."""

    __slots__ = ()

    def __init__(
        self,
        deprecated_builtin_code: int = 0,
        custom_code: str = NO_TEXT,
        version: int = 1,
        builtin_code: fb.BuiltinOperator = fb.BuiltinOperator.ADD,
    ) -> None:
        self.custom_code, self.version = custom_code, version
        self.builtin_code = builtin_code or cast(fb.BuiltinOperator, deprecated_builtin_code)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _CODE_FIELDS:
            return super().__setattr__(name, value)
        _require_type(value, _NUMBERS, f"OperatorCode.{name}")
        if name == "builtin_code" or value != deprecated_code(self.builtin_code):
            super().__setattr__("builtin_code", fb.BuiltinOperator(int(value)))
            super().__setattr__("deprecated_builtin_code", deprecated_code(int(value)))
        return None

    def replace(self, **changes: Any) -> Self:
        changed = super().replace()
        for name in sorted(changes, reverse=True):  # If both are given, builtin_code counts.
            setattr(changed, name, changes[name])
        return changed


_CODE_FIELDS = "builtin_code", "deprecated_builtin_code"


def _true_codes(codes: Sequence[fb.OperatorCode]) -> Sequence[fb.OperatorCode]:
    """As the runtimes read them."""
    return codes and [OperatorCode(0, c.custom_code, c.version, builtin_of(c)) for c in codes]


def read(data: Bytes) -> fb.Model:
    """Verify and decode the bytes of a .tflite file. Raises ModelError if they are unsound.

    Data that the file keeps after the flatbuffer is read into `data` and `custom_options` too.
    """
    source = Source(Storage(_as_bytes(data)), "<bytes>")
    if not is_model(source.read(0, 8).tobytes()):
        raise ModelError("these are not the bytes of a .tflite file: bytes 4 to 7 are not TFL3")
    root, unknown, end, shares = reader.decode(source.map(), Model)
    blobs = Blobs(source, end)
    for buffer in root.buffers:
        if stored := blobs.blob(buffer.data, buffer.offset, buffer.size):
            buffer.data, buffer.offset, buffer.size = stored.tobytes(), 0, 0
    for op in _operators(root):
        place = op.large_custom_options_offset, op.large_custom_options_size
        if stored := blobs.blob(op.custom_options, *place):
            op.custom_options = stored.tobytes()
            op.large_custom_options_offset = op.large_custom_options_size = 0
    archive, trailer = blobs.tail()
    root.tail = archive, trailer and InMemory(trailer.tobytes())
    root.unknown, root.shares, root.operator_codes = (
        unknown,
        shares,
        _true_codes(root.operator_codes),
    )
    return root


def write(root: fb.Model) -> bytes:
    """The file for a root table, with the label files that `read` found beside it.

    Raises UsageError for a field of the wrong type, and RewriteError where the file would lose
    something. Whether the model makes sense is for `tflite_types.check` to say.
    """
    _require_sound(root, fb.Model)
    archive, trailer = root.tail if isinstance(root, Model) else (None, None)
    with _numbers_checked():
        staged = _with_constants(root)
        staged.operator_codes = _true_codes(root.operator_codes)
        _require_no_offsets(staged)
        layout = FileLayout(staged, trailer, archive, isinstance(root, Model) and root.shares)
    file = io.BytesIO()
    layout.write(file)
    return file.getvalue()


def read_metadata(data: Bytes) -> md.ModelMetadata:
    """Verify and decode the content of a model's TFLITE_METADATA entry."""
    root, unknown, *_ = decode_description(_as_bytes(data), ModelMetadata)
    root.unknown = unknown
    return root


def write_metadata(root: md.ModelMetadata) -> bytes:
    """The content of a TFLITE_METADATA entry."""
    _require_sound(root, md.ModelMetadata)
    with _numbers_checked():
        return writer.encode(root, md.IDENTIFIER).head


def _as_bytes(data: object) -> bytes:
    if not isinstance(data, Bytes):
        raise UsageError(f"expected bytes, not {type(data).__name__}")
    return bytes(data)


def _operators(root: fb.Model) -> Iterator[fb.Operator]:
    return (op for graph in root.subgraphs for op in graph.operators)


def _constant(data: Any) -> Any:
    return None if data is None else InMemory(np.asarray(memoryview(data)).tobytes())


def _with_constants(root: fb.Model) -> fb.Model:
    """A copy that the layout may edit, with its data as that takes it."""
    subgraphs = [
        graph.replace(
            operators=graph.operators
            and [op.replace(custom_options=_constant(op.custom_options)) for op in graph.operators]
        )
        for graph in root.subgraphs
    ]
    buffers = [buffer.replace(data=_constant(buffer.data)) for buffer in root.buffers]
    return root.replace(subgraphs=root.subgraphs and subgraphs, buffers=root.buffers and buffers)


def _require_no_offsets(root: fb.Model) -> None:
    codes = dict(enumerate(root.operator_codes))
    for op in _operators(root):
        code, options = codes.get(op.opcode_index), cast(Constant | None, op.custom_options)
        if code and options and has_file_offsets(code.custom_code, options):
            raise RewriteError(COMPILED_FOR_NPU)


@contextmanager
def _numbers_checked() -> Iterator[None]:
    try:
        yield
    except (OverflowError, TypeError, ValueError) as error:
        raise UsageError(f"a vector or a number does not fit its field: {error}") from error


_NUMBERS = (int, np.integer, np.bool_)
_VECTORS = (list, tuple, np.ndarray)
_PYTHON_TYPES: dict[Kind, tuple[type, ...]] = {
    Kind.STRING: (str,),
    Kind.STRINGS: (list, tuple),
    Kind.TABLES: (list, tuple),
    Kind.TUPLE: _VECTORS,
    Kind.ARRAY: _VECTORS,
    Kind.BYTES: (bytes, bytearray),
    Kind.BLOB: (bytes, bytearray, memoryview, np.ndarray),
}


def _require_sound(root: Table, kind: type[Table]) -> None:
    _require_type(root, (kind,), "the root")
    if isinstance(root, _Remembering) and root.unknown:
        raise RewriteError(newer_schema(root.unknown))


def _require_type(value: Any, types: tuple[type, ...], where: str) -> None:
    if not isinstance(value, types):
        expected = types[0].__name__ if len(types) < 8 else "one of its options tables"
        raise UsageError(f"{where} takes {expected}, not {type(value).__name__}")
    if isinstance(value, Table):
        _require_fields(value)


def _require_fields(table: Table) -> None:
    for field in table.FIELDS:
        value, where = getattr(table, field.name), f"{type(table).__name__}.{field.name}"
        if value is field.default:
            continue
        numbers = (float, np.floating, *_NUMBERS) if "f" in field.dtype else _NUMBERS
        _require_type(value, _PYTHON_TYPES.get(field.kind) or field.tables or numbers, where)
        if field.kind in (Kind.TABLES, Kind.STRINGS, Kind.TUPLE):
            items = (str,) if field.kind is Kind.STRINGS else field.tables or numbers
            for item in value:
                _require_type(item, items, f"an item of {where}")
