"""`check` and `rewrite` for the GPU, judged by LiteRT's accelerator on a software GPU."""

import numpy as np
import pytest

import tflite_types as tt
from probes.accelerators import gpu
from tests import judges
from tests.accelerators import agreement, corpus, gpu_cases, gpu_sides, gpu_trials
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import boundary_types, rewritten
from tests.support import (
    CLASSIFIER,
    SAMPLES,
    cli,
    cli_json,
    find_program,
    own_model,
    shared,
)
from tests.targets.references import RELU
from tests.targets.single_operator import Case, Fed
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets import target_named
from tflite_types.targets.accelerators.gpu.constraints import CONSTRAINTS
from tflite_types.targets.accelerators.gpu.defects import DEFECTS
from tflite_types.targets.base.site import Site


@pytest.fixture
def judge():
    find_program("chromium")
    if not gpu.driver():
        pytest.skip("this Chromium has no SwiftShader")


needs_judge = pytest.mark.usefixtures("judge")


def verdict_of(table, name, model):
    (rule,) = (rule for rule in table.listing() if rule.__name__ == name)
    loaded = tt.load(model)
    site = Site(target_named("gpu"), Inference(loaded), loaded.subgraphs[0])
    return rule(loaded.subgraphs[0].operators[0], site)


def passes(model):
    return tt.check(tt.load(model), target="gpu").ok


def trial_of(model, inputs=None):
    inputs = inputs or judges.random_inputs(model)
    return gpu_trials.Trial("", judges.content(model), inputs, judges.run(model, inputs))


@needs_judge
@pytest.mark.parametrize("name", gpu_sides.TAKEN_OR_NOT)
def test_both_sides_of_a_constraint(name):
    inside, outside = (gpu_cases.built(case).model for case in gpu_sides.TAKEN_OR_NOT[name])
    assert (gpu.chosen(inside), gpu.chosen(outside)) == ({0}, set())
    assert verdict_of(CONSTRAINTS, name, outside)
    assert tt.check(tt.load(inside), target="gpu").placement.accelerated == 1


@needs_judge
@pytest.mark.parametrize("name", gpu_sides.RIGHT_OR_NOT)
def test_both_sides_of_a_defect(name):
    inside, outside = map(gpu_trials.of_case, gpu_sides.RIGHT_OR_NOT[name])
    assert passes(inside.model) and gpu_trials.complaint(inside) is None
    assert list(verdict_of(DEFECTS, name, outside.model)) and not passes(outside.model)
    assert gpu_trials.complaint(outside)
    mended = gpu_trials.fixed(outside)
    assert not (passes(mended.model) and gpu_trials.complaint(mended))


def activation_in_an_understated_version():
    """At its true version, the operator would stay on the CPU."""
    return gpu_sides.transposed(None, fusedActivationFunction=RELU).build().model


def one_tensor_read_twice():
    b = Builder()
    x, flags = b.input((2, 4)), b.input((2, 4), "bool")
    return b.finish(b.op("SELECT_V2", [flags, x, x], (2, 4)))


def halves_that_meet_again():
    b = Builder()
    half, inputs = (1, 2, 2, 4), [b.constant(np.array(3, np.int32)), b.input((1, 2, 2, 8))]
    first = b.op("SPLIT", inputs, half, table=options("Split", numSplits=2))
    b.graph.operators[-1].outputs.append(second := b.tensor(half))
    return b.finish(b.op("SUB", [b.op("TANH", [first], half), second], half))


def convolved(b, x, channels):
    inputs = [x, b.constant(normal(4, 3, 3, channels)), b.constant(normal(4))]
    return b.op("CONV_2D", inputs, (1, 4, 4, 4), table=options("Conv2D", strideH=1, strideW=1))


def divided_image(channels=3, divisor=None):
    b, shape = Builder(), (1, 4, 4, channels)
    x = b.input(shape)
    by = divisor(b, x, shape) if divisor else b.constant(normal(channels) + 4)
    return b.finish(convolved(b, b.op("DIV", [x, by], shape), channels))


def divided_and_transposed_image():
    b, shape = Builder(), (1, 4, 4, 3)
    x = b.op("DIV", [b.input(shape), b.constant(normal(3) + 4)], shape)
    x = b.op("TRANSPOSE", [x, b.constant(np.array([0, 2, 1, 3], np.int32))], shape)
    return b.finish(convolved(b, x, 3))


def doubled_image_and_its_features():
    b, shape = Builder(), (1, 4, 4, 4)
    x = b.input(shape)
    doubled = b.op("ADD", [x, x], shape, table=options("Add"))
    return b.finish(doubled, convolved(b, doubled, 4))


def softmax_of_one_axis():
    return gpu_cases.built(Case("SOFTMAX", (5,), beta=1.0)).model


