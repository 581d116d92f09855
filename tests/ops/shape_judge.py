"""LiteRT's own shapes after a run. It runs in a child process, and uses nothing of ours."""

import atexit
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np

from tests import judges

_pool = None


def shapes_after_run(model, sizes=None, inputs=None):
    """{(subgraph, tensor): shape}, for the operators' outputs. Raises RuntimeFailure.

    `sizes` gives the main subgraph's inputs other shapes, and `inputs` gives them stored values.
    """
    global _pool
    if _pool is None:
        _pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        atexit.register(_pool.shutdown)
    try:
        return _pool.submit(_run, judges.content(model), sizes, inputs).result()
    except BrokenProcessPool:
        _pool = None
        raise judges.RuntimeFailure("LiteRT crashed") from None
    except (RuntimeError, ValueError) as error:
        raise judges.RuntimeFailure(str(error)) from None


def _ones(detail):
    if np.dtype(detail["dtype"]).kind in "SO":
        return np.full(detail["shape"], b"some words")
    return np.ones(detail["shape"], detail["dtype"])


def _read(graph):
    """WHILE leaves the outputs alone that are not among these."""
    return {
        *graph.outputs,
        *(i for op in graph.operators if op.inputs is not None for i in op.inputs),
    }


def _run(content, sizes, inputs):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    sizes = sizes or [values.shape for values in inputs or ()]
    for detail, shape in zip(interpreter.get_input_details(), sizes, strict=False):
        interpreter.resize_tensor_input(detail["index"], list(shape))
    interpreter.allocate_tensors()
    for i, detail in enumerate(interpreter.get_input_details()):
        interpreter.set_tensor(detail["index"], inputs[i] if inputs else _ones(detail))
    interpreter.invoke()
    tree = judges.read(content)
    for signature in tree.signatureDefs or ():
        if signature.subgraphIndex:
            runner = interpreter.get_signature_runner(signature.signatureKey.decode())
            runner(**{name: _ones(detail) for name, detail in runner.get_input_details().items()})
    kinds = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in tree.operatorCodes or ()]
    return {
        (number, int(i)): tuple(interpreter._interpreter.TensorSize(int(i), number).tolist())
        for number, graph in enumerate(tree.subgraphs)
        for op in graph.operators or ()
        for i in (() if op.outputs is None else op.outputs)
        if judges.OPERATOR_NAMES[kinds[op.opcodeIndex]] != "WHILE" or i in _read(graph)
    }
