"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tflite_types.errors import UsageError
from tflite_types.format.source import let_go_of

_OPEN_FILES_ARE_LOCKED = os.name == "nt"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A temporary sibling that takes the place of `path` once the block ends without an error."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{target.name[:100]}.{os.urandom(4).hex()}.tmp"
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise UsageError(f"{path}: cannot write it: it is a folder. Name a file in it.")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise UsageError(f"{path}: cannot write it: it is read-only or not a regular file")
        try:
            with open(temporary, "x+b") as file:
                yield file
            if target.exists():
                _copy_owner(target, temporary)
                shutil.copymode(target, temporary)
            if _OPEN_FILES_ARE_LOCKED:
                let_go_of(target)
            os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror if target.parent.exists() else "its folder does not exist"
        raise UsageError(f"{path}: cannot write it: {cause or error}") from error


def _copy_owner(old: Path, new: Path) -> None:
    """As far as we may: only root gives a file away, but anyone can choose among their groups."""
    if hasattr(os, "chown"):
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
