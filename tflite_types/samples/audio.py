"""WAV files as a model's waveform input."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import properties
from tflite_types.samples.files import reading
from tflite_types.samples.images import tensor_sizes

_WAV = "a WAV file"


class WaveLayout(NamedTuple):
    """How an input holds one audio clip. A length of -1 means that any length fits."""

    length: int
    channels: int
    channels_first: bool
    shape: list[int]
    batched: bool

    @classmethod
    def of(cls, tensor: Tensor, table: md.TensorMetadata | None) -> WaveLayout | None:
        if not (tensor.is_real or tensor.type == TensorType.INT16):
            return None
        audio = properties(table, md.AudioProperties)
        stated = audio.channels if audio else 0
        sizes, most_channels = tensor_sizes(tensor), max(stated, 2)
        batched = any(size < 0 or size > most_channels for size in sizes[1:])
        shape = sizes[batched:]
        long = [size for size in shape if size < 0 or size > most_channels]
        few = [size for size in shape if 1 < size <= most_channels]
        if len(long) != 1 or len(few) > 1 or 0 in sizes:
            return None
        if few:
            return cls(long[0], few[0], shape.index(few[0]) < shape.index(long[0]), shape, batched)
        channels = stated or 1  # Several on one axis take turns, as they do in the file.
        if long[0] > 0 and long[0] % channels:
            return None
        return cls(long[0] // channels, channels, False, shape, batched)


class WavReader:
    """Holds all files to one sample rate: the model's, or else that of the first."""

    def __init__(self, tensor: Tensor, table: md.TensorMetadata | None, layout: WaveLayout) -> None:
        audio = properties(table, md.AudioProperties)
        self._layout, self._as_integers = layout, not tensor.is_real
        self._rate, self._rate_from = audio.sample_rate if audio else 0, "the model's metadata says"

    def clips(self, file: Path) -> Iterator[Array]:
        """Yield the file's whole clips. A file too short for one is padded with silence."""
        length = self._layout.length
        with reading(file, _WAV):
            import soundfile

            stream = open(file, "rb")  # noqa: SIM115
        with stream:
            with reading(file, _WAV):
                try:
                    sound = soundfile.SoundFile(stream.fileno(), closefd=False)
                except soundfile.LibsndfileError as error:
                    raise ValueError(error.error_string.rstrip(".")) from error
            with sound:
                self._check(file, sound.samplerate, sound.channels)
                count = 0
                while True:
                    with reading(file, _WAV):
                        frames = sound.read(
                            length if length > 0 else sound.frames, "float32", always_2d=True
                        )
                    if not len(frames) or (count and len(frames) < length):
                        break
                    count += 1
                    yield self._clip(frames)
        if not count:
            raise UsageError(f"{file}: it holds no sound")

    def _check(self, file: Path, rate: int, channels: int) -> None:
        if not self._rate:
            self._rate, self._rate_from = rate, f"{file} has"
        if rate != self._rate:
            raise UsageError(
                f"{file}: its sample rate is {rate} Hz, but {self._rate_from} {self._rate} Hz. "
                "Resample the files to the rate that the model was trained with."
            )
        wanted = self._layout.channels
        if channels != wanted and 1 not in (channels, wanted):
            raise UsageError(f"{file}: it has {channels} channels, but the model takes {wanted}")

    @np.errstate(all="ignore")
    def _clip(self, frames: Array) -> Array:
        layout = self._layout
        if frames.shape[1] != layout.channels:
            frames = frames.mean(1, keepdims=True).repeat(layout.channels, 1)
        frames = np.pad(frames, [(0, max(layout.length - len(frames), 0)), (0, 0)])
        if self._as_integers:
            frames = np.clip(np.rint(frames * 32768), -32768, 32767)
        return (frames.T if layout.channels_first else frames).reshape(layout.shape)
