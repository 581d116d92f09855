"""Images as sample data, folders, and what holds for every kind of file."""

import os
import struct
import tracemalloc
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import tflite_types as tt
from tests.builder import Builder
from tests.runtime.sample_models import read, taking
from tests.runtime.test_sample_sound import SOUND, write_wav
from tests.support import CLASSIFIER, public_model
from tflite_types.format._generated import metadata as md
from tflite_types.runtime.session import to_stored
from tflite_types.samples.files import list_files
from tflite_types.samples.reading import Audio, Images
from tflite_types.samples.samples import read_samples

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = PIXELS[..., 0]


def save(path, image=PIXELS, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def raw(path, shape=(1, 6, 8, 3)):
    return read(taking(shape), Images(path, (0, 255)))


STORED_FOR_ORIENTATION = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.transpose(1, 0, 2),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_a_picture_is_turned_upright(orientation, suffix, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = STORED_FOR_ORIENTATION[orientation]
    path = save(tmp_path / f"a.{suffix}", stored, exif=exif, lossless=True)
    assert np.array_equal(raw(path)[0, 0], PIXELS)


def test_a_large_photo_is_turned_and_resized(tmp_path):
    upright, exif = np.zeros((600, 400, 3), np.uint8), Image.Exif()
    upright[:300, :, 0] = upright[:, :200, 2] = 255
    exif[0x0112] = 6
    (got,) = raw(save(tmp_path / "a.JPG", np.rot90(upright), exif=exif))[0]
    corners = got[[0, 0, -1, -1], [0, -1, 0, -1]]
    assert np.allclose(corners, [[255, 0, 255], [255, 0, 0], [0, 0, 255], [0, 0, 0]], atol=3)


def palette():
    image = Image.frombytes("P", (8, 6), bytes(range(48)))
    image.putpalette(PIXELS.tobytes())
    image.info["transparency"] = b"\xff" * 47 + b"\0"
    return image


ALPHA = np.array([255] * 47 + [0], np.uint8).reshape(6, 8)
ON_WHITE = np.where(ALPHA[..., None], PIXELS, 255)
AS_GREY = np.dstack([GREY] * 3)
COLOURS = {
    "grey.png": (GREY, AS_GREY),
    "grey_alpha.png": (np.dstack([GREY, ALPHA]), ON_WHITE[..., [0, 0, 0]]),
    "bilevel.bmp": (GREY > 127, (AS_GREY > 127) * 255),
    "rgba.png": (np.dstack([PIXELS, ALPHA]), ON_WHITE),
    "opaque.png": (np.dstack([PIXELS, GREY * 0 + 255]), PIXELS),
    "palette.png": (palette(), ON_WHITE),
    "16_bits.png": (GREY * np.uint16(257), AS_GREY),
    "16_bits.pgm": (GREY * np.uint16(257), AS_GREY),
    "16_bits_big_endian.tif": ((GREY * np.uint16(257)).astype(">u2"), AS_GREY),
    "cmyk.tif": (
        Image.frombytes("CMYK", (8, 6), np.dstack([255 - PIXELS, 0 * GREY]).tobytes()),
        PIXELS,
    ),
}


@pytest.mark.parametrize("name", COLOURS)
def test_every_kind_of_colour_becomes_rgb(name, tmp_path):
    stored, expected = COLOURS[name]
    assert np.array_equal(raw(save(tmp_path / name, stored))[0, 0], expected)


def test_a_heic_photo_is_read_upright_and_registers_nothing(tmp_path, monkeypatch):
    upright, exif = np.zeros((96, 128, 3), np.uint8), Image.Exif()
    upright[:48, :, 0] = upright[:, :64, 2] = 255
    exif[0x0112] = 6
    stored = pillow_heif.from_bytes("RGB", (96, 128), np.rot90(upright).tobytes())
    stored.save(tmp_path / "IMG_1.HEIC", quality=-1, exif=exif.tobytes())
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)  # Other libraries register it.
    corners = raw(tmp_path)[0, 0][[0, 0, -1, -1], [0, -1, 0, -1]]
    assert np.allclose(corners, [[255, 0, 255], [255, 0, 0], [0, 0, 255], [0, 0, 0]], atol=4)
    assert "HEIF" not in Image.OPEN


@pytest.mark.filterwarnings("error")
def test_a_photo_of_200_megapixels_is_read(tmp_path):
    path = save(tmp_path / "a.jpg", Image.new("L", (16320, 12240), 200))
    assert (raw(path) == 200).all()
    with pytest.raises(tt.UsageError, match=r"any size.*16320x12240.*Shape\("):
        raw(path, (1, -1, -1, 3))


def write_16_bit_colour(path, pixels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 6, 16, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)
    return path


def test_a_picture_that_may_be_read_in_two_ways_says_why(tmp_path):
    deep = PIXELS.astype(np.uint16)
    assert np.array_equal(raw(write_16_bit_colour(tmp_path / "a.png", deep * 257))[0, 0], PIXELS)
    for path, message in [
        (save(tmp_path / "ink.png", np.dstack([PIXELS * 0, GREY])), "one colour on a transparent"),
        (save(tmp_path / "chalk.png", np.dstack([GREY * 0 + 255, GREY])), "one colour on a"),
        (save(tmp_path / "12.png", deep[..., 0] * 16), "data of fewer bits"),
        (write_16_bit_colour(tmp_path / "12_rgb.png", deep * 16), "data of fewer bits"),
        (save(tmp_path / "32.tif", GREY.astype(np.int32)), "32-bit"),
    ]:
        with pytest.raises(tt.UsageError, match=message):
            raw(path)


WIDE = np.repeat([[50, 100, 100, 150]], 2, 0).repeat(8, 0).repeat(8, 1).astype(np.uint8)
CORNERS_BY_RESIZE = {"stretch": [50, 150], "crop": [100, 100], "letterbox": [0, 0]}


def test_a_photo_is_resized_as_asked_and_else_in_every_way_for_calibration(tmp_path):
    def corners(data, **more):
        return read(taking((1, 16, 16, 1)), data, **more)[:, 0, 0, [0, -1], 0].tolist()

    save(tmp_path / "0.png", WIDE)
    for resize, expected in CORNERS_BY_RESIZE.items():
        assert corners(Images(tmp_path, (0, 255), resize), resize=None) == [expected]
    plain, every = Images(tmp_path, (0, 255)), list(CORNERS_BY_RESIZE.values())
    assert corners(plain) == every[:1]
    with read_samples(taking((1, 16, 16, 1)), plain, resize=None) as samples:
        assert [
            x.values[0][0, 0, [0, -1], 0].tolist() for x in samples.copy().variants(0)
        ] == every[1:]
    for number in range(1, 6):
        save(tmp_path / f"{number}.png", WIDE)
    assert corners(plain, resize=None) == every * 2
    boxed = read(taking((1, 16, 16, 1)), Images(tmp_path, (0, 255), "letterbox"))[0, 0, :, 8, 0]
    assert boxed.tolist() == [0] * 4 + [100] * 8 + [0] * 4
    assert raw(tmp_path, (1, 4, -1, 1)).shape == (6, 1, 4, 8, 1)


def test_calibrated_ranges_hold_the_bars_of_a_letterbox(tmp_path):
    for number in range(4):  # Only the first gets bars, and its turn is to be stretched.
        save(tmp_path / f"{number}.png", WIDE[:, ::2] + number if number else WIDE)
    b = Builder()
    x = b.input((1, 16, 16, 1))
    model = tt.load(b.finish(b.op("ADD", [x, x], (1, 16, 16, 1))))

    def on_letterboxed(resize):
        step = tt.Activations("int8", Images(tmp_path, (-9, -1), resize))
        boxed = Images(tmp_path, (-9, -1), "letterbox")
        return tt.compare(model, tt.rewrite(model, step)[0], data=boxed).outputs[0].sqnr_db

    assert on_letterboxed("stretch") < 25 and on_letterboxed(None) > 40


LUMA = PIXELS @ [0.299, 0.587, 0.114]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 3, 6, 8), PIXELS.transpose(2, 0, 1)[None]),
        ((3, 6, 8), PIXELS.transpose(2, 0, 1)),
        ((6, 8, 3), PIXELS),
        ((-1, -1, -1, 3), PIXELS[None]),
        ((1, 6, 8, 4), np.dstack([PIXELS, np.full((6, 8), 255)])[None]),
        ((1, 6, 8, 1), LUMA[None, ..., None]),
        ((1, 1, 6, 8), LUMA[None, None]),
        ((-1, 6, 8), LUMA[None]),
    ],
)
def test_a_picture_takes_the_layout_of_the_input(shape, expected, tmp_path):
    (got,) = raw(save(tmp_path / "a.png"), shape)
    assert got.shape == expected.shape and np.allclose(got, expected, atol=0.51)


