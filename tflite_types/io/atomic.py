"""Writing a file so that it appears whole or not at all."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from tflite_types.errors import UsageError
from tflite_types.format.source import Origin, let_go_of

_OPEN_FILES_ARE_LOCKED = os.name == "nt"


@contextmanager
def replacing(path: str | os.PathLike[str], origin: Origin | None = None) -> Iterator[IO[bytes]]:
    """A temporary sibling that takes the place of `path` once the block ends without an error.

    If `path` is the `origin`, it must still be the file that was read.
    """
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
            if origin and origin.path == str(target) and target.exists():
                _replace_origin(origin, temporary, path)
            else:
                os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror if target.parent.exists() else "its folder does not exist"
        raise UsageError(f"{path}: cannot write it: {cause or error}") from error


def _replace_origin(origin: Origin, temporary: Path, name: object) -> None:
    with ExitStack() as stack:
        if sys.platform != "win32":  # There, a file that another process has open stays anyway.
            import fcntl

            with suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(stack.enter_context(open(origin.path, "rb")), fcntl.LOCK_EX)
        if origin.was_replaced():
            raise UsageError(
                f"{name}: the file has changed since it was read, and writing it would undo that "
                "change. Rewrite it again, one member at a time."
            )
        written = temporary.stat()
        os.replace(temporary, origin.path)
        origin.status = written


def _copy_owner(old: Path, new: Path) -> None:
    """As far as we may: only root gives a file away, but anyone can choose among their groups."""
    if hasattr(os, "chown"):
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
