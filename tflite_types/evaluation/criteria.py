"""Telling what each output of a model is for, and judging it in those terms."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from tflite_types.evaluation.evaluator import Evaluation
from tflite_types.evaluation.kinds.answers import Form
from tflite_types.evaluation.kinds.base import Kind, Quality, margin_db
from tflite_types.evaluation.kinds.classes import Classes, gives_classes
from tflite_types.evaluation.kinds.detections import (
    AnchorScores,
    PickedDetections,
    anchor_scores,
)
from tflite_types.evaluation.kinds.embeddings import Embedding, gives_embedding
from tflite_types.evaluation.kinds.language import Language, caches
from tflite_types.evaluation.meters.distance import MIN_AGREEMENT, Distance, each_once, lowest_db
from tflite_types.evaluation.meters.parts import standing
from tflite_types.evaluation.meters.tokens import token_outputs
from tflite_types.graph.model import MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.outputs import is_softmax, logits_of, origin, picked_detections
from tflite_types.ops.patterns.parts import Parts, bounds
from tflite_types.runtime.entries import EntryPoint, entries
from tflite_types.samples.samples import Samples
from tflite_types.text import short

RUINED_DB = 10.0
"""An output of no known kind is ruined under this SQNR."""

_MADE_UP_DOUBT_DB = 2.0
"""On made-up samples it needs so much more, since real ones may give a few dB less."""

FITTED_OPTIMISM = 5.0
"""Weights that were fitted to made-up pictures have about 7 dB more error on photographs."""

_HARMLESS_NATS = 0.5
"""An error in a logit that moves no probability by much, however small the logit is."""

_LOGITS = "logits"

_Key = tuple[int, str]
"""An inner tensor, by the position of the output that it leads to and by what it is."""


class Criteria:
    """How to judge other models against one original, on some samples.

    On made-up samples, scores may saturate and hide their error. So the tensors before them are
    judged too, where the `other` model has them as well.
    """

    def __init__(self, original: Model, samples: Samples, other: Model | None = None) -> None:
        self._made_up, self._entered = samples.made_up, sorted(samples.counts)
        self._doubt_db = _MADE_UP_DOUBT_DB * samples.made_up
        self._original, self._points = original, entries(original)
        self._tokens = list(token_outputs(original))
        looks_inside = samples.made_up and other is not None
        self._exposed: list[list[_Key]] = [
            [key for key in _inner(ours) if key in _inner(theirs)] if looks_inside else []
            for ours, theirs in zip(self._points, entries(other or original), strict=True)
        ]
        self.exposes = any(self._exposed)

    def expose(self, model: Model) -> None:
        """Edit a model, so that its outputs end with the inner tensors that are judged."""
        for point, keys in zip(entries(model), self._exposed, strict=True):
            if keys:
                inner = _inner(point)
                more = [inner.get(key, point.outputs[key[0]]) for key in keys]
                point.graph.set_boundary(point.inputs, point.outputs + more)
                model.set_entry(MEMORY_PLAN_ENTRY, None)

    def meters(self) -> list[Kind]:
        languages = [Language(t, self._doubt_db) for t in self._tokens if t.entry in self._entered]
        return [*languages, *(kind for entry in self._entered for kind in self._kinds(entry))]

    def outputs(self, evaluation: Evaluation) -> list[Distance]:
        """The distances of the original's own outputs."""
        pairs = zip(self._places(), evaluation.outputs, strict=False)
        return each_once(distance for (n, i), distance in pairs if i < len(self._points[n].outputs))

    def judge(self, evaluation: Evaluation, *, fitted: bool = False) -> list[Quality]:
        """The quality of each output, the worst first.

        `fitted` says that the model was fitted to these samples, or to ones made up like them.
        """
        optimism = FITTED_OPTIMISM if fitted else 1.0
        least_db = RUINED_DB + self._doubt_db
        found, claimed = [], set[tuple[int, int]]()
        for engine, meters in evaluation.task_meters.items():
            for kind in (meter for meter in meters if isinstance(meter, Kind)):
                found.append(replace(kind.quality(optimism), engine=engine))
                claimed.update((kind.entry, position) for position in kind.positions)
        if any(output.entry in self._entered for output in self._tokens):
            claimed.update((n, i) for n in self._entered for i in caches(self._points[n]))
        for (n, i), distance in zip(self._places(), evaluation.outputs, strict=False):
            is_inner, error = i >= len(self._points[n].outputs), distance.max_abs_error
            harmless = is_inner and error is not None and error < _HARMLESS_NATS
            if not ((n, i) in claimed or harmless):
                found.append(_by_signal(distance, optimism, least_db))
        worst: dict[tuple[str, str], Quality] = {}
        for quality in sorted(found, key=lambda quality: quality.margin_db):
            worst.setdefault((quality.output, quality.measure), quality)
        return list(worst.values())

    def _places(self) -> Iterator[tuple[int, int]]:
        """The entry point and the position of each distance in an evaluation."""
        for n in self._entered:
            yield from ((n, i) for i in range(len(self._points[n].outputs) + len(self._exposed[n])))

    def _kinds(self, entry: int) -> Iterator[Kind]:
        point, keys = self._points[entry], self._exposed[entry]
        graph, taken = point.graph, {t.position for t in self._tokens if t.entry == entry}

        def place(*outputs: Tensor) -> tuple[str, int, list[int]]:
            own = [point.outputs.index(output) for output in outputs]
            taken.update(own)
            logits = [
                len(point.outputs) + keys.index((i, _LOGITS)) for i in own if (i, _LOGITS) in keys
            ]
            return f"{point.key}/" * (len(self._points) > 1) + outputs[0].name, entry, own + logits

        def form(output: Tensor) -> Form:
            sources = Parts(graph, output).sources
            squashed = logits_of(graph, output) or all(bounds(graph, t) == (0, 1) for t in sources)
            return Form(self._made_up, bool(squashed))

        if picked := picked_detections(point.graph, point.outputs):
            yield PickedDetections(*place(*picked), form(picked[2]))
        elif scores := anchor_scores(point):
            kind = AnchorScores(*place(scores), form(scores))
            kind.has_background = is_softmax(graph, scores)
            yield kind
        for output in [t for i, t in enumerate(point.outputs) if i not in taken]:
            if gives_classes(self._original, point, output):
                yield Classes(*place(output), form(output))
            elif gives_embedding(self._original, point, output):
                yield Embedding(*place(output))