def image_divided_by_another():
    return divided_image(divisor=lambda b, x, shape: b.op("ABS", [b.input(shape)], shape))


def largest_of_negative_scores():
    b, shape = Builder(), (1, 8, 8, 2)
    x = b.op("NEG", [b.op("ABS", [b.input(shape)], shape)], shape)
    inputs, table = [x, b.constant(np.array(3, np.int32))], options("ArgMax", outputType=2)
    return b.finish(b.op("ARG_MAX", inputs, shape[:3], "int32", table=table))


def reduced_sum(kind, with_the_sum=False):
    b, shape = Builder(), (1, 3, 16, 8)
    total = b.op("ADD", [b.input(shape), b.input(shape)], shape, table=options("Add"))
    inputs, table = [total, b.constant(np.array([1], np.int32))], options("Reducer", keepDims=True)
    reduced = b.op(kind, inputs, (1, 1, 16, 8), table=table)
    return b.finish(reduced, *[total] * with_the_sum)


def features_and_their_mean():
    return reduced_sum("MEAN", with_the_sum=True)


def largest_of_a_sum():
    return reduced_sum("REDUCE_MAX")


def negative_axes():
    return gpu_cases.built(Case("TRANSPOSE", (1, 3, 4, 5), [0, -1, 1, 2])).model


def int64_sizes_as_floats():
    b = Builder()
    x = b.input((3, 2))
    sizes = b.op("SHAPE", [x], (2,), "int64", table=options("Shape", outType=4))
    return b.finish(b.op("TANH", [b.op("CAST", [sizes], (2,))], (2,)), b.op("TANH", [x], (3, 2)))


@needs_judge
def test_the_mean_of_a_sum_that_nothing_else_needs_passes():
    model = reduced_sum("MEAN")
    assert passes(model) and gpu_trials.complaint(trial_of(model)) is None


@needs_judge
@pytest.mark.parametrize(
    "model",
    [
        divided_image(channels=4),
        divided_image(divisor=lambda b, x, shape: b.constant(np.array([255], np.float32))),
        divided_image(divisor=lambda b, x, shape: b.op("EXP", [x], shape)),
    ],
    ids=["whole lanes", "by one number", "by what is never zero"],
)
def test_a_division_that_leaves_no_nan_in_the_spare_lanes_passes(model):
    assert passes(model) and gpu_trials.complaint(trial_of(model)) is None


@needs_judge
@pytest.mark.parametrize(
    "build",
    [
        activation_in_an_understated_version,
        one_tensor_read_twice,
        halves_that_meet_again,
        divided_image,
        image_divided_by_another,
        largest_of_negative_scores,
        features_and_their_mean,
        largest_of_a_sum,
        negative_axes,
        divided_and_transposed_image,
        doubled_image_and_its_features,
        softmax_of_one_axis,
        int64_sizes_as_floats,
    ],
)
def test_a_graph_that_the_gpu_gets_wrong_is_an_error_that_fix_mends(build):
    trial = trial_of(build())
    assert gpu_trials.complaint(trial) and not passes(trial.model)
    mended = gpu_trials.fixed(trial)
    assert passes(mended.model) and gpu_trials.complaint(mended) is None


@needs_judge
@pytest.mark.parametrize("rewrite", [False, True], ids=["as generated", "rewritten"])
def test_random_graphs_that_pass_are_right_and_placed_as_foreseen(rewrite):
    found = gpu_trials.Tally()
    for trial in gpu_trials.random_graphs(range(900, 908), "gpu" if rewrite else "litert"):
        found.try_(gpu_trials.fixed(trial) if rewrite else trial)
    assert found["operators"] and not found["broken, but passed"], found.disagreements
    assert found.share == 1, found.disagreements


@needs_judge
def test_placement_agrees_on_cases():
    if not (models := list(corpus.cases(11))):
        pytest.skip("../shared is not beside this checkout")
    found = agreement.tally(models, "gpu")
    assert found.disagreements == [] and found["operators"]


@needs_judge
def test_placement_agrees_on_a_layer_with_a_quant_spec():
    model = shared("cases/built/a4w2.tflite").read_bytes()
    assert agreement.tally([("a4w2", model)], "gpu").disagreements == []


@needs_judge
@pytest.mark.parametrize("retyping", ["float16", "dynamic-range", "int4", "int8"])
def test_rewrites_stay_on_the_gpu(retyping):
    samples = [[x[None]] for x in np.load(SAMPLES)[:8]]
    written = corpus.retyped(CLASSIFIER.read_bytes(), retyping, samples, "gpu")
    assert passes(written) and agreement.observe(written, "gpu").on_host == set()
    assert gpu_trials.complaint(trial_of(CLASSIFIER, samples[0])._replace(model=written)) is None


