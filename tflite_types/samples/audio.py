"""Sound files as a model's waveform input."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tflite_types.advice import option, spell
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.format._generated import metadata as md
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import properties
from tflite_types.samples.files import reading
from tflite_types.samples.images import tensor_sizes
from tflite_types.text import short

_SOUND = "a sound file"

_BLOCK_FRAMES = 4096

_LOUDEST = 2.0
"""Full scale is 1. A float file, or the decoder of a lossy one, may overshoot that a little."""

_QUIETEST = 2.0**-16
"""16-bit values in a 32-bit file stay below this, and so below one step of a 16-bit file."""

_MOST_UPSAMPLING = 24
"""From 8 kHz to 192 kHz."""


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


def waveform_rate(tensor: Tensor, table: md.TensorMetadata | None, given: int | None) -> int:
    """A flat input may as well take features, so the user or the metadata has to give a rate."""
    audio = properties(table, md.AudioProperties)
    stated = audio.sample_rate if audio else 0
    if given and stated and given != stated:
        raise UsageError(
            f"{option('sample_rate', given)} contradicts the model's metadata, which says "
            f"{stated} Hz. Leave it out: the files are resampled."
        )
    if not (given or stated):
        example = spell("Audio(DATA, sample_rate=16000)", "--sample-rate 16000")
        raise UsageError(
            f"nothing says that input {short(tensor.name)!r} takes a waveform. If it does, give "
            f"the rate that the model was trained with: {example}. If it takes features, such as "
            "a spectrogram, compute them as your application does and save them with numpy.save."
        )
    return given or stated


class SoundReader:
    """Resamples files to one rate, and cuts them into clips."""

    def __init__(self, tensor: Tensor, layout: WaveLayout, rate: int) -> None:
        self._layout, self._rate, self._as_integers = layout, rate, not tensor.is_real

    def clips(self, file: Path) -> Iterator[Array]:
        """Yield the file's whole clips. A file too short for one is padded with silence."""
        length, count = self._layout.length, 0
        pending: list[Array] = []
        for block in self._blocks(file):
            pending.append(block)
            if 0 < length <= sum(map(len, pending)):
                frames = np.concatenate(pending)
                whole = len(frames) // length
                yield from map(self._clip, np.split(frames[: whole * length], whole))
                pending, count = [frames[whole * length :]], count + whole
        if not count:
            if not any(map(len, pending)):
                raise UsageError(f"{file}: it holds no sound")
            yield self._clip(np.concatenate(pending))

    def _blocks(self, file: Path) -> Iterator[Array]:
        with reading(file, _SOUND), open(file, "rb") as stream:
            import soundfile
            import soxr

            try:
                sound = soundfile.SoundFile(stream.fileno(), closefd=False)
            except soundfile.LibsndfileError as error:
                raise ValueError(error.error_string.rstrip(".")) from error
            with sound:
                self._check(file, sound)
                # Otherwise soundfile seeks after each read, which makes an MP3 lose frames.
                sound.seekable = lambda: False
                resampler = soxr.ResampleStream(sound.samplerate, self._rate, sound.channels)
                peak = 0.0
                while len(frames := sound.read(_BLOCK_FRAMES, "float32", always_2d=True)):
                    peak = max(peak, float(np.abs(frames).max()))
                    yield resampler.resample_chunk(frames)
                _require_full_scale(file, peak)
                yield resampler.resample_chunk(frames, last=True)

    def _check(self, file: Path, sound: Any) -> None:
        wanted = self._layout.channels
        if sound.channels != wanted and 1 not in (sound.channels, wanted):
            raise UsageError(
                f"{file}: it has {sound.channels} channels, but the model takes {wanted}"
            )
        if sound.samplerate * _MOST_UPSAMPLING < self._rate:
            raise UsageError(
                f"{file}: its sample rate of {sound.samplerate} Hz is too low to resample "
                f"to the model's {self._rate} Hz"
            )

    @np.errstate(all="ignore")
    def _clip(self, frames: Array) -> Array:
        layout = self._layout
        if frames.shape[1] != layout.channels:
            frames = frames.mean(1, keepdims=True).repeat(layout.channels, 1)
        frames = np.pad(frames, [(0, max(layout.length - len(frames), 0)), (0, 0)])
        if self._as_integers:
            frames = np.clip(np.rint(frames * 32768), -32768, 32767)
        return (frames.T if layout.channels_first else frames).reshape(layout.shape)


def _require_full_scale(file: Path, peak: float) -> None:
    if peak > _LOUDEST or 0 < peak <= _QUIETEST:
        raise UsageError(
            f"{file}: its values reach {peak:.6g}, but sound spans -1..1, so nothing says "
            "what full scale is. Scale the file, or save what the model takes with numpy.save."
        )
