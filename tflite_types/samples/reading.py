"""What the user says of sample files, where neither they nor the model tell how to read them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from tflite_types.advice import option
from tflite_types.errors import UsageError
from tflite_types.samples.images import Scaling

RESIZES = ("stretch", "crop", "letterbox")


@dataclass(frozen=True)
class Images:
    """Sample data that holds pixels, and how an application prepares them for the model.

    `data` is an image, a folder of them, or any other sample data with whole numbers from 0 to 255.
    `pixels` is what 0 and 255 become, such as `(-1, 1)`, or "imagenet" for that mean and deviation.
    `resize` fits a photo to the input: "stretch", "crop" or "letterbox".
    """

    data: Any
    pixels: tuple[float, float] | str | None = None
    resize: str | None = None

    def __post_init__(self) -> None:
        if self.pixels is not None or self.resize is None:
            Scaling.parse(self.pixels)
        if self.resize not in (None, *RESIZES):
            raise UsageError(f"{option('resize')} takes {', '.join(RESIZES)}; got {self.resize!r}")


@dataclass(frozen=True)
class Audio:
    """A sound file or a folder of them, for a model that takes a waveform at this rate in Hz."""

    data: Any
    sample_rate: int

    def __post_init__(self) -> None:
        _require_count("sample_rate", self.sample_rate)


@dataclass(frozen=True)
class Csv:
    """A CSV file or a folder of them.

    `columns` are the ones that the model takes, in its order: by name, or by number from 1 in a
    file without a header. `hop` is the number of rows from the start of one window to the next.
    """

    data: Any
    columns: Sequence[str | int] | None = None
    hop: int | None = None

    def __post_init__(self) -> None:
        if self.columns is not None:
            if not (isinstance(self.columns, list | tuple) and self.columns):
                raise UsageError(f"{option('columns')} is a list of names; got {self.columns!r}")
        if self.hop is not None:
            _require_count("hop", self.hop)


@dataclass(frozen=True)
class Text:
    """A .txt or .jsonl file, a folder of them, or a list of strings.

    `tokenizer` is the path of a tokenizer.json, a SentencePiece model or a vocab.txt, for a model
    that does not come with its own.
    """

    data: Any
    tokenizer: str | os.PathLike[str] | None = None


def _require_count(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and 0 < int(value) < 1 << 31):
        raise UsageError(f"{option(name)} takes a whole number above 0; got {value!r}")


class Reading(NamedTuple):
    """All that `Images`, `Audio`, `Csv` and `Text` say of some data."""

    scaling: Scaling | None = None
    resize: str | None = None
    sample_rate: int | None = None
    columns: list[str] | None = None
    hop: int | None = None
    tokenizer: str | os.PathLike[str] | None = None
    is_text: bool = False


def unwrapped(data: Any) -> tuple[Any, Reading]:
    if not isinstance(data, Images | Audio | Csv | Text):
        return data, Reading()
    inner, reading = unwrapped(data.data)
    if isinstance(data, Images):
        scaling = None if data.pixels is None else Scaling.parse(data.pixels)
        return inner, reading._replace(scaling=scaling, resize=data.resize)
    if isinstance(data, Audio):
        return inner, reading._replace(sample_rate=int(data.sample_rate))
    if isinstance(data, Text):
        return inner, reading._replace(tokenizer=data.tokenizer, is_text=True)
    columns = [str(column).strip() for column in data.columns or ()] or None
    return inner, reading._replace(columns=columns, hop=data.hop)