IMAGENET = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
RGB = md.ImageProperties()


@pytest.mark.parametrize(
    ("pixels", "metadata", "expected"),
    [
        ("-1:1", {}, PIXELS / 127.5 - 1),
        ((1, 0), {}, 1 - PIXELS / 255),
        ("imagenet", {}, IMAGENET),
        ((0, 1), {"norm": ([127.5], [127.5])}, PIXELS / 255),
        (None, {"norm": ([127.5], [127.5]), "stats": [0, 255]}, PIXELS / 127.5 - 1),
        (None, {"norm": ([1, 2, 3], [4, 5, 6])}, (PIXELS - np.array([1, 2, 3])) / [4, 5, 6]),
        (None, {"content": RGB, "stats": [-2, 2]}, PIXELS / 63.75 - 2),
    ],
)
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_the_range_is_the_given_one_or_the_metadatas(pixels, metadata, expected, axes, tmp_path):
    path, expected = save(tmp_path / "a.png"), expected.transpose(axes)
    model = taking((1, *expected.shape), **metadata)
    assert np.allclose(read(model, Images(path, pixels) if pixels else path), expected, atol=1e-5)


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"content": RGB},
        {"norm": ([0], [0])},
        {"stats": [1, 1]},
        {"type_": "uint8"},
        {"type_": "int8", "q": (1 / 255, -128)},
    ],
)
def test_without_a_range_it_asks(metadata, tmp_path):
    with pytest.raises(tt.UsageError, match=r"does not say.*Images\(DATA, pixels=\(0, 1\)\)"):
        read(taking((1, 6, 8, 3), **metadata), save(tmp_path / "a.png"))


