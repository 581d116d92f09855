"""`check` and `rewrite` for the Ethos-U NPUs, judged by Vela."""

import numpy as np
import pytest

import tflite_types as tt
from probes.accelerators import vela, vela_table
from tests import judges
from tests.accelerators import agreement, corpus, ethos_sides
from tests.accelerators.ethos_sides import SIDES, U55, U65, U85, one
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten, sqnr_between
from tests.support import CLASSIFIER, SAMPLES, cli, cli_json, own_model
from tests.targets.single_operator import Flags
from tests.verifying.support import case, data, samples
from tflite_types.targets.accelerators.ethos_u import aborts, u55, u85

RULES = {
    U55: [*u55.U55.listing(), *aborts.ABORTS.listing(), *aborts.WHEN_TAKEN_BY_U55.listing()],
    U85: [*u85.U85.listing(), *aborts.ABORTS.listing(), *aborts.WHEN_TAKEN.listing()],
}


def errors(model, target=U55):
    return [f for f in tt.check(tt.load(model), target=target).findings if f.severity == "error"]


@pytest.mark.parametrize(
    ("target", "rule"), [(target, rule.__name__) for target in RULES for rule in RULES[target]]
)
def test_both_sides_of_each_rule(target, rule):
    inside, outside = SIDES[rule]()
    for model in (inside, outside):
        assert ethos_sides.disagreements(rule, model, target) == []
    assert agreement.observe(inside, target) != agreement.observe(outside, target)


FAMILIES = {
    "models": lambda: corpus.models(9),
    "cases": lambda: corpus.cases(7),
    "random": lambda: corpus.random_graphs(range(900, 915), ["int8", "int16", None], "tflm"),
    "forms": lambda: ethos_sides.forms(23),
}


@pytest.mark.parametrize("target", [U55, U85])
@pytest.mark.parametrize("family", FAMILIES)
def test_placement_agrees(family, target):
    models = list(FAMILIES[family]())
    if not models:
        pytest.skip("../shared is not beside this checkout")
    found = agreement.tally(models, target)
    assert found.disagreements == [] and found["operators"]


@pytest.mark.parametrize(("target", "operator"), [(U55, "PRELU"), (U85, "ADD"), (U85, "ABS")])
def test_the_forms_that_vela_aborts_on_are_as_recorded(target, operator):
    assert vela_table.measure(operator, target) == vela_table.recorded(target)[operator]


def test_fix_narrows_the_int64_that_vela_crashes_on():
    b = Builder()
    x = b.op("CAST", [b.input((1, 4), "int32")], (1, 4), "int64")
    model = b.finish(b.op("ADD", [x, x], (1, 4), "int64", table=options("Add")))
    assert agreement.observe(model, U85).failure and errors(model, U85)
    written, report = rewritten(model, tt.Fix(), target=U85)
    assert not report.errors and not agreement.observe(written, U85).failure


def test_the_u65_takes_what_the_u55_does():
    found = agreement.tally([("int8", own_model("classifier_int8").read_bytes())], U65)
    assert found.disagreements == [] and found["operators on the host"] == 0


@pytest.mark.parametrize(
    "model",
    [
        own_model("lstm").read_bytes(),
        one("HARD_SWISH", (4,), type_="float32"),
        one("LOGICAL_NOT", Flags(4)),
    ],
    ids=["float LSTM", "float HARD_SWISH", "bool input"],
)
def test_a_model_that_vela_aborts_on_is_an_error(model):
    assert agreement.observe(model, U55).failure
    assert any("Vela aborts" in finding.message for finding in errors(model))


@pytest.mark.parametrize(
    "name", ["cnn_dynamic_batch", "dilated_dynamic_batch", "upsampling", "hard_swish", "lstm_fused"]
)
def test_calibration_and_fix_leave_nothing_on_the_cpu(name):
    path = case(f"converted/{name}")
    calibration = tt.Activations("int8", data(f"converted/{name}.calibration"))
    written, report = rewritten(path, calibration, tt.Fix(), target=U55)
    seen = agreement.observe(written, U55)
    assert (seen.failure, seen.on_host, seen.partitions) == (None, set(), 1)
    assert report.placement.on_host == [] and errors(written) == []
    inputs = samples(path, data(f"converted/{name}.test"))[0]
    assert sqnr_between(path, written, inputs) > 20


def with_a_fallback():
    b = Builder()
    x = b.op("COS", [b.dense(b.input((1, 16)), normal(16, 16))], (1, 16))
    return b.finish(b.dense(x, normal(16, 16, seed=1)))


def test_what_stays_on_the_cpu_is_named_with_its_reason():
    calibration = tt.Activations("int8", normal(16, 1, 16), skip="COS")
    written, report = rewritten(with_a_fallback(), calibration, tt.Fix(), target=U55)
    seen = agreement.observe(written, U55)
    assert set(agreement.reasons_on_host(report.placement)) == seen.on_host != set()
    assert report.placement.partitions == seen.partitions == 2
    assert any("COS stays on the CPU" in skip.reason for skip in report.skipped)


def test_what_stays_on_the_cpu_must_be_right_with_cmsis_nn():
    model = one("BATCH_MATMUL", (2,) * 5, (2,) * 5, type_="qi16")
    assert tt.check(tt.load(model), target="tflm-reference")
    assert agreement.observe(model, U55).on_host == {0}
    assert any("CMSIS-NN" in finding.message for finding in errors(model))


def test_fix_removes_a_fallback_and_keeps_the_numbers():
    model = ethos_sides.mean((2, 2, 3, 4, 2), [2])
    assert agreement.observe(model, U55).on_host == {0}
    written, report = rewritten(model, tt.Fix(), target=U55)
    assert agreement.observe(written, U55).on_host == set() and report.placement.on_host == []
    assert sqnr_between(model, written) > 30


def test_a_sum_that_vela_miscompiles_is_an_error_and_is_mended():
    def summed(axes):
        b, table = Builder(), options("Reducer", keepDims=True)
        inputs = [b.input((1, 4, 4, 4), "int8", (0.1, 0)), b.constant(np.array(axes, np.int32))]
        shape = [1 if axis in axes else size for axis, size in enumerate((1, 4, 4, 4))]
        return b.finish(b.op("SUM", inputs, shape, "int8", (0.1, 0), table=table))

    assert errors(summed([1])) == []
    (error,) = errors(summed([1, 2]))
    assert "wrong numbers" in error.message
    written, _ = rewritten(summed([1, 2]), *error.remedy.passes, target=U55)
    assert errors(written) == [] and not agreement.observe(written, U55).on_host
    assert sqnr_between(summed([1, 2]), written) > 20


def test_a_compiled_model_is_checked_and_sized(tmp_path):
    path = tmp_path / "compiled.tflite"
    path.write_bytes(vela.compiled(own_model("classifier_int8").read_bytes(), U55))
    result = cli_json("check", path, "--target", U55, "--max-arena", "1M")
    assert result["placement"]["partitions"] == 1 and result["arena"]["activations"] > 0
    assert judges.operator_names(path) == ["CUSTOM"]


def test_the_command_says_that_the_npu_was_not_run(tmp_path):
    flags = "--activations", "int8", "--calibration", SAMPLES, "--verify", "--target", U55
    said = " ".join(cli("rewrite", CLASSIFIER, "-o", tmp_path / "o.tflite", *flags).stdout.split())
    assert "Not verified on Ethos-U55 itself" in said and "in 1 partition" in said