def _inner(point: EntryPoint) -> dict[_Key, Tensor]:
    """The logits behind each output, and an SSD's box offsets."""
    graph = point.graph
    found = {(i, _LOGITS): logits_of(graph, output) for i, output in enumerate(point.outputs)}
    picked = picked_detections(point.graph, point.outputs)
    if picked and (op := origin(graph, picked[0])):
        boxes, scores = (point.outputs.index(picked[i]) for i in (0, 2))
        found[boxes, "offsets"] = op.input(0)
        found[scores, _LOGITS] = logits_of(graph, op.operands()[1])
    usable = (key for key, t in found.items() if t and graph.producer(t) and t not in graph.outputs)
    return {key: tensor for key in usable if (tensor := found[key])}


def _by_signal(distance: Distance, optimism: float, least_db: float) -> Quality:
    name, engine, share = distance.name, distance.engine, distance.equal_share
    sqnr_db = lowest_db(distance) - 10 * math.log10(optimism)
    if not distance.real and sqnr_db < 3 * RUINED_DB:
        words = f"{short(name)} keeps {share:.0%} of its values", f"{MIN_AGREEMENT:.0%}"
        margin = margin_db(1 - share, 1 - MIN_AGREEMENT)
        return Quality(name, "equal_share", share, MIN_AGREEMENT, margin, words, engine)
    clause = f"{short(name)} is identical" if distance.sqnr_db is None else standing(distance)
    clause += f", or about {sqnr_db:.0f} dB on other inputs" * (optimism > 1 and sqnr_db < math.inf)
    words = clause, f"{least_db:g} dB"
    return Quality(name, "sqnr_db", sqnr_db, least_db, sqnr_db - least_db, words, engine)
