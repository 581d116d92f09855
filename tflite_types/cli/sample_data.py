"""The sample data of `rewrite` and `compare`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tflite_types.advice import option
from tflite_types.cli import options, output
from tflite_types.errors import UsageError

FORMS = "images, sound, CSV, text, .npy or .npz; one file or a folder"

_OPTIONS = (
    options.value(
        "--pixels",
        "MIN:MAX|imagenet",
        "The values that the model takes for pixels 0 and 255. By default, what its metadata says.",
        shell_complete=options.completing("0:1", "-1:1", "0:255", "imagenet"),
    ),
    options.choice(
        "--resize", ("stretch", "crop", "letterbox"), "How a photo is fitted to the input."
    ),
    options.value("--sample-rate", "HZ", "The input is a waveform at this rate.", type=int),
    options.value("--columns", "A,B,C", "The CSV columns that the model takes, in its order."),
    options.value("--hop", "N", "The CSV rows from one window to the next.", type=int),
    options.value(
        "--tokenizer", "FILE", "For text, if the model comes with none.", type=options.FILE
    ),
)


class Flags(NamedTuple):
    """How to read the samples."""

    pixels: str | None
    resize: str | None
    sample_rate: int | None
    columns: str | None
    hop: int | None
    tokenizer: str | None


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as one argument, `sample_flags`."""

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        found = Flags(*(given.pop(name) for name in Flags._fields))
        command(sample_flags=found, **given)

    decorated: Callable[..., None] = gathering
    for add in reversed(_OPTIONS):
        decorated = add(decorated)
    return decorated


def prepare(paths: Sequence[str | None], flags: Flags) -> list[Any]:
    """For each path, what the library takes as sample data. None and "" stay as they are.

    Warns of the files that are passed over, once for each folder.
    """
    given = [name for name, value in flags._asdict().items() if value is not None]
    if not any(paths):
        if given:
            raise UsageError(f"{option(given[0])} goes with sample data")
        return list(paths)
    from tflite_types.samples.files import Kind, list_files
    from tflite_types.samples.samples import KINDS_BY_OPTION

    listings = {path: list_files(Path(path)) for path in paths if path}
    for listing in listings.values():
        if note := listing.note():
            output.complain("warning", note)
    own = dict.fromkeys(listings, flags)
    for name in given:
        # Where no path has the option's kind of file, the library takes it or says why not.
        kind = KINDS_BY_OPTION.get(name, Kind.IMAGE)
        others = [path for path, listing in listings.items() if listing.kind is not kind]
        for path in others if len(others) < len(listings) else ():
            own[path] = own[path]._replace(**{name: None})
            note = f"{option(name)} applies to the {kind.noun}s, not to these values"
            output.complain("warning", f"{path}: {note}")
    return [path and _wrapped(path, own[path]) for path in paths]


def _wrapped(data: Any, flags: Flags) -> Any:
    from tflite_types.samples.reading import Audio, Csv, Images, Text

    if flags.tokenizer is not None:
        data = Text(data, flags.tokenizer)
    if flags.columns is not None or flags.hop is not None:
        data = Csv(data, None if flags.columns is None else flags.columns.split(","), flags.hop)
    if flags.sample_rate is not None:
        data = Audio(data, flags.sample_rate)
    if flags.pixels is not None or flags.resize is not None:
        data = Images(data, flags.pixels, flags.resize)
    return data
