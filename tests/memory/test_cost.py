import numpy as np
import pytest

import tflite_types as tt
from probes.allocations import allocations
from tests.builder import Builder, normal, options
from tests.memory import graphs, sweep
from tests.support import CLASSIFIER, cli, cli_json, public_model, shared
from tflite_types.io.records import plain


@pytest.mark.parametrize("family", ["models", "cases", "random"])
def test_the_arena_is_micros_own(micro, family):
    if family == "cases":
        shared("cases")
    found = sweep.tally(sweep.families(range(12), step=11)[family], "arena")
    assert found["models"] and not found.misses


def test_the_arena_of_a_mode_is_near_that_of_the_rewrite(micro):
    found = sweep.tally([("classifier", CLASSIFIER.read_bytes())], "estimate")
    assert len(found.ratios["estimate"]) == 4 and not found.misses + found.remarks


def test_json_text_and_python_agree():
    found, cost = cli_json("inspect", CLASSIFIER, "--cost"), tt.cost(tt.load(CLASSIFIER))
    assert found["arena"] == plain(cost.arena) and found["macs"] == cost.macs
    assert list(found["arena"]) == ["activations", "persistent", "total", "needed"]
    assert sum(layer["macs"] for layer in found["layers"]) == found["macs"]
    text = cli("inspect", CLASSIFIER, "--cost").stdout
    assert f"{cost.arena.needed:,} bytes needed" in text and f"live in {cost.peak.operator}" in text
    assert "64-bit pointers" in " ".join(text.split()) and "cortex-m55" in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_peak_is_where_most_is_live():
    cost = tt.cost(tt.load(graphs.two_branches().finish()))
    assert [layer.activations // 4 for layer in cost.layers] == [1040, 2064, 2064, 1056, 48]
    assert (cost.peak.index, cost.macs) == (1, 4 * 16 * 1024)


def test_multiply_accumulates_of_a_published_model():
    """Counted from the layers' shapes: a convolution, four separable ones, and a dense layer."""
    expected = 25 * 5 * 64 * (10 * 4 + 4 * (3 * 3 + 64)) + 64 * 12
    assert tt.cost(tt.load(public_model("mlperf-tiny/kws_ref_model"))).macs == expected


def test_multiply_accumulates_follow_true_shapes():
    b = Builder()
    assert tt.cost(tt.load(b.finish(b.dense(b.input((3, 8)), normal(4, 8))))).macs == 3 * 4 * 8


def test_the_costlier_branch_counts():
    assert tt.cost(tt.load(graphs.branch_beside_a_live_tensor())).macs == 16 + 2 * 16 * 256


def test_a_loop_has_no_total_but_a_figure_for_each_turn():
    cost = tt.cost(tt.load(graphs.loop_of_layers()))
    assert cost.macs is None and "WHILE loop takes 272" in cost.cost_notes[0] and cost.arena


def test_the_arena_is_null_where_micro_lacks_a_kernel():
    b = Builder()
    y = b.op("RANK", [b.dense(b.input((1, 8)), normal(4, 8))], (), "int32", table=options("Rank"))
    model = b.finish(y)
    found = cli_json("inspect", "-", "--cost", stdin=model)
    assert (found["arena"], found["macs"], found["peak"]["activations"]) == (None, 32, 48)
    assert "lacks RANK" in cli("inspect", "-", "--cost", stdin=model).stdout


def test_subgraphs_in_a_circle_have_no_cost():
    b = Builder()
    table = options("If", thenSubgraphIndex=0, elseSubgraphIndex=0)
    inputs = [b.constant(np.array([True])), b.input((1,))]
    cost = tt.cost(tt.load(b.finish(b.op("IF", inputs, (1,), table=table))))
    assert (cost.macs, cost.arena, cost.peak) == (None, None, None)


def test_the_resolver_counts_as_many_variables_as_micro_needs(micro):
    model = graphs.accumulators(3)
    found = cli_json("inspect", "-", "--resolver", stdin=model)["resolver"]
    count = found["resource_variables"]
    assert f"kResourceVariables = {count};" in found["code"]
    assert allocations(model, variables=count) and not allocations(model, variables=count - 1)
    assert "Variables" not in tt.micro_resolver(tt.load(CLASSIFIER)).code
