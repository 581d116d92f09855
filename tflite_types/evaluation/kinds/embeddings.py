"""An embedding. It is ruined if its cosine with the original's falls under 0.9."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_types.evaluation.kinds.base import Kind, Quality, margin_db
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.metadata.description import described_tensors
from tflite_types.ops.patterns.outputs import is_unit_vector
from tflite_types.runtime.entries import EntryPoint
from tflite_types.text import short

_LEAST_COSINE, _LEAST_WIDTH = 0.9, 16


def gives_embedding(model: Model, point: EntryPoint, output: Tensor) -> bool:
    if not (output.is_real and output.shape and output.shape[-1] >= _LEAST_WIDTH):
        return False
    table = described_tensors(model).get(output)
    return bool(table and "embed" in table.name.lower()) or is_unit_vector(point.graph, output)


class Embedding(Kind):
    _loss, _rows = 0.0, 0

    def see(self, a: Sequence[Array], b: Sequence[Array]) -> None:
        ours, theirs = (side[0].astype(np.float64) for side in (a, b))
        length, other_length = (np.linalg.norm(x, axis=-1) for x in (ours, theirs))
        cosines = np.nan_to_num(np.sum(ours * theirs, -1) / (length * other_length))
        # Programs take the dot product of unit vectors for their cosine, so a wrong length counts.
        stretch = np.nan_to_num(other_length / length - 1, nan=1.0) ** 2 / 2
        counted = np.isfinite(length) & (length > 0)
        self._loss += float(np.sum(np.maximum(1 - cosines, stretch), where=counted))
        self._rows += int(np.sum(counted))

    def quality(self, optimism: float) -> Quality:
        loss = min(optimism * self._loss / max(self._rows, 1), 1)
        words = f"{short(self.name)} keeps a cosine of {1 - loss:.3f}", str(_LEAST_COSINE)
        margin = margin_db(loss, 1 - _LEAST_COSINE)
        return Quality(self.name, "cosine", 1 - loss, _LEAST_COSINE, margin, words)