@needs_judge
def test_only_the_largest_partition_is_taken():
    b = Builder()
    x = b.op("ABS", [b.op("LOG_SOFTMAX", [b.op("ABS", [b.input((1, 4))], (1, 4))], (1, 4))], (1, 4))
    model = b.finish(b.op("SQRT", [x], (1, 4)))
    placement = tt.check(tt.load(model), target="gpu").placement
    reasons = agreement.reasons_on_host(placement)
    assert set(reasons) == agreement.observe(model, "gpu").on_host == {0, 1}
    assert "largest partition" in reasons[0] and placement.partitions == 1


@needs_judge
@pytest.mark.parametrize(
    "case",
    [
        Case("ADD_N", *[(2, 3)] * 3),
        Case("PAD", (2, 3), [[1, 0], [0, 2]]),
        Case("GATHER", (3, 4), Fed(np.array([[2, 0]], np.int32))),
        Case("GATHER_ND", (3, 4, 2), [[[2, 1], [0, 3]]]),
        Case("SLICE", (4, 4), np.array([1, 0]), np.array([2, 3])),
    ],
    ids=repr,
)
def test_fix_removes_a_fallback(case):
    trial = gpu_trials.of_case(case)
    assert agreement.observe(trial.model, "gpu").on_host == {0}
    mended = gpu_trials.fixed(trial)
    assert agreement.observe(mended.model, "gpu").on_host == set()
    assert gpu_trials.complaint(mended) is None


@needs_judge
def test_fix_narrows_int64_and_keeps_the_inputs():
    b = Builder()
    rows = b.op("ADD", [b.input((3,), "int64"), b.constant(np.ones(3, np.int64))], (3,), "int64")
    x = b.op("GATHER", [b.constant(normal(4, 8)), rows], (3, 8), table=options("Gather"))
    model = b.finish(b.dense(x, normal(8, 8)))
    written, report = rewritten(model, tt.Fix(), target="gpu")
    assert [group.operator for group in report.placement.on_host] == ["CAST"]
    assert agreement.observe(written, "gpu").on_host == {0}
    assert boundary_types(written) == boundary_types(model)
    assert gpu_trials.complaint(trial_of(model)._replace(model=written)) is None


@needs_judge
def test_a_model_that_does_not_load_with_the_accelerator_is_an_error():
    assert agreement.observe(own_model("lstm").read_bytes(), "gpu").failure
    result = cli_json("check", own_model("lstm"), "--target", "gpu", status=1)
    assert "CompiledModel refuses" in result["findings"][0]["message"]


def normalized():
    b = Builder()
    x = b.input((1, 4))
    squares = b.op("SQUARE", [x], (1, 4), name="squares")
    return b.finish(b.op("SQRT", [squares], (1, 4)))


@pytest.mark.parametrize(("largest", "named"), [(250, []), (300, ["squares"])])
def test_verify_names_what_overflows_float16(largest, named):
    model, data = tt.load(normalized()), np.array([[1, 2, 3, 4], [1, 2, 3, largest]], np.float32)
    result = tt.verify(model, model, data, target="gpu")
    assert result.ok != bool(named) and [overflow.tensor for overflow in result.overflows] == named
    assert tt.verify(model, model, data).overflows == []


def test_the_command_names_them_too(tmp_path):
    model, data = tmp_path / "model.tflite", tmp_path / "data.npy"
    model.write_bytes(normalized())
    np.save(data, np.full((2, 4), 300, np.float32))
    command = "rewrite", model, "-o", tmp_path / "out.tflite", "--target", "gpu", "--verify"
    (overflow,) = cli_json(*command, data, status=1)["verification"]["overflows"]
    assert overflow == {"tensor": "squares", "peak": 90_000, "constant": False}
    assert "'squares' (9e+04)" in " ".join(cli(*command, data, status=1).stdout.split())
    assert not (tmp_path / "out.tflite").exists()
    assert "give samples" in " ".join(cli(*command).stdout.split())


@needs_judge
def test_the_axes_of_a_channel_shuffle_are_merged():
    trial = trial_of(shared("cases/built/channel_shuffle_rank5.tflite"))
    fixed = gpu_trials.fixed(trial)
    everything = set(range(len(judges.operator_names(fixed.model))))
    assert len(gpu.chosen(trial.model)) < 5 and gpu.chosen(fixed.model) == everything
    assert gpu_trials.complaint(fixed) is None


def test_a_long_sum_is_rescaled_to_fit_float16():
    path = shared("cases/built/sum_past_float16.tflite")
    samples, model = path.with_suffix(".npz"), tt.load(path)
    assert not tt.verify(model, model, samples, target="gpu").ok
    fixed, report = tt.rewrite(model, tt.Fix(), target="gpu", verify=samples)
    assert report.verification.ok and not report.verification.overflows
    inputs = [np.load(samples)["features"][:1]]
    assert judges.sqnr(judges.run(path, inputs), judges.run(tt.to_bytes(fixed), inputs)) > 80
