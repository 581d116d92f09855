from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tflite_types as tt
from probes.allocations import allocations
from tests import judges
from tests.builder import Builder, normal
from tests.memory import graphs, sweep
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SHARED, cli, cli_json, shared
from tflite_types.targets.micro_memory.blocks import Block, height, live_bytes
from tflite_types.targets.micro_memory.packing import packed

PLAN = "OfflineMemoryAllocation"


def planned(model, *later):
    return rewritten(model, tt.PlanMemory(), *later, target="tflm")


@pytest.mark.parametrize("family", ["models", "random", "large"])
def test_plans_are_tight_and_change_no_bit(micro, family):
    found = sweep.tally(sweep.families(range(8), step=29 if SHARED.is_dir() else 1)[family], "plan")
    assert found["models"] and not found.misses


def test_variables_branches_and_loops(micro):
    models = graphs.accumulators(2), graphs.branch_beside_a_live_tensor(), graphs.loop_of_layers()
    found = sweep.tally(enumerate(models), "arena", "plan")
    assert found["models"] == 3 and not found.misses + found.remarks
    assert all(tt.check(tt.load(model), target="tflm") for model in models)


def test_the_command_mends_what_micros_planner_wastes(micro, tmp_path):
    """The sizes are in the proportions of a MobileNet's first layers."""
    b, path, out = Builder(), tmp_path / "model.tflite", tmp_path / "out.tflite"
    x, widths = b.input((1, 108)), (108, 72, 72, 144, 36)
    for before, after in pairwise(widths):
        x = b.dense(x, normal(after, before))
    path.write_bytes(b.finish(x))
    report = cli_json("rewrite", path, "-o", out, "--plan-memory", "--strip", "--target", "tflm")
    heads = [allocations(file.read_bytes()).head for file in (path, out)]
    assert heads[0] > heads[1] == report["arena_after"]["activations"] == 4 * (72 + 144)
    assert not sweep.differing_engines(path.read_bytes(), out.read_bytes())
    assert "--plan-memory" in cli("inspect", path, "--cost").stdout
    assert "--plan-memory" not in cli("inspect", out, "--cost").stdout


def test_one_branch_is_finished_before_the_other(micro):
    model = graphs.two_branches().finish()
    data, _ = planned(model)
    assert allocations(model).head > 8192 and allocations(data).head == 4 * (1024 + 2 * 16)
    assert not sweep.differing_engines(model, data)


def test_control_dependencies_keep_their_order():
    b = graphs.two_branches()
    # Operator 1 comes before 2, and 0 before 3, so both wide tensors have to be live at once.
    b.metadata("model_control_dependencies", bytes([1, 1, 2, 2, 4, 0, 6]))
    _, report = planned(b.finish())
    assert report.arena_after.activations > 8192


def test_planning_again_changes_nothing():
    data, _ = planned(graphs.two_branches().finish())
    again, report = planned(data)
    assert again == data and not report.changed and report.complete


SAMPLES = [[normal(1, 1, 16, seed=seed)] for seed in range(4)]
LATER = {
    "weights": tt.Weights("int8", weight_only=True),
    "activations": tt.Activations("int16", SAMPLES),
    "io": tt.IO(inputs="int8", ranges={"t0": (-1, 1)}),
    "cut": tt.Cut(output_tensors=["t2", "t4"]),
}


@pytest.mark.parametrize("name", LATER)
def test_a_later_rewrite_plans_anew(micro, name):
    model, later = graphs.two_branches().finish(), LATER[name]
    plain = rewritten(model, later, target="tflm")[0]
    for data, _ in planned(model, later), rewritten(planned(model)[0], later, target="tflm"):
        assert PLAN in tt.load(data).metadata and tt.check(tt.load(data), target="tflm")
        assert allocations(data).head <= tt.cost(tt.load(data)).peak.activations * 1.1
        assert not sweep.differing_engines(plain, data)


def test_a_larger_input_gets_new_offsets(micro):
    b = Builder()
    model = b.finish(b.op("COS", [b.op("TANH", [b.input((1, 16))], (1, 16))], (1, 16)))
    data, _ = rewritten(planned(model)[0], tt.Shape("4x16"), target="tflm")
    x = normal(4, 16)
    assert np.allclose(judges.run(data, [x], "micro")[0], np.cos(np.tanh(x)), atol=1e-6)
    assert allocations(data).head == 2 * x.nbytes


def test_metadata_from_another_model_brings_no_plan():
    original = tt.load(planned(CLASSIFIER)[0])
    changed = rewritten(CLASSIFIER, tt.Weights("int8", weight_only=True), target="tflm")[0]
    data, _ = rewritten(changed, tt.MetadataFrom(original), target="tflm")
    assert PLAN not in tt.load(data).metadata


def test_a_faulty_plan_is_replaced(micro):
    b = graphs.two_branches()
    model = b.finish()
    b.metadata(PLAN, np.array([1, 1, 10, *[0] * 10], "<i4").tobytes())
    assert not tt.check(tt.load(b.finish()), target="tflm")
    assert not sweep.differing_engines(model, planned(b.finish())[0])


def test_wrong_stored_shapes_are_mended_first(micro):
    path = shared("cases/converted/dilated_dynamic_batch.tflite")
    data, report = planned(path)
    assert PLAN not in tt.load(data).metadata and "Fix()" in report.skipped[0].reason
    fixed = rewritten(path, tt.Fix(), target="tflm")[0]
    data, report = planned(fixed)
    assert report.complete and not sweep.differing_engines(fixed, data)


def test_the_offsets_of_a_compiled_model_stay():
    b = Builder()
    y = b.op("ethos-u", [b.constant(np.zeros(16, np.uint8)), b.input((16,), "int8")], (16,), "int8")
    plan = np.array([0, 1, 3, -1, 512, 64], "<i4").tobytes()
    b.metadata(PLAN, plan)
    data, report = planned(b.finish(y))
    assert tt.load(data).metadata[PLAN] == plan and "Vela" in report.skipped[0].reason


_SPANS = st.tuples(st.integers(1, 9), st.integers(0, 9), st.integers(0, 5))


@given(st.lists(_SPANS, min_size=1, max_size=12))
def test_blocks_that_are_live_together_never_overlap(spans):
    blocks = [Block(16 * size, first, first + length) for size, first, length in spans]
    live = live_bytes(blocks, 15)
    offsets = packed(blocks, live)
    for step in range(15):
        cells = [
            cell
            for block, at in zip(blocks, offsets, strict=True)
            if block.first <= step <= block.last
            for cell in range(at, at + block.size, 16)
        ]
        assert len(set(cells)) == len(cells) == live[step] // 16
    assert min(offsets) >= 0 and max(live) <= height(blocks, offsets) <= 1.25 * max(live)


def test_the_layers_of_a_planned_model_are_compared_on_micro():
    model = tt.load(CLASSIFIER)
    planned = tt.load(tt.to_bytes(tt.rewrite(model, tt.PlanMemory(), target="tflm")[0]))
    layers = tt.compare(model, planned, layers=True, target="tflm").layers
    assert len(layers) > 3 and all(layer.sqnr_db is None for layer in layers)
