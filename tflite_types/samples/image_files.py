"""Reading an image file: upright, in 8 bits, and in the colours and the size of an input."""

from __future__ import annotations

import re
import threading
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin

from tflite_types.advice import FIXED_SHAPE
from tflite_types.errors import UsageError
from tflite_types.format.table import Array
from tflite_types.samples.files import reading
from tflite_types.samples.images import MODES, ImageLayout

_FORMATS = ("PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
"""Besides JPEG and HEIC. Pillow knows more, and starts other programs for some."""

_DRAFT_MARGIN = 4
"""A large JPEG is decoded at a fraction of its size that is still this many times the input's."""

_MOST_OPEN_PIXELS = 1 << 20
"""An input of open size takes a picture as it is, up to this size. More would take gigabytes."""

_DIM = 64
"""Data of 14 bits or fewer stays below this, once a 16-bit file is scaled to 8 bits."""

_BULK = 0.999
"""The share of the pixels that count. The others may be stray ones, such as hot pixels."""

_ONE_COLOUR = 16
"""Pixels that differ by less look the same."""

_LIMIT_LOCK = threading.Lock()

_BILINEAR = Image.Resampling.BILINEAR
_AS_ARRAYS = "Scale the values as your application does, and save them with numpy.save."


def read_image(file: Path, layout: ImageLayout) -> Image.Image:
    with reading(file, "an image"), open(file, "rb") as stream:
        image = _open(stream)
        if min(layout.height, layout.width) > 0:
            side = _DRAFT_MARGIN * max(layout.height, layout.width)
            image.draft(None, (side, side))
        elif max(layout.height, layout.width) < 0:
            _refuse_if_large(image, file)
        image = _upright_in_8_bits(image, file)
        if image.has_transparency_data and MODES[layout.channels] != "RGBA":
            image = _on_white(image.convert("RGBA"), file)
        return image.convert(MODES[layout.channels])


def fitted(image: Image.Image, layout: ImageLayout, resize: str) -> Array:
    """The pixels, from 0 to 255. A crop keeps the middle, and a letterbox has black bars."""
    size = _size(image, layout)
    if resize == "stretch":
        image = image.resize(size, _BILINEAR)
    elif resize == "crop":
        image = ImageOps.fit(image, size, _BILINEAR)
    else:
        inner = _scaled(image, min(size[0] / image.width, size[1] / image.height))
        boxed, corner = Image.new(image.mode, size, "black"), np.subtract(size, inner) // 2
        boxed.paste(image.resize(inner, _BILINEAR), tuple(corner))
        image = boxed
    return layout.arranged(np.atleast_3d(np.asarray(image)))


def _size(image: Image.Image, layout: ImageLayout) -> tuple[int, int]:
    """Where a side of the input is open, the picture keeps its proportions."""
    if min(layout.height, layout.width) > 0:
        return layout.width, layout.height
    factor = max(layout.width / image.width, layout.height / image.height)
    return _scaled(image, factor) if factor > 0 else image.size


def _scaled(image: Image.Image, factor: float) -> tuple[int, int]:
    return max(round(image.width * factor), 1), max(round(image.height * factor), 1)


def _open(stream: BinaryIO) -> Image.Image:
    start = stream.read(12)
    stream.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        return _open_jpeg(stream)
    if start[4:8] == b"ftyp" and start[8:11] != b"avi":
        import pi_heif

        image: Image.Image = pi_heif.open_heif(stream).to_pillow()
        return image
    Image.init()
    return Image.open(stream, formats=[name for name in _FORMATS if name in Image.OPEN])


def _open_jpeg(stream: BinaryIO) -> Image.Image:
    """Pillow refuses the photos of a 200-megapixel phone, which a draft makes small.

    Its limit is a global, so that is lifted just while the header of such a photo is read.
    """
    with _LIMIT_LOCK:
        try:
            return JpegImagePlugin.JpegImageFile(stream)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            stream.seek(0)
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return JpegImagePlugin.JpegImageFile(stream)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _refuse_if_large(image: Image.Image, file: Path) -> None:
    if image.width * image.height > _MOST_OPEN_PIXELS:
        raise UsageError(
            f"{file}: the model takes pictures of any size, and this one has {image.width}x"
            f"{image.height} pixels. Give the model the size that your application uses: rewrite "
            f"it with {FIXED_SHAPE.spelled}, or scale the photos to that size."
        )


def _upright_in_8_bits(image: Image.Image, file: Path) -> Image.Image:
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        raise UsageError(
            f"{file}: its pixels are floats or 32-bit or signed integers, so nothing says what "
            f"white is. {_AS_ARRAYS}"
        )
    # Pillow itself narrows 16-bit colour. Only the name of its decoder's input tells of that.
    deep = image.mode.startswith("I") or re.search(";16[BLN]", str(getattr(image, "tile", "")))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip it.
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if deep and np.quantile(np.asarray(image.convert("RGB")), _BULK) < _DIM:
        raise UsageError(
            f"{file}: its 16-bit values lie in the lowest quarter of their range. It may be "
            f"dark, or hold data of fewer bits, so nothing says what white is. {_AS_ARRAYS}"
        )
    return image


def _on_white(image: Image.Image, file: Path) -> Image.Image:
    low, high = image.getchannel("A").getextrema()
    if low == 255:
        return image
    pixels = np.asarray(image)
    shown = pixels[pixels[..., 3] > 0, :3]
    if not high or (
        low != high
        and np.ptp(np.quantile(shown, [1 - _BULK, _BULK], axis=0), axis=0).max() < _ONE_COLOUR
    ):
        raise UsageError(
            f"{file}: it is one colour on a transparent background, so the picture depends on "
            "what lies behind it. Save it on the background that the model was trained with."
        )
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
