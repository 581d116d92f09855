"""Whatever is done to a subgraph, its links, its order and its checkpoints stay true."""

import random

import pytest

import tflite_types as tt
from tests import judges
from tests.support import CLASSIFIER, own_model
from tflite_types.graph.checkpoint import Checkpoint
from tflite_types.graph.operator import OpCode, Operator


def edit(graph, order, rng):
    """One random edit, which the plain list `order` mirrors."""
    op, tensor = rng.choice(order), rng.choice(graph.tensors)
    fresh = graph.add(tensor.like(tensor.name, tensor.type))
    new, at = Operator(OpCode("NEG"), [tensor], [fresh]), order.index(op)
    choice = rng.randrange(7)
    if choice == 0:
        graph.insert([new], op)
        order.insert(at, new)
    elif choice == 1:
        graph.insert_after(op, [new])
        order.insert(at + 1, new)
    elif choice == 2:
        graph.replace(op, [new])
        order[at] = new
    elif choice == 3 and len(order) > 1:
        graph.remove(op)
        del order[at]
    elif choice == 4:
        graph.set_input(op, rng.randrange(3), tensor)
    else:
        (graph.replace_uses if choice == 5 else graph.substitute)(tensor, fresh)


@pytest.mark.parametrize("seed", range(20))
def test_links_and_order_follow_edits(seed):
    rng, graph = random.Random(seed), tt.load(CLASSIFIER).subgraphs[0]
    order = list(graph.operators)
    for _ in range(30):
        revision = graph.revision
        edit(graph, order, rng)
        assert graph.revision > revision
        if rng.random() < 0.3:  # Links are built on first use, which may be at any point.
            assert list(graph.operators) == order
            for tensor in graph.tensors:
                assert set(graph.consumers(tensor)) == {op for op in order if tensor in op.inputs}
                writers = [op for op in order if tensor in op.outputs]
                assert [graph.producer(tensor)] == (writers or [None])


@pytest.mark.parametrize("seed", range(10))
def test_a_checkpoint_takes_everything_back(seed):
    rng, model = random.Random(seed), tt.load(CLASSIFIER)
    graph, before, checkpoint = model.subgraphs[0], tt.to_bytes(model), Checkpoint(model)
    order, revision = list(graph.operators), model.revision
    for _ in range(10):
        edit(graph, order, rng)
    model.set_boundary(graph, graph.inputs, order[0].outputs)
    model.set_entry("min_runtime_version", None)
    graph.prune(lambda op: True)
    checkpoint.restore()
    assert (tt.to_bytes(model), model.revision) == (before, revision)
    assert graph.producer(graph.outputs[0]) is graph.operators[-1]


def test_setting_what_is_there_is_no_edit():
    graph = tt.load(CLASSIFIER).subgraphs[0]
    op = graph.operators[0]
    graph.update(op, inputs=[*op.inputs], options=op.options.replace())
    graph.prune(lambda op: True)
    assert graph.revision == 0


def test_calls_follow_their_subgraphs():
    path = own_model("loop_int64")
    model = tt.load(path)
    main, *called = model.subgraphs
    model.set_subgraphs([main, *reversed(called)])
    assert judges.sqnr(judges.run(path), judges.run(tt.to_bytes(model))) == float("inf")
