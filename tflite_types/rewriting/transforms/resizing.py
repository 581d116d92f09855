"""Giving inputs other sizes, so that the model does to them what it did to the old ones.

The sizes within a sample change first, and then the batch. A size that was exported as dynamic is
the exporter's promise, and is doubted only where an output shows otherwise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from tflite_types.dtypes.table import TensorType
from tflite_types.format.table import NO_ITEMS
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of, named
from tflite_types.ops.resizing import extents
from tflite_types.ops.resizing.batches import Batches
from tflite_types.ops.resizing.change import Change, Correction, Sizes
from tflite_types.ops.shape_rules.node import Unknowable
from tflite_types.ops.shape_rules.sizes import Misfit, declared_shape, differ, known, spelled
from tflite_types.ops.shapes.facts import Shapes
from tflite_types.ops.shapes.inference import Inference, visited

_PICTURE_RANK = 4


def resize_inputs(
    model: Model, sizes: Mapping[tuple[int, int], Sizes]
) -> tuple[dict[Operator, str], list[str]]:
    """Return what was done to each operator, and what goes wrong all the same.

    `sizes` go by the number of an entry point and the position among its inputs.
    """
    entries = model.entry_subgraphs()
    resizer = _Resizer(model, {entries[n].inputs[i]: shape for (n, i), shape in sizes.items()})
    resizer.resize_samples()
    for batches in dict.fromkeys(resizer.batches.values()):
        resizer.resize_batch(batches)
    return resizer.corrected, resizer.problems


class _Resizer:
    def __init__(self, model: Model, sizes: Mapping[Tensor, Sizes]) -> None:
        self.model, self.sizes = model, sizes
        self.graphs = {t: graph for graph in model.entry_subgraphs() for t in graph.inputs}
        self.declared = {tensor: declared_shape(tensor) or () for tensor in sizes}
        self.batches = {t: found for t in sizes if (found := _batches(t.shape, sizes[t]))}
        self.corrected: dict[Operator, str] = {}
        self.problems: list[str] = []

    def resize_samples(self) -> None:
        before = Inference(self.model)
        old, placeholders = before.at_stored_size, before.needs_resizing
        sizes = {t: (t.shape[0], *s[1:]) if t in self.batches else s for t, s in self.sizes.items()}
        resized = [tensor for tensor in sizes if tensor.shape != sizes[tensor]]
        were_fixed = any(any(map(differ, self.declared[t], sizes[t])) for t in resized)
        pictures = [
            t for t in resized if len(t.shape) >= _PICTURE_RANK and t.shape[0] == sizes[t][0]
        ]
        self.store(sizes, old)
        if were_fixed and not placeholders:
            self.follow(old, extents.correction, extents.problem)
        new = Inference(self.model).at_stored_size
        for tensor in pictures:
            for output in self.graphs[tensor].outputs:
                if were_fixed or output.shape_signature[:1] != (-1,):
                    self.problems += _extra_rows(output, tensor.shape[0], old, new)

    def resize_batch(self, batches: Batches) -> None:
        old = Inference(self.model).at_stored_size
        tensors = [tensor for tensor in self.batches if self.batches[tensor] == batches]
        self.store({tensor: self.sizes[tensor] for tensor in tensors}, old)
        were_fixed = any(differ(self.declared[tensor][0], batches.new) for tensor in tensors)
        if were_fixed or self.ignores_batch(tensors, batches, old):
            self.follow(old, batches.correction, batches.problem)

    def ignores_batch(self, inputs: list[Tensor], batches: Batches, old: Shapes) -> bool:
        """Whether more pictures would only make the rows of an output longer."""
        new = Inference(self.model).at_stored_size
        graphs = [self.graphs[t] for t in inputs if len(t.shape) >= _PICTURE_RANK]
        shapes = [(known(old.shape(t)), known(new.shape(t))) for g in graphs for t in g.outputs]
        return any(
            before[0] == after[0] == batches.old
            and any(a not in (b, batches.old) for a, b in zip(before, after, strict=False))
            for before, after in shapes
            if before and after
        )

    def store(self, sizes: Mapping[Tensor, Sizes], old: Shapes) -> None:
        """`old` has to keep the present shapes, which it would otherwise read from the tensors."""
        for tensor, shape in sizes.items():
            old.found[tensor] = tensor.shape
            if declared_shape(tensor) != shape:
                fields = {"shape": shape, "shape_signature": NO_ITEMS, "has_rank": True}
                self.graphs[tensor].update(tensor, **fields)

    def follow(
        self,
        old: Shapes,
        correction: Callable[[Change], Correction | None],
        problem: Callable[[Change], str | None],
    ) -> None:
        """Correct each operator in turn, and then judge it. One that cannot run is passed over."""

        def visit(graph: Subgraph, op: Operator, new: Shapes) -> None:
            change = Change(graph, op, old, new)
            with suppress(Unknowable, Misfit):
                if found := correction(change):
                    self.correct(graph, op, found)
                    new.misfits.pop(op, None)
                    new.infer(op)
            with suppress(Unknowable, Misfit):
                if reason := problem(change):
                    culprit = f"{op.name}, which writes {op.label!r},"
                    self.problems.append(f"{culprit} goes wrong: {reason}")

        if not (new := visited(self.model, visit)).misfits:
            self.problems += _stale_states(old, new)

    def correct(self, graph: Subgraph, op: Operator, correction: Correction) -> None:
        graph.update(op, options=correction.options)
        if correction.sizes is not None:
            values = np.array(correction.sizes, np.int32)
            constant = constant_of(f"{op.label}_sizes", TensorType.INT32, values)
            graph.set_input(op, 1, graph.add(constant))
        self.corrected[op] = correction.summary


def _batches(old: Sizes, new: Sizes) -> Batches | None:
    """The first axis is a batch if it has or gets one sample, or if it counts pictures."""
    if not (len(old) == len(new) > 1 and 0 < old[0] != new[0]):
        return None
    return Batches(old[0], new[0]) if 1 in (old[0], new[0]) or len(old) >= _PICTURE_RANK else None


def _stale_states(old: Shapes, new: Shapes) -> Iterator[str]:
    """A state, or a value that a loop carries, starts from a constant of the old size."""
    for tensor, op in new.origins.items():
        if known(old.shape(tensor)) is not None and known(new.shape(tensor)) is None:
            yield (
                f"what {op.name} gives no longer has one shape: the model starts "
                f"it from a constant of the old size"
            )


def _extra_rows(output: Tensor, batch: int, old: Shapes, new: Shapes) -> Iterator[str]:
    before, after = known(old.shape(output)) or output.shape, known(new.shape(output))
    if after and len(before) > 1 and before[0] == batch < after[0]:
        yield (
            f"the output {named(output)} would be {spelled(after)} instead of "
            f"{spelled(before)}: parts of one picture would count as more samples"
        )
