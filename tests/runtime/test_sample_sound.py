"""Sound files as sample data."""

import struct
import wave

import numpy as np
import pytest
import soundfile

import tflite_types as tt
from tests.runtime.sample_models import read, taking
from tflite_types.format._generated import metadata as md
from tflite_types.samples.reading import Audio, Images


def write_wav(path, frames, width=2, rate=16000):
    """`frames` are real values, a row for each instant."""
    frames = np.reshape(frames, (len(frames), -1 if len(frames) else 1))
    integers = (np.rint(frames * 2 ** (8 * width - 1)) + 128 * (width == 1)).astype("<i8")
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(integers.reshape(-1, 1).view(np.uint8)[:, :width].tobytes())
    return path


SOUND = np.arange(-20, 20) / 32
STEREO = np.stack([SOUND, -SOUND / 2], 1)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_every_bit_depth_gives_the_same_whole_clips(width, tmp_path):
    got = read(taking((1, 16)), Audio(write_wav(tmp_path / "a.wav", SOUND, width), 16000))
    assert np.array_equal(got, SOUND[:32].reshape(2, 1, 16))


def test_a_wav_of_floats_is_read(tmp_path):
    body = b"WAVEfmt " + struct.pack("<IHHIIHH4sI", 16, 3, 1, 8000, 32000, 4, 32, b"data", 160)
    body += SOUND.astype("<f4").tobytes()
    (tmp_path / "a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    assert np.array_equal(read(taking((40,)), Audio(tmp_path, 8000)), [SOUND])


@pytest.mark.parametrize(
    ("frames", "shape", "more", "expected"),
    [
        (SOUND, (50,), {}, np.pad(SOUND, (0, 10))),
        (SOUND, (1, -1), {}, SOUND[None]),
        (SOUND, (1, 1, 40), {}, SOUND[None, None]),
        (SOUND, (2, 20), {}, SOUND.reshape(2, 20)),
        (SOUND, (1, 40), {"type_": "int16"}, SOUND[None] * 32768),
        (SOUND, (1, 40), {"type_": "int8", "q": (1 / 128, 0)}, SOUND[None]),
        (SOUND, (1, 40, 2), {}, np.stack([SOUND] * 2, 1)[None]),
        (STEREO, (1, 40, 1), {}, SOUND[None, :, None] / 4),
        (STEREO, (40, 2), {}, STEREO),
        (STEREO, (1, 2, 40), {}, STEREO.T[None]),
        (STEREO, (1, 80), {"content": md.AudioProperties(16000, 2)}, STEREO.reshape(1, 80)),
    ],
)
def test_a_clip_takes_the_layout_of_the_input(frames, shape, more, expected, tmp_path):
    got = read(taking(shape, **more), Audio(write_wav(tmp_path / "a.wav", frames), 16000))
    assert np.array_equal(got, [expected])


def test_what_is_no_sound_for_this_model_is_refused(tmp_path):
    def at_16k(name, *written, **more):
        return Audio(write_wav(tmp_path / name, *written, **more), 16000)

    good, plain = at_16k("a.wav", SOUND), taking((1, 40))
    (tmp_path / "text.wav").write_text("not sound")
    soundfile.write(tmp_path / "loud.wav", SOUND * 32768, 16000, "FLOAT")
    for data, model, message in [
        (good.data, plain, r"nothing says that input 'a' takes a waveform.*sample_rate=16000"),
        (good, taking((40,), content=md.AudioProperties(8000, 1)), "metadata, which says 8000"),
        (good, taking((1, 49, 10, 1)), "waveform, not a spectrogram"),
        (at_16k("c.wav", np.zeros((9, 3))), taking((1, 9, 2)), "has 3 channels"),
        (at_16k("d.wav", []), plain, "d.wav: it holds no sound"),
        (at_16k("e.wav", SOUND, rate=2), plain, "2 Hz is too low"),
        (Audio(tmp_path / "text.wav", 16000), plain, "text.wav: expected a sound file"),
        (Audio(tmp_path / "loud.wav", 16000), plain, "loud.wav: its values reach 20480"),
        (at_16k("low.wav", SOUND / 65536, 4), plain, "nothing says what full scale is"),
        (Images(good, (0, 1)), plain, "not for sound"),
        (Audio(np.zeros(40), 16000), plain, "sample_rate= is for sound files"),
    ]:
        with pytest.raises(tt.UsageError, match=message):
            read(model, data)


@pytest.mark.parametrize(
    ("name", "rate"), [("a.wav", 44100), ("a.flac", 48000), ("a.flac", 16000), ("a.aiff", 8000)]
)
def test_sound_is_resampled_without_aliases(name, rate, tmp_path):
    def tone(hertz, at):
        return np.sin(2 * np.pi * hertz * np.arange(at) / at) / 3

    too_high = tone(12000, rate) * (rate > 24000)
    soundfile.write(tmp_path / name, tone(440, rate) + too_high, rate)
    got = read(taking((1, 4000)), Audio(tmp_path, 16000))
    assert got.shape == (4, 1, 4000)
    assert np.allclose(got.ravel()[200:-200], tone(440, 16000)[200:-200], atol=1e-3)


def test_an_mp3_of_variable_bitrate_loses_no_frames(tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", np.sin(np.arange(48000) / 6) / 2, 16000)
    whole, _ = soundfile.read(path, dtype="float32")
    assert np.allclose(read(taking((1, -1)), Audio(path, 16000)).ravel(), whole, atol=1e-4)
