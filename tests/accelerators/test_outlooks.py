"""The placement and the arena that `requirements` foresees, against the real rewrite and judge."""

import numpy as np
import pytest

import tflite_types as tt
from tests.accelerators import outlooks
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER, SAMPLES, TESTDATA, cli, cli_json


def with_log_softmax():
    b = Builder()
    x = b.dense(b.input((1, 64)), normal(64, 64))
    x = b.op("ABS", [b.op("LOG_SOFTMAX", [x], (1, 64))], (1, 64))
    return b.finish(b.dense(x, normal(64, 64, seed=1)))


@pytest.mark.parametrize(
    ("target", "mode", "left"),
    [
        ("litert", "float16", {"LOG_SOFTMAX"}),
        ("litert", "int8-per-axis", {"LOG_SOFTMAX", "ABS"}),
        ("litert", "int16", {"LOG_SOFTMAX", "ABS", "FULLY_CONNECTED"}),
    ],
)
def test_the_rewrite_leaves_on_the_host_what_was_foreseen(target, mode, left):
    foreseen, real = outlooks.foreseen_and_real(with_log_softmax(), mode, target)
    assert outlooks.kinds_on_host(foreseen) == outlooks.kinds_on_host(real) == left
    assert foreseen.partitions == real.partitions


def test_the_command_has_fix_if_that_removes_a_fallback():
    b = Builder()
    x = b.dense(b.input((1, 64)), normal(64, 64))
    model = b.finish(b.op("ADD_N", [x, x, x], (1, 64), table=options("AddN")))
    found = tt.requirements(tt.load(model), "float16", target="gpu")
    assert found.placement.on_host == [] and "--fix" in str(found.rewrite_options)
    result, report = tt.rewrite(tt.load(model), *found.rewrite_options.passes, target="gpu")
    assert report.placement.on_host == [] and tt.inspect(result).scheme == "float16"
    plain = tt.requirements(tt.load(CLASSIFIER), "float16", target="litert")
    assert "--fix" not in str(plain.rewrite_options)


def test_each_mode_has_its_arena_on_micro():
    modes = cli_json("requirements", CLASSIFIER, "--target", "tflm")["modes"]
    step = tt.Activations("int8", np.load(SAMPLES)[:4])
    real = tt.rewrite(tt.load(CLASSIFIER), step, target="tflm")[1].arena_after
    assert modes["int8-per-axis"]["arena"]["total"] == pytest.approx(real.total, rel=0.05)
    assert modes["weight-only"]["arena"]["total"] > 3 * real.total
    assert modes["uint8"]["arena"] is None and modes["int8"]["placement"] is None
    assert ", arena " in cli("requirements", CLASSIFIER, "--target", "tflm").stdout


def test_only_a_runtime_with_a_model_has_either():
    assert "placement" not in cli_json("requirements")["modes"]["int8"]
    for target, has_placement in [("litert", True), ("converter", False)]:
        found = tt.requirements(tt.load(CLASSIFIER), "int8", target=target)
        assert found.arena is None and bool(found.placement) is has_placement


def test_the_columns_are_explained_above_the_table():
    above, _, _ = cli("requirements", TESTDATA / "lstm.tflite").stdout.rpartition("i8a ")
    assert "i8a=int8-per-axis" in above and "wo=weight-only" in above
    few = cli("requirements", CLASSIFIER, "--mode", "int8-per-axis").stdout
    assert (
        "i8a" not in few
        and few.partition("Operators by mode")[2].splitlines()[1].strip() == "int8-per-axis"
    )
