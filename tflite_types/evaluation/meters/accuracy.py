"""How often each of two models gives the labelled class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_types.advice import cutting_at
from tflite_types.errors import UsageError
from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.patterns.parts import Parts, bounds
from tflite_types.runtime.entries import EntryPoint, Sample, entries
from tflite_types.samples.labels import (
    Labels,
    as_text,
    class_names,
    label_file,
    names_in,
    number_classes,
)
from tflite_types.text import counted, short, some


@dataclass(frozen=True)
class Accuracy:
    """`a` and `b` are the shares of the `count` labels that each model gets right."""

    output: str
    a: float
    b: float
    count: int
    engine: str
    """The engine on which `b` fares worst."""


class Task:
    """Which output the labels are about, and how to read both."""

    def __init__(self, model: Model, labels: Labels) -> None:
        point = entries(model)[labels.entry]
        self.labels, self.output = labels, _class_output(model, point)
        self.position = point.outputs.index(self.output)
        sources = Parts(point.graph, self.output).sources
        self._is_probability = all(bounds(point.graph, t) == (0, 1) for t in sources)
        names = labels.class_names or class_names(model, self.output)
        used = set(names_in(labels))
        self._numbers = number_classes(used, names)
        by_name = any(not name.replace(".", "").lstrip("-").isdigit() for name in used)
        self._name_count = len(names) if names and by_name else None
        if labels.class_names and not used:
            raise UsageError("the classes' names were given, but the data's labels are numbers")

    def _classes(self, values: Array) -> int | None:
        """Count the classes that the output scores. None if it is itself the number of a class."""
        if not self.output.is_real:
            return None
        if values.ndim and values.shape[-1] > 1:
            return int(values.shape[-1])
        if not self._is_probability:
            raise UsageError(
                f"output {short(self.output.name)!r} is one number and no probability, "
                "so it names no class and has no accuracy"
            )
        return 2

    def answers(self, values: Array) -> Array:
        """The class that a model gives in each place; -1 where it gives NaN."""
        if self._classes(values) is None:
            return values.ravel()
        scores = np.atleast_1d(values)
        best = scores.argmax(-1) if scores.shape[-1] > 1 else scores[..., 0] > 0.5
        return np.where(np.isnan(scores).any(-1), -1, best).ravel()

    def truth(self, items: int, labels: Array, sample: Sample, values: Array) -> Array:
        """The right classes, for the leading answers: the rest fill up a batch."""
        classes, answers = self._classes(values), self.answers(values).size
        if labels.dtype.kind in "SU":
            if classes and self._name_count not in (None, classes):
                raise UsageError(
                    f"there are {self._name_count} class names for the {classes} scores of output "
                    f"{short(self.output.name)!r}, so it is unclear which is which"
                )
            labels = np.array([self._numbers[name] for name in as_text(labels)])
        first = sample.values[0]
        batch = len(first) if first.ndim > 1 and len(first) > items else items
        wanted = answers * items // batch if answers % batch == 0 else answers
        if classes and labels.size == wanted * classes and _is_one_hot(labels, classes):
            return np.asarray(labels.reshape(-1, classes).argmax(1))
        if labels.size not in (wanted, answers):
            raise UsageError(
                f"output {short(self.output.name)!r} with shape {values.shape} gives "
                f"{counted(answers, 'answer')} for a sample, which has "
                f"{counted(labels.size, 'label')}. Classes must be on its last axis."
            )
        return _class_numbers(labels.ravel(), classes)


def _is_one_hot(labels: Array, classes: int) -> bool:
    return bool(np.isin(labels, (0, 1)).all() and (labels.reshape(-1, classes).sum(1) == 1).all())


def _class_numbers(labels: Array, classes: int | None) -> Array:
    numbers = labels.astype(np.float64)
    valid = np.isfinite(numbers) & (numbers == np.rint(numbers)) & (numbers < (classes or np.inf))
    if not valid.all():
        limit = f" from 0 to {classes - 1}" if classes else ""
        raise UsageError(f"expected class numbers{limit} as labels, got {numbers[~valid][0]:g}")
    return numbers


def _class_output(model: Model, point: EntryPoint) -> Tensor:
    named = [tensor for tensor in point.outputs if label_file(model, tensor)]
    candidates = named or point.outputs
    if len(candidates) != 1:
        raise UsageError(
            f"{model.name}: labels are for one output, and nothing says which of "
            f"{some([t.name for t in candidates])} that is. Cut the others off both models with "
            f"{cutting_at([candidates[0].name if candidates else 'NAME'])} or the like."
        )
    return candidates[0]


class AccuracyMeter:
    """Counts the right answers of two models. Places with a negative label do not count."""

    def __init__(self, task: Task, numbers: Sequence[int] | None = None) -> None:
        """`numbers` are those that the samples have among the labels, if they are only some."""
        self.task, self._numbers = task, numbers
        self._right, self._count = [0, 0], 0
        self.disputed = 0
        """How many labels just one of the two gets right."""

    def add(self, number: int, sample: Sample, a: Sequence[Array], b: Sequence[Array]) -> None:
        task = self.task
        labels = task.labels.read(self._numbers[number] if self._numbers else number)
        if labels is None:
            return
        first, second = a[task.position], b[task.position]
        truth = task.truth(*labels, sample, first)
        counts, right = truth >= 0, np.zeros((2, truth.size), bool)
        for side, values in enumerate((first, second)):
            if values.size == first.size:
                right[side] = task.answers(values.reshape(first.shape))[: truth.size] == truth
            self._right[side] += int(right[side, counts].sum())
        self._count += int(counts.sum())
        self.disputed += int(np.sum(right[0, counts] != right[1, counts]))

    def results(self, engine: str) -> list[Accuracy]:
        if not self._count:
            return []
        a, b = (right / self._count for right in self._right)
        return [Accuracy(self.task.output.name, a, b, self._count, engine)]
