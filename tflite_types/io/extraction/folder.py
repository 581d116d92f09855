"""Writing a model's associated files to a folder that they cannot leave."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from tflite_types.errors import UsageError
from tflite_types.format.archive import Archive
from tflite_types.format.source import Source
from tflite_types.io.atomic import replacing
from tflite_types.io.names import Names

_MAX_NAME_BYTES = 200
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|\Z)")


def write_files(archive: Archive, folder: Path, reading: Source | None) -> list[dict[str, Any]]:
    """Write each file directly in the folder, under a name that is valid on every system."""
    members = [member for member in archive.members if not member.filename.endswith("/")]
    wanted = [_plain_name(member.filename) for member in members]
    names = Names(wanted, lambda name: unicodedata.normalize("NFD", name.upper()).casefold())
    targets = [folder / names.claim(*os.path.splitext(name)) for name in wanted]
    for target in targets:
        if os.path.islink(target) or (reading and reading.storage.is_file(target)):
            what = "a symbolic link" if os.path.islink(target) else "the model itself"
            raise UsageError(f"{target}: cannot write it: it is {what}. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder}: cannot make this folder: {error.strerror}") from error
    for member, target in zip(members, targets, strict=True):
        with replacing(target) as file:
            file.writelines(archive.chunks(member))
    return [
        {"name": member.filename, "file": target.name, "size": member.file_size}
        for member, target in zip(members, targets, strict=True)
    ]


def _plain_name(path: str) -> str:
    name = re.split(r"[/\\]", path)[-1]
    name = "".join(c if c.isprintable() and c not in '<>:"|?*~' else "_" for c in name)
    name = name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").strip(". ") or "file"
    return f"_{name}" if _DEVICE.match(name) else name
