"""Whether a model is ruined, told on inputs that the product never saw and without its code."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests import judges, photos

UNSEEN, CALIBRATION = 200, 64


class Truth(NamedTuple):
    value: float
    ruined: bool


def by_sqnr(expected, actual, _):
    real = [(a, b) for a, b in zip(expected, actual, strict=True) if a.dtype.kind == "f"]
    sqnr = judges.sqnr([a for a, _ in real], [b for _, b in real])
    return Truth(sqnr, not sqnr >= 10)


def without_caches(expected, actual, _):
    return by_sqnr(*([x for x in side if x.ndim < 5] for side in (expected, actual)), None)


def by_top1(expected, actual, labels):
    """Without labels, the original's probability for a class is the chance that it is right."""
    a, b = (side[0].reshape(-1, side[0].shape[-1]) for side in (expected, actual))
    if labels is None:
        kept = a[np.arange(len(a)), b.argmax(1)].sum() / a.max(1).sum()
    else:
        kept = np.sum(b.argmax(1) == labels) / np.sum(a.argmax(1) == labels)
    return Truth(kept, not kept >= 0.9)


def by_cosine(expected, actual, _):
    a, b = expected[0], actual[0]
    cosine = np.mean(np.sum(a * b, -1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1))
    return Truth(cosine, not cosine >= 0.9)


def by_faces(expected, actual, _):
    """A face is kept if the best anchor still fires, with a box that is within a quarter of it."""
    (boxes, scores), (other_boxes, other_scores) = (
        [x[:, 0] for x in sorted(side, key=lambda x: -x.shape[-1])] for side in (expected, actual)
    )
    found = np.flatnonzero(scores.max((1, 2)) > 0.5)
    best = scores[found, :, 0].argmax(1)
    box, other = boxes[found, best, :4], other_boxes[found, best, :4]
    near = np.abs(box - other).max(1) < box[:, 2] / 4
    fires = ((scores[found] > 0) & (other_scores[found] >= 0)).any((1, 2))
    false = np.sum((scores.max((1, 2)) < -1) & (other_scores.max((1, 2)) > 0.5))
    kept = np.sum(near & fires) / (len(found) + false)
    return Truth(kept, not kept >= 0.9)


def by_detections(expected, actual, _):
    """Of the detections that score over 0.55, those that are still there with a half."""
    found = kept = 0
    for picture in range(len(expected[0])):
        ours, theirs = (
            list(zip(*(x[picture, 0] for x in side[:3]), strict=True))
            for side in (expected, actual)
        )
        for box, kind, _ in (each for each in ours if each[2] > 0.55):
            found += 1
            kept += any(k == kind and s >= 0.5 and _overlap(box, b) > 0.5 for b, k, s in theirs)
    return Truth(kept / max(found, 1), kept < 0.9 * found)


def _overlap(a, b):
    common = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common)


class Pictures(NamedTuple):
    black: float
    white: float
    measure: Callable = by_top1
    labelled: bool = False


PICTURES = {
    "mobilenet_v1_0.25_224_1_metadata_1": Pictures(-1, 1, labelled=True),
    "mobilenet_v1_0.25_224_quant": Pictures(-1, 1, labelled=True),
    "mobilenet_v2_1.0_224_quant": Pictures(-1, 1, labelled=True),
    "coco_ssd_mobilenet_v1_1.0_quant_2018_06_29": Pictures(-1, 1, by_detections),
    "face_detection_front": Pictures(-1, 1, by_faces),
    "face_detection_full_range_sparse": Pictures(-1, 1, by_faces),
    "pretrainedResnet": Pictures(0, 255),
    "pretrainedResnet_quant": Pictures(0, 255),
    "person_detect": Pictures(-1, 1),
}


class Data(NamedTuple):
    """Each sample is a list with an array for each input."""

    calibration: list
    unseen: list
    measure: Callable
    labels: np.ndarray | None = None

    def first(self, count):
        labels = None if self.labels is None else self.labels[:count]
        return self._replace(unseen=self.unseen[:count], labels=labels)

    def outputs(self, model, target):
        runs = judges.run_many(model, self.unseen, "micro" if target == "tflm" else "xnnpack")
        return [np.stack(column) for column in zip(*runs, strict=True)]


