"""A detector's scores. They are ruined if a tenth of the detections is lost."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_types.evaluation.kinds.answers import Answers
from tflite_types.format.table import Array
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.outputs import logits_of
from tflite_types.runtime.entries import EntryPoint

_FOUND, _STILL_FOUND = 0.5, 0.45
"""A score from the first on is a detection, which is kept if it stays above the second."""

_NOTHING, _SURE = 0.2, 0.6
"""A score that rises from under the first to over the second is a false detection."""

_LEAST_OVERLAP = 0.5
_LEAST_ANCHORS = 100


def anchor_scores(point: EntryPoint) -> Tensor | None:
    """The output with scores for each anchor, if another has a box for each."""
    if not any(len(tensor.shape) == 4 for tensor in point.inputs):
        return None
    real = [t for t in point.outputs if t.is_real and len(t.shape) in (2, 3)]
    for boxes in (t for t in real if t.shape[-2] >= _LEAST_ANCHORS and t.shape[-1] >= 4):
        others = [t for t in real if t is not boxes and t.shape[-2] == boxes.shape[-2]]
        scores = [t for t in others if logits_of(point.graph, t)]
        if scores := scores or [t for t in others if t.shape[-1] == 1]:
            return scores[0]
    return None


class _Detections(Answers):
    measure, noun = "detections_kept", "detections"

    def compare_logits(self, a: Array, b: Array) -> None:
        self.compare(a - a.mean(), b - a.mean(), are_logits=True)


class PickedDetections(_Detections):
    """`positions` has the boxes, classes, scores and count."""

    def see(self, a: Sequence[Array], b: Sequence[Array]) -> None:
        boxes, other_boxes = a[0].reshape(-1, 4), b[0].reshape(-1, 4)
        classes, scores, other_classes, other_scores = (x.ravel() for x in (*a[1:3], *b[1:3]))
        found = scores >= _FOUND
        near = _overlaps(boxes[found], other_boxes) >= _LEAST_OVERLAP
        same = near & (np.rint(classes[found, None]) == np.trunc(other_classes))
        kept = (same & (other_scores >= _STILL_FOUND)).any(1)
        self.count(len(kept), len(kept), int(np.sum(~kept)))
        if len(a) > 4:
            self.compare_logits(a[4], b[4])
        else:
            self.compare(scores, other_scores, are_logits=False)


class AnchorScores(_Detections):
    """Without the anchors, boxes cannot be merged. So a picture's detections of a class are one."""

    has_background = False
    """Whether the first class means that there is nothing."""
    power = error_power = 0.0
    """Of the probabilities. Unlike the logits', these leave out what is far from a detection."""

    def see(self, a: Sequence[Array], b: Sequence[Array]) -> None:
        ours, theirs = (side[0][..., self.has_background :] for side in (a, b))
        if len(a) > 1 or not self.squashed:
            self.compare_logits(a[-1], b[-1])
        else:
            self.compare(ours, theirs, are_logits=False)
        if not self.squashed:
            ours, theirs = (1 / (1 + np.exp(-logits)) for logits in (ours, theirs))
        self.power += float(np.nansum(np.square(ours)))
        self.error_power += float(np.nansum(np.square(ours - theirs)))
        found = (ours >= _FOUND).any(-2)
        kept = ((ours >= _FOUND) & (theirs >= _STILL_FOUND)).any(-2)
        false = ((ours < _NOTHING) & (theirs >= _SURE)).any(-2) & ~found
        count = int(np.sum(found | false))
        self.count(count, count, int(np.sum((found & ~kept) | false)))


def _overlaps(ours: Array, theirs: Array) -> Array:
    """Intersection over union, for each pair of boxes given by two corners."""
    low = np.maximum(ours[:, None, :2], theirs[None, :, :2])
    high = np.minimum(ours[:, None, 2:], theirs[None, :, 2:])
    common = (high - low).clip(0).prod(-1)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(-1) for boxes in (ours, theirs)]
    return np.asarray(common / (areas[0][:, None] + areas[1] - common))