@pytest.mark.parametrize(
    ("input_", "pixels", "offset"),
    [
        ({"type_": "uint8", "q": (1 / 128, 128), "content": RGB, "norm": ([127.5], [127.5])}, 0, 0),
        ({"type_": "int8", "q": (1 / 255, -128), "norm": ([0], [255])}, None, -128),
        ({"type_": "int8", "q": (0.5, 3), "stats": [-128, 127]}, None, -128),
        ({"type_": "int8", "q": (1, -128)}, (0, 255), -128),
        ({"type_": "uint8"}, (0, 255), 0),
    ],
)
def test_an_integer_input_gets_the_right_integers(input_, pixels, offset, tmp_path):
    model, path = taking((1, 6, 8, 3), **input_), save(tmp_path / "a.png")
    (got,) = read(model, Images(path, pixels) if pixels else path)
    assert np.array_equal(to_stored(model.inputs[0], got)[0], PIXELS.astype(int) + offset)


def test_pixels_may_come_as_arrays():
    model = taking((1, 6, 8, 3))
    assert np.allclose(read(model, Images({"x": PIXELS[None], "y": [1]}, "imagenet")), IMAGENET)
    with pytest.raises(tt.UsageError, match="whole numbers from 0 to 255"):
        read(model, Images(PIXELS / 255, (0, 1)))


@pytest.mark.parametrize("pixels", ["1", "0:1:2", "a:b", "1:1", "0:inf", (0,), None, 3])
def test_a_malformed_range_is_refused(pixels):
    with pytest.raises(tt.UsageError, match="pixels is a range"):
        Images("photos", pixels)


