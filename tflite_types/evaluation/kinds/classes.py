"""A classifier's scores. They are ruined if a tenth of the top-1 accuracy is lost."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_types.evaluation.kinds.answers import Answers
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.outputs import is_softmax
from tflite_types.runtime.entries import EntryPoint
from tflite_types.samples.labels import label_file

_IMAGENET_CLASSES = 1000, 1001


def gives_classes(model: Model, point: EntryPoint, output: Tensor) -> bool:
    if not (output.is_real and output.shape and output.shape[-1] > 1):
        return False
    takes_image = any(len(tensor.shape) == 4 for tensor in point.inputs)
    is_imagenet = takes_image and output.shape[-1] == output.size in _IMAGENET_CLASSES
    return is_softmax(point.graph, output) or bool(label_file(model, output)) or is_imagenet


class Classes(Answers):
    """It needs no labels: the original's probability for an answer is its chance to be right."""

    measure, noun = "top1_kept", "top-1 accuracy"
    changed = swaps = squared_swaps = 0.0
    """How many answers differ, and how many would on average, by how far the scores have moved."""

    def see(self, a: Sequence[Array], b: Sequence[Array]) -> None:
        if not (a[0].size and a[0].ndim and np.isfinite(a[0]).all()):
            return
        ours, theirs = (side[0].reshape(-1, a[0].shape[-1]) for side in (a, b))
        chances = ours if self.squashed else _softmax(ours)
        kept = np.take_along_axis(chances, theirs.argmax(1)[:, None], 1)[:, 0]
        kept, best = np.where(np.isfinite(theirs).all(1), kept, 0), chances.max(1)
        self.count(len(ours), float(best.sum()), float((best - kept).sum()))
        self.changed += int(np.sum(ours.argmax(1) != theirs.argmax(1)))
        swaps = _swaps(chances, theirs if self.squashed else _softmax(theirs))
        self.swaps += float(swaps.sum())
        self.squared_swaps += float(np.square(swaps).sum())
        if are_logits := len(a) > 1 or not self.squashed:
            ours, theirs = (side[-1] - side[-1].mean(-1, keepdims=True) for side in (a, b))
        self.compare(ours, theirs, are_logits=are_logits)


def _swaps(ours: Array, theirs: Array) -> Array:
    """For each row, the total variation distance between the two at half the temperature.

    At a temperature of 0, that would be whether the answer has changed. This has nearly the same
    mean, and is far less noisy.
    """
    a, b = (np.square(side, dtype=np.float64) for side in (ours, theirs))
    moved = np.abs(a / a.sum(1, keepdims=True) - b / b.sum(1, keepdims=True)).sum(1) / 2
    return np.asarray(np.where(np.isfinite(moved), moved, ours.argmax(1) != theirs.argmax(1)))


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))
