"""Small models whose memory is worth planning."""

import numpy as np

from tests.builder import Builder, normal, options


def two_branches():
    """Each widens and narrows again. As stored, both wide tensors are live at once."""
    b = Builder()
    x = b.input((1, 16))
    wide = [b.dense(x, normal(1024, 16, seed=seed)) for seed in (0, 1)]
    narrow = [b.dense(t, normal(16, 1024, seed=t)) for t in wide]
    b.graph.outputs.append(b.op("ADD", narrow, (1, 16), table=options("Add")))
    return b


def _handle(b, name):
    table = options("VarHandle", container="", sharedName=name)
    return b.op("VAR_HANDLE", [], (), "resource", table=table)


def _without_output(b, kind, inputs, table):
    b.op(kind, inputs, (), table=table)
    b.graph.operators[-1].outputs = []
    b.graph.tensors.pop()


def accumulators(count):
    """Variables that each add up the inputs of all runs. Two subgraphs open each of them."""
    b, shape = Builder(), (1, 64)
    _without_output(b, "CALL_ONCE", [], options("CallOnce", initSubgraphIndex=1))
    x = b.input(shape)
    for number in range(count):
        handle = _handle(b, f"v{number}")
        old = b.op("READ_VARIABLE", [handle], shape, table=options("ReadVariable"))
        x = b.op("ADD", [old, x], shape, table=options("Add"))
        _without_output(b, "ASSIGN_VARIABLE", [handle, x], options("AssignVariable"))
    b.graph.outputs.append(x)
    b.subgraph()
    for number in range(count):
        inputs = [_handle(b, f"v{number}"), b.constant(np.ones(shape, np.float32))]
        _without_output(b, "ASSIGN_VARIABLE", inputs, options("AssignVariable"))
    return b.finish()


def branch_beside_a_live_tensor():
    """IF runs subgraphs with tensors of their own, while `kept` waits outside."""
    b, shape = Builder(), (1, 16)
    x = b.input(shape)
    kept = b.op("TANH", [x], shape)
    first = b.dense(x, normal(1, 16))
    condition = b.op("LESS", [first, b.constant(np.zeros((1, 1), np.float32))], (1, 1), "bool")
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    chosen = b.op("IF", [condition, x], shape, table=table)
    b.graph.outputs.append(b.op("ADD", [kept, chosen], shape, table=options("Add")))
    for width in (256, 64):
        b.subgraph()
        wide = b.dense(b.input(shape), normal(width, 16))
        b.graph.outputs.append(b.dense(wide, normal(16, width)))
    return b.finish()


def loop_of_layers():
    """A WHILE that halves its data until the sum of squares is small."""
    b, shape = Builder(), (1, 16)
    table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    b.graph.outputs.append(b.op("WHILE", [b.input(shape)], shape, table=table))
    b.subgraph()
    x = b.input(shape)
    energy = b.dense(b.op("MUL", [x, x], shape, table=options("Mul")), np.ones(shape, np.float32))
    limit = b.constant(np.full((1, 1), 0.01, np.float32))
    b.graph.outputs.append(b.op("GREATER", [energy, limit], (1, 1), "bool"))
    b.subgraph()
    return b.finish(b.dense(b.input(shape), np.eye(16, dtype=np.float32) / 2))