def test_what_is_no_picture_for_this_model_is_refused(tmp_path):
    good = save(tmp_path / "a.png")
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:100])
    for path, shapes, pixels, message in [
        (tmp_path, [(1, 6, 8, 3)], (0, 1), "cut.png: expected an image"),
        (tmp_path / "no.jpg", [(1, 6, 8, 3)], (0, 1), "no.jpg: cannot read it"),
        (save(tmp_path / "f.tif", GREY / np.float32(9)), [(1, 6, 8, 3)], (0, 1), "what white is"),
        (good, [(1, 48)], (0, 1), "images need a model with one input"),
        (good, [(1, 6, 8, 3), (1, 2)], (0, 1), "images need a model with one input"),
        (good, [(1, 6, 8, 1)], "imagenet", "for 3 colours"),
    ]:
        with pytest.raises(tt.UsageError, match=message):
            read(taking(*shapes), Images(path, pixels))


def test_a_folder_is_read_in_the_order_of_names_and_the_rest_counted(tmp_path):
    names = ["B.png", "a/deep/z.bmp", "a/x.PNG", "a-b/x.png", "c.png"]
    for shade in (3, 0, 4, 2, 1):
        save(tmp_path / names[shade], np.full((2, 2), shade, np.uint8))
    for other in ("a/._x.png", "labels.csv", "notes.txt", "d.svg"):
        (tmp_path / other).write_text("1,2")
    save(tmp_path / ".thumbnails/a.png")
    if os.name == "posix":
        (tmp_path / "a/up").symlink_to(tmp_path)
    assert raw(tmp_path)[:, 0, 0, 0, 0].tolist() == [0, 1, 2, 3, 4]
    assert "reading 5 images; passed over 4 other files" in list_files(tmp_path).note()
    assert raw(tmp_path, (3, 6, 8, 3))[..., 0, 0, 0].tolist() == [[0, 1, 2], [3, 4, 3]]
    np.save(tmp_path / "made.npy", PIXELS)
    assert "reading 1 NumPy file; passed over 9 other files" in list_files(tmp_path).note()


def test_a_folder_without_samples_says_what_it_has(tmp_path):
    (tmp_path / "a.svg").touch()
    with pytest.raises(tt.UsageError, match=r"no samples.*only 1 other file \(a.svg\)"):
        raw(tmp_path)


def test_every_pass_and_verify_take_images(tmp_path):
    pictures = np.random.default_rng(0).integers(0, 256, (4, 16, 16, 3), np.uint8)
    for number, picture in enumerate(pictures):
        save(tmp_path / f"{number}.png", picture)
    with tt.load(CLASSIFIER) as model:
        results = [
            tt.rewrite(model, tt.Activations("int8", data))[0]
            for data in (pictures / 255, tmp_path, Images(tmp_path, (0, 1)))
        ]
        assert len({tt.to_bytes(result) for result in results}) == 1
        assert "on 4 samples" in tt.verify(model, results[0], Images(tmp_path, "0:1")).message


def test_published_metadata_is_understood(tmp_path):
    with tt.load(public_model("support/yamnet_audio_classifier_with_metadata")) as model:
        assert read(model, write_wav(tmp_path / "a.wav", SOUND)).shape == (1, 15600)
        assert len(read(model, write_wav(tmp_path / "a.wav", np.zeros(90_000), rate=44100))) == 2
    with tt.load(public_model("support/mobilenet_v1_0.25_224_1_metadata_1")) as model:
        assert np.allclose(read(model, save(tmp_path / "a.png", GREY * 0 + 51)), -0.6)


@pytest.mark.parametrize("kind", ["png", "wav", "csv"])
def test_memory_does_not_grow_with_the_sample_count(kind, tmp_path):
    model, peaks = taking((1, 64, 64, 3) if kind == "png" else (1, 1000)), []
    for count in (1, 20, 100):  # The first run imports the reader.
        if kind == "png":
            for number in range(count):
                save(tmp_path / f"{number}.png")
        elif kind == "wav":
            write_wav(tmp_path / "a.wav", np.zeros(count * 1000))
        else:
            np.savetxt(tmp_path / "a.csv", np.full((count, 1000), 0.5), "%g", ",")
        tracemalloc.start()
        data = {"png": Images(tmp_path, (0, 1)), "wav": Audio(tmp_path, 16000)}.get(kind, tmp_path)
        with read_samples(model, data) as samples:
            assert len(samples) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
