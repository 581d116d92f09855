"""The sample data of `rewrite` and `compare`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tflite_types.cli import options, output
from tflite_types.errors import UsageError

FORMS = "images, WAV, CSV, .npy or .npz; one file or a folder"

pixels = options.value(
    "--pixels",
    "MIN:MAX|imagenet",
    "The values that the model takes for pixels 0 and 255. By default, what its metadata says.",
    shell_complete=options.completing("0:1", "-1:1", "0:255", "imagenet"),
)


def prepare(paths: Sequence[str | None], pixels: str | None) -> list[Any]:
    """For each path, what the library takes as sample data. None and "" stay as they are.

    Warns of the files that are passed over, once for each folder.
    """
    if not any(paths):
        if pixels is not None:
            raise UsageError("--pixels goes with sample data")
        return list(paths)
    from tflite_types.samples.files import Kind, list_files
    from tflite_types.samples.images import Images

    listings = {path: list_files(Path(path)) for path in paths if path}
    for listing in listings.values():
        if note := listing.note():
            output.complain("warning", note)
    if pixels is None:
        return list(paths)
    scaled = [path for path in listings if listings[path].kind is Kind.IMAGE] or list(listings)
    for path in listings.keys() - scaled:
        output.complain("warning", f"{path}: --pixels applies to the images, not to these values")
    return [Images(path, pixels) if path in scaled else path for path in paths]
