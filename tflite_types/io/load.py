"""Opening a model from whatever the caller has."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, Self

from tflite_types.advice import option, spell
from tflite_types.errors import ModelError, UsageError, suggest
from tflite_types.format.source import CHUNK_BYTES, Origin, Source, Storage
from tflite_types.graph.model import Model, handed_out
from tflite_types.io.containers.base import is_model
from tflite_types.io.from_tables import read_model

if TYPE_CHECKING:
    from tflite_types.io.containers.members import Located

_NAMES_SHOWN = 30


def load(source: Any, *, member: str | None = None) -> Model:
    """Open a model from a path, bytes, a binary file or a `tflite.Model`.

    The content may be a .tflite file, a C array, JSON, a .task bundle or a .litertlm file. If it
    holds several models, `member` names one. The structure is verified now, and raises ModelError
    if unsound; weights are read on demand.
    """
    with Input(source) as opened:
        return handed_out(opened.model(member))


@dataclass(frozen=True)
class Member:
    """A model in a container, under the name that `load` takes as `member`."""

    name: str
    size: int


def members(source: Any) -> list[Member]:
    """The models in a container or in C source. A bare .tflite file has none."""
    with Input(source) as opened:
        return [Member(found.name, found.size) for found in opened.members]


class Input:
    """An open input and the models in it. Those taken from it outlive the `with` block."""

    def __init__(self, source: Any) -> None:
        self._source = _open_source(source)
        self.name = self._source.name
        self.members: list[Located] = []
        """Empty for a bare model."""
        self.warnings: list[str] = []
        """What was odd about the way in which the last model taken was stored."""

    def __enter__(self) -> Self:
        with self._source.storage, self._blamed(self.name):
            if not is_model(self._source.read(0, 8).tobytes()):
                self._look_inside()
            self._source.storage.hold()
        return self

    def _look_inside(self) -> None:
        from tflite_types.io.containers.members import find_members
        from tflite_types.io.json_form import reading

        if reading.is_json(self._source):
            self._source = Source(Storage(reading.model_bytes(self._source)), self.name)
        else:
            self.members = find_members(self._source)

    def __exit__(self, *_: object) -> None:
        self._source.storage.release()

    @property
    def is_one_program(self) -> bool:
        """Whether its models are the sections of a .litertlm file, which work together."""
        return bool(self.members) and all(
            each.outermost.SUFFIX == ".litertlm" and len(each.route) == 1 for each in self.members
        )

    def offers(self, member: str | None) -> bool:
        return member is not None and bool(self._matches(member))

    def model(self, member: str | None = None) -> Model:
        chosen, source = self._choose(member), self._source
        with ExitStack() as stack:
            if chosen:
                with self._blamed(self.name):
                    source = stack.enter_context(chosen.opened())
                self.warnings = source.container.warnings(source.index)
            with self._blamed(source.name):
                return read_model(source)

    def _matches(self, member: str) -> list[Located]:
        exact = [m for m in self.members if m.name == member]
        return exact or [m for m in self.members if m.name.endswith(f"/{member}")]

    def _choose(self, member: str | None) -> Located | None:
        if not self.members:
            if member is not None:
                raise UsageError(
                    f"{self.name}: this is a model, not a container: drop {option('member')}"
                )
            return None
        found = self.members if member is None else self._matches(member)
        if len(found) == 1:
            return found[0]
        names = [m.name for m in found or self.members]
        if member is None:
            problem = f"it holds {len(found)} models."
        elif found:
            problem = f"{len(found)} of its models are named {member!r}."
        else:
            problem = f"it has no model {member!r}.{suggest(member, names[:_NAMES_SHOWN])}"
        listed = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        how = spell("as `member`", "with --member")
        raise UsageError(f"{self.name}: {problem} Pick one {how}: {listed}")

    @contextmanager
    def _blamed(self, name: str) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            notes = "".join(f" (Also, {warning}.)" for warning in self.warnings)
            raise ModelError(f"{name}: {error}{notes}") from error


def _spool(stream: IO[bytes], name: str) -> Source:
    if isinstance(stream, io.IOBase) and (stream.closed or not stream.readable()):
        raise UsageError(f'{name}: the file is not open for reading: open it with "rb"')
    try:
        if isinstance(stream.read(0), str):
            raise UsageError(f'{name}: the file is open as text: open it with "rb"')
        return Source(Storage.spool(iter(lambda: stream.read(CHUNK_BYTES) or b"", b"")), name)
    except OSError as error:
        cause = error.strerror or error
        raise ModelError(f"{name}: cannot read it into a temporary file: {cause}") from error


def _open_source(source: Any) -> Source:
    if isinstance(source, bytes | bytearray | memoryview):
        return Source(Storage(bytes(source)), "<bytes>")
    if isinstance(source, str | os.PathLike):
        return _open_path(os.fspath(source))
    if hasattr(source, "read"):
        return _spool(source, str(getattr(source, "name", "<stream>")))

    import tflite

    if isinstance(source, tflite.Model):
        return Source(Storage(bytes(source._tab.Bytes)), "<tflite.Model>")
    raise UsageError(f"cannot load a model from {type(source).__name__}: give a path or bytes")


def _open_path(path: str) -> Source:
    if os.path.isdir(path):
        saved_model = os.path.exists(os.path.join(path, "saved_model.pb"))
        advice = "Convert this SavedModel first" if saved_model else "Name a .tflite file in it"
        raise ModelError(f"{path}: this is a folder, not a model file. {advice}.")
    try:
        file = open(path, "rb", buffering=0)  # noqa: SIM115 - the Storage closes it.
    except OSError as error:
        raise ModelError(f"{path}: cannot read it: {error.strerror}") from error
    if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
        storage = Storage(file)
        storage.origin = Origin(path, status)
        storage.outlast_clock_tick()
        return Source(storage, path)
    with file:
        return _spool(file, path)
