"""Finding the operator on which a runtime fails or crashes."""

from __future__ import annotations

from bisect import bisect_left

from tflite_types.errors import RunError
from tflite_types.graph.model import MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.runtime.entries import Sample, entries
from tflite_types.runtime.session import Session
from tflite_types.targets.target import Engine


def failing_operator(model: Model, engine: Engine, sample: Sample) -> Operator | None:
    """Find the first operator that fails, by bisection. None if no operator is to blame."""
    operators = entries(model)[sample.entry].graph.operators
    with Session() as session:

        def fails(count: int) -> bool:
            with model.copy() as start:
                _keep_leading(start, sample.entry, count)
                try:
                    session.load(start, "", engine)
                    session.run(*sample, wanted=[])
                except RunError:
                    return True
                return False

        count = bisect_left(range(len(operators) + 1), True, key=fails)
    return operators[count - 1] if 0 < count <= len(operators) else None


def _keep_leading(model: Model, entry: int, count: int) -> None:
    graph = entries(model)[entry].graph
    for op in graph.operators[count:]:
        graph.remove(op)
    made = [tensor for op in graph.operators for tensor in op.outputs]
    model.set_boundary(
        graph, graph.inputs, [t for t in made if not graph.consumers(t)] or graph.inputs
    )
    graph.prune(lambda _: False)
    model.set_entry(MEMORY_PLAN_ENTRY, None)
    model.forget_numbering()


def with_operator(error: RunError, model: Model, engine: Engine, sample: Sample) -> RunError:
    """Add to an error's message the operator that causes it, if one can be found."""
    op = failing_operator(model, engine, sample)
    return RunError(f"{error} It is the {op.name} that writes {op.label!r}.") if op else error
