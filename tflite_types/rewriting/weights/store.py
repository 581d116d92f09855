"""Storing the weights of a whole model as a request says."""

from __future__ import annotations

from tflite_types.rewriting.context import Context
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.float_operators import FloatWeights
from tflite_types.rewriting.weights.integer_operators import store_integer_weights


def store_weights(context: Context, request: Request) -> None:
    for graph in context.model.subgraphs:
        revision = graph.revision
        FloatWeights(context, graph, request).store()
        if request.static:
            store_integer_weights(context, graph, request)
        if graph.revision != revision:
            context.prune(graph)