def data_for(path, folder=None):
    """`folder` has one photograph of each ImageNet class, in the order of their names."""
    if path.stem in PICTURES:
        return _photographs(path, PICTURES[path.stem], folder)
    last = [name for name in judges.operator_names(path) if name not in _AFTERTHOUGHTS][-1:]
    measure = {"SOFTMAX": by_top1, "L2_NORMALIZATION": by_cosine}.get("".join(last), by_sqnr)
    if len(judges.boundary(path)[1]) > 1:
        measure = by_sqnr
    if b"TFLite_Detection_PostProcess" in path.read_bytes():
        measure = by_detections
    if path.stem.startswith("yamnet"):
        measure = by_top1
    if "kv_cache" in path.stem:
        measure = without_caches
    samples = _given(path) or _features(path)
    half = min(len(samples) // 2, CALIBRATION)
    return Data(samples[:half], samples[half:], measure)


_AFTERTHOUGHTS = "RESHAPE", "QUANTIZE", "DEQUANTIZE"


def _photographs(path, kind, folder):
    _, side, _, channels = judges.boundary(path)[0][0].shape
    if folder:
        order = np.random.default_rng(0).permutation(1000)
        order = order[: CALIBRATION + 300] if kind.measure is by_detections else order
        pixels, labels = _imagenet(folder, side)[order], order[CALIBRATION:] + 1
    else:
        names = photos.COLOUR[:2] if kind.measure is by_faces else photos.PHOTOS
        pixels, labels = photos.crops(CALIBRATION + UNSEEN, side, photos=names), None
    pixels = pixels.mean(-1, keepdims=True) if channels == 1 else pixels
    values = kind.black + pixels.astype(np.float32) * np.float32((kind.white - kind.black) / 255)
    samples = [[picture[None]] for picture in values]
    return Data(
        samples[:CALIBRATION],
        samples[CALIBRATION:],
        kind.measure,
        labels if kind.labelled else None,
    )


@cache
def _imagenet(folder, side):
    files = sorted(folder.glob("*.JPEG"))
    return np.stack([Image.open(file).convert("RGB").resize((side, side), 2) for file in files])


def _given(path):
    """The samples that come with a case."""
    stem, inputs = path.name.split(".")[0], judges.boundary(path)[0]
    columns = []
    for file in sorted(path.parent.glob(f"{stem}.*np[yz]")):
        arrays = np.load(file)
        columns.append(list(arrays.values()) if file.suffix == ".npz" else [arrays])
    joined = [np.concatenate(parts) for parts in zip(*columns, strict=True)]
    if len(joined) != 1 or len(inputs) != 1:
        return []
    return [[row if row.ndim == len(inputs[0].shape) else row[None]] for row in joined[0]]


def _features(path):
    """No recordings come with the audio models, so they get features with the right spread."""
    from benchmarks.accuracy import MODELS

    shape, count = tuple(judges.boundary(path)[0][0].shape), CALIBRATION + UNSEEN
    for start, name in (
        ("kws", "kws_ref_model_float32"),
        ("ad01", "ad01_fp32"),
        ("model_Toy", "ad01_fp32"),
    ):
        if path.stem.startswith(start):
            return [[values.reshape(shape)] for values in MODELS[name][1](count, 0)]
    if "toy_model_with_kv_cache" in path.stem:
        return [_with_text(judges.random_inputs(path, seed), seed) for seed in range(64)]
    positive = {"SQRT", "RSQRT", "DIV", "LOG", "FLOOR_MOD"} & set(judges.operator_names(path))
    count = 16 if np.prod(shape) > 100_000 else 64
    return [judges.random_inputs(path, seed, 0.2 if positive else -1) for seed in range(count)]


def _with_text(inputs, seed):
    """Plain integers are all 1 otherwise, which tries one token of the 400 at one position."""
    *caches, tokens, positions = inputs
    text = np.random.default_rng(seed).integers(0, 400, tokens.shape)
    return [*caches, text, np.arange(positions.size).reshape(positions.shape)]
