"""The inputs that each subgraph gets from the samples, inside loops and branches too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from tflite_types.format.table import Array
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.calls import is_observable
from tflite_types.runtime.driver import Driver
from tflite_types.runtime.entries import entries
from tflite_types.runtime.pieces import Feed, Stepper, piece
from tflite_types.runtime.session import Session
from tflite_types.runtime.spool import Series, Spool
from tflite_types.samples.samples import Samples

_MOST_ROUNDS = 10_000
"""The most rounds of one loop that are followed for one sample."""

_Runs = Spool[Sequence[Array]]


def feeds(
    session: Session, model: Model, samples: Samples, numbers: Sequence[int]
) -> dict[Subgraph, Feed]:
    """Collect the inputs of each subgraph that the samples with these numbers reach.

    A runtime shows only the last round of a loop, so loops are driven from here.
    """

    def of_entry(entry: int) -> Feed:
        own = [number for number in numbers if samples.entries[number] == entry]
        return Series(lambda number: samples.read(number).values, own)

    points, fed = entries(model), {samples.entries[number] for number in numbers}
    found = {points[entry].graph: of_entry(entry) for entry in sorted(fed)}
    inner: dict[Subgraph, _Runs] = {}
    pending = list(found.items())
    for graph, feed in pending:
        stepper = Stepper(session, graph, feed)
        for op in filter(is_observable, graph.operators):
            for callee, runs in _handed_over(session, op, _arguments(op, stepper, feed)).items():
                pending.append((callee, runs))
                for values in runs:
                    inner.setdefault(callee, Spool()).append(values)
    return {**inner, **found}


def _arguments(op: Operator, stepper: Stepper, feed: Feed) -> _Runs:
    count = len(feed)
    columns = [
        [tensor.dequantize()] * count if tensor.constant else Spool(stepper.values(tensor, {}))
        for tensor in filter(None, op.inputs)
    ]
    return Spool(zip(*columns, strict=True))


def _handed_over(session: Session, op: Operator, arguments: _Runs) -> dict[Subgraph, _Runs]:
    call = op_def(op).call
    assert call and call.first_argument is not None
    runs = {callee: _Runs() for callee in op.callees}
    if call.tests:
        for callee, values in _loop(session, *op.callees, arguments=arguments):
            runs[callee].append(values)
    else:
        for values in arguments:
            chosen = call.choose(values[0], len(op.callees)) if call.choose else 0
            runs[op.callees[chosen]].append(values[call.first_argument :])
    return {callee: found for callee, found in runs.items() if len(found)}


def _loop(
    session: Session, test: Subgraph, body: Subgraph, *, arguments: _Runs
) -> Iterator[tuple[Subgraph, Sequence[Array]]]:
    def rounds(values: Sequence[Array]) -> Iterator[tuple[Subgraph, Sequence[Array]]]:
        yield test, values
        while tester.run(0, values)[0].all():
            yield body, values
            values = session.run(0, values)
            yield test, values

    with Session() as tester:
        for each, graph in ((tester, test), (session, body)):
            each.load(piece(graph.operators, graph.inputs, graph.outputs), "calibration")
        for start in arguments:
            yield from islice(rounds(start), 2 * _MOST_ROUNDS)


def passage_feed(driver: Driver, samples: Samples, numbers: Sequence[int], signature: int) -> Feed:
    """The calls with which one signature of a language model reads these passages, end to end."""
    tokens = np.concatenate([samples.read(number).values[0] for number in numbers])
    calls = driver.caller.reading(tokens, signature)
    return Series(lambda number: driver.sample(calls[number]).values, range(len(calls)))
