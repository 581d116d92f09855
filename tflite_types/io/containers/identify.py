"""Saying what a file is when it is not a model, and what to do about it."""

from tflite_types.format.archive import is_zip
from tflite_types.format.source import Source
from tflite_types.io.containers import c_source, litertlm

_CONVERT = "Convert it to .tflite first, with {}."
_KERAS = "a Keras model, not a .tflite file. " + _CONVERT.format("tf.lite.TFLiteConverter")
_TORCH = "a PyTorch model or a pickle, not a .tflite file. " + _CONVERT.format("litert-torch")
_AGAIN = "Download or copy it again."

_PREFIXES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model. Fetch it with `git lfs pull`.",
    b"\x89HDF": _KERAS,
    b"\x80\x02": _TORCH,
    b"\x80\x04": _TORCH,
    b"GGUF": "a GGUF model, not a .tflite file.",
    b"\x93NUMPY": "a NumPy array, not a .tflite file.",
    b"\x1f\x8b": "a gzip archive, not a .tflite file. Unpack it first.",
    litertlm.MAGIC: "a .litertlm file with no .tflite model in it.",
}


def describe_other(source: Source) -> str:
    """Why this source is not a model, as a sentence."""
    head = source.read(0, 4096).tobytes()
    if not head:
        return f"the file is empty. {_AGAIN}"
    for prefix, what in _PREFIXES.items():
        if head.startswith(prefix):
            return f"this is {what}"
    if head.lstrip(b"\0").startswith(b"PK"):
        return _describe_zip(source, head)
    if b"<html" in head.lower() or b"<!doctype html" in head.lower():
        return "this is an HTML page, not a model. Download the raw file, not the page about it."
    if len(head) < 8:
        return f"the file is truncated: it has only {len(head)} bytes. {_AGAIN}"
    # An ONNX file opens with its IR version, then a producer name, domain or graph.
    if head[0] == 0x08 and head[2] in b"\x12\x1a\x22\x28\x32\x3a":
        what = "this looks like an ONNX model or a TensorFlow SavedModel, not a .tflite file. "
        return what + _CONVERT.format("onnx2tf or tf.lite.TFLiteConverter")
    if c_source.is_text(source):
        return (
            "this is not a .tflite file but text, and no C array in it has TFL3 as bytes 4 to 7. "
            "If it only declares the array, name the file that defines it."
        )
    return f"this is not a .tflite file: bytes 4 to 7 are {head[4:8]!r}, not b'TFL3'."


def _describe_zip(source: Source, head: bytes) -> str:
    if b"metadata.json" in head or b"config.json" in head:
        return f"this is {_KERAS}"
    if b"data.pkl" in head:
        return f"this is {_TORCH}"
    if is_zip(source):
        return "this is a zip archive with no .tflite model in it."
    return f"this is a truncated or corrupt zip archive. {_AGAIN}"
