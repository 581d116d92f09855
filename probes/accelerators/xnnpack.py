"""What XNNPACK takes, read from the nodes that it adds to an interpreter."""

import atexit
from functools import cache

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from probes.accelerators import Seen
from probes.worker import Worker


def divide(interpreter):
    """Run in the child, on an interpreter that has allocated its tensors."""
    nodes = interpreter._get_ops_details()
    delegates = [node for node in nodes if node["op_name"] == "DELEGATE"]
    operators = [
        node | {side: set(node[side]) - {-1} for side in ("inputs", "outputs")}
        for node in nodes
        if node["op_name"] != "DELEGATE"
    ]
    taken = set()
    for delegate in delegates:
        taken |= _members(delegate, operators)
    return Seen({node["index"] for node in operators} - taken, len(delegates))


def _members(delegate, operators):
    """A delegate names only its boundary. Its operators are those that hang together inside."""
    inputs, outputs = set(delegate["inputs"]), set(delegate["outputs"])
    writer = {tensor: node for node in operators for tensor in node["outputs"]}
    readers = {}
    for node in operators:
        for tensor in node["inputs"]:
            readers.setdefault(tensor, []).append(node)
    pending = [writer[tensor] for tensor in outputs if tensor in writer]
    found = set()
    while pending:
        node = pending.pop()
        if node["index"] not in found:
            found.add(node["index"])
            pending += [writer[t] for t in node["inputs"] if t not in inputs and t in writer]
            pending += [n for t in node["outputs"] if t not in outputs for n in readers.get(t, ())]
    return found


def _with_every_result_needed(model):
    """Operators that lead to no output would not show in a delegate's boundary."""
    tree = schema.ModelT.InitFromPackedBuf(model)
    graph = tree.subgraphs[0]
    operators, outputs = graph.operators or [], [] if graph.outputs is None else list(graph.outputs)
    needed = {*outputs}.union(*(op.inputs for op in operators if op.inputs is not None))
    made = [tensor for op in operators if op.outputs is not None for tensor in op.outputs]
    if needed.issuperset(made):
        return model
    graph.outputs = outputs + [tensor for tensor in made if tensor not in needed]
    builder = flatbuffers.Builder(len(model))
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@cache
def _worker():
    worker = Worker()
    atexit.register(worker.__exit__)
    return worker


def observe(model, target="litert"):
    reply = _worker().run("xnnpack", _with_every_result_needed(model), inspect=divide)
    return reply.outputs or Seen(failure=" ".join(reply.message.split()))
