"""The generator keeps its promises, and its NumPy evaluation agrees with the runtimes."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests import judges
from tests.random_graphs.generator import generate
from tests.random_graphs.litert_limits import litert_limit
from tests.random_graphs.references import REFERENCES


@cache
def graphs(count=300, **knobs):
    return [generate(seed, **knobs) for seed in range(count)]


def agree(expected, actual):
    if expected.shape != actual.shape:
        return False
    if expected.dtype.kind != "f":
        return expected.dtype == actual.dtype and np.array_equal(expected, actual)
    return np.abs(expected - actual).max() <= 1e-4 * np.abs(expected).max()


def tensors_from_litert(graph, inputs):
    interpreter = Interpreter(
        model_content=graph.model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for index, values in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, values.shape, strict=True)
    interpreter.allocate_tensors()
    for index, values in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, values)
    interpreter.invoke()
    program = graph.program
    # WHILE does not write the outputs that nothing reads.
    results = [x for node in program.nodes if node.kind != "WHILE" for x in node.outputs]
    return {
        x.name: interpreter.get_tensor(program.tensors.index(x)) for x in results + program.outputs
    }


def assert_litert_agrees(graph):
    for sizes in (None, graph.other_sizes()) if graph.other_sizes() else (None,):
        inputs = graph.inputs(graph.seed % 3, sizes)
        expected = graph.evaluate(inputs)
        for name, actual in tensors_from_litert(graph, inputs).items():
            assert agree(expected[name], actual), f"{name} at {sizes}\n{graph.describe()}"


def micro_agrees(graph):
    inputs = graph.inputs()
    try:
        actual = judges.run(graph.model, inputs, "micro", fresh=False)
    except judges.RuntimeFailure:
        return False
    return all(map(agree, map(graph.evaluate(inputs).get, graph.output_names), actual))


@pytest.mark.parametrize(
    "knobs",
    [{}, {"count": 40, "magnitude": "random"}, {"count": 8, "long_reductions": True}],
    ids=["default", "magnitude", "long_reductions"],
)
def test_litert_computes_every_tensor_as_evaluated(knobs):
    for graph in graphs(**knobs):
        if not litert_limit(graph):
            assert_litert_agrees(graph)


def test_few_graphs_meet_a_limit_of_litert():
    assert 0 < np.mean([bool(litert_limit(graph)) for graph in graphs()]) < 0.1


def test_micro_runs_most_graphs_meant_for_it():
    meant = [graph for graph in graphs()[:60] if graph.micro and not graph.stale]
    assert np.mean([micro_agrees(graph) for graph in meant]) > 0.8


def test_nearly_every_operator_occurs_in_a_few_hundred_graphs():
    found = {kind for graph in graphs() for kind in graph.operators}
    assert len({*REFERENCES, "IF", "WHILE"} - found) <= 3


def test_stored_shapes_are_true_unless_the_graph_is_stale():
    for graph in graphs()[:100]:
        values = graph.evaluate(graph.inputs())
        tensors = judges.read(graph.model).subgraphs[0].tensors
        stored = {x.name.decode(): () if x.shape is None else tuple(x.shape) for x in tensors}
        assert len(stored) == len(tensors)
        assert graph.stale == (stored != {name: x.shape for name, x in values.items()})


def test_signatures_mark_every_dimension_that_changes():
    for graph in graphs(40, dynamic=True, stale=False):
        values = graph.evaluate(graph.inputs(0, graph.other_sizes()))
        for tensor in judges.read(graph.model).subgraphs[0].tensors:
            marked = tensor.shape if tensor.shapeSignature is None else tensor.shapeSignature
            sizes = zip(marked, values[tensor.name.decode()].shape, strict=True)
            assert all(stored in (-1, true) for stored, true in sizes), graph.describe()


def test_smooth_outputs_survive_rounding_the_inputs_to_float16():
    for graph in graphs()[:100]:
        inputs = graph.inputs(1)
        rounded = [x.astype(np.float16) if x.dtype.kind == "f" else x for x in inputs]
        exact, lossy = graph.evaluate(inputs), graph.evaluate(rounded)
        for name in filter(graph.smooth_outputs.get, graph.output_names):
            assert judges.sqnr([exact[name]], [lossy[name]]) > 30, graph.describe()


def test_max_operators_bounds_the_main_subgraph():
    assert {len(graph.program.nodes) for graph in graphs(30, max_operators=2)} == {1, 2}


def test_a_seed_gives_the_same_graph_in_a_process_without_the_product():
    script = """
import sys
sys.modules["tflite_types"] = None
from tests.random_graphs.generator import generate
for graph in map(generate, range(20)):
    print(graph.model.hex(), graph.inputs()[0].tobytes().hex())
"""
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
    expected = [f"{x.model.hex()} {x.inputs()[0].tobytes().hex()}" for x in graphs()[:20]]
    assert printed.splitlines() == expected
