"""Storing the weights of a whole model as a request says."""

from __future__ import annotations

from tflite_types.graph.tensor import Tensor
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.float_operators import FloatWeights
from tflite_types.rewriting.weights.integer_operators import store_integer_weights
from tflite_types.rewriting.weights.naming import Buffer
from tflite_types.rewriting.weights.savings import Savings, minds_size


def store_weights(context: Context, request: Request) -> None:
    graphs = [FloatWeights(context, graph, request) for graph in context.model.subgraphs]
    gainless = _gainless(context, graphs) if minds_size(request) else set()
    for weights in graphs:
        graph, revision = weights.graph, weights.graph.revision
        weights.store(gainless)
        if request.static:
            store_integer_weights(context, graph, request)
        if graph.revision != revision:
            context.prune(graph)


def _gainless(context: Context, graphs: list[FloatWeights]) -> set[Buffer]:
    """The buffers that are better left as they are. Subgraphs may share them."""
    savings = Savings()
    for stray in context.strays:
        if isinstance(stray, Tensor):
            savings.keep(stray)
    for weights in graphs:
        weights.count(savings)
    return savings.none_from()
