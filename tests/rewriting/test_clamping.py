"""A quantized range that clamps is part of what a model computes, whichever rewrite touches it."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import boundary_types, rewritten, sqnr_between
from tests.support import cli, own_model

SIX = 6 / 255, -128
INPUTS = [[normal(1, 32, seed=seed)] for seed in range(16)]


def clamped(then):
    b = Builder()
    y = b.op("QUANTIZE", [b.dense(b.input((1, 32)), normal(32, 32, seed=99))], (1, 32), "int8", SIX)
    if then == "ADD":
        y = b.op("ADD", [y, y], (1, 32), "int8", (12 / 255, -128), table=options("Add"))
    return b.finish(b.op("DEQUANTIZE", [y], (1, 32)))


@pytest.mark.parametrize(
    ("then", "step"),
    [
        (None, tt.IO(outputs="float16")),
        ("ADD", tt.Activations("float32", only="ADD")),
        ("ADD", tt.Cast("int8", "int16", only="ADD")),
        ("ADD", tt.Activations("int16", INPUTS)),
    ],
)
def test_a_lone_quantize_goes_on_clamping(then, step):
    data, report = rewritten(clamped(then), step)
    assert report.changed
    assert sqnr_between(clamped(then), data, INPUTS[0]) > 30


def test_a_same_scale_kernel_does_not_widen_its_output():
    b = Builder()
    y = b.op("RELU6", [b.input((64,), "uint8", (0.05, 128))], (64,), "uint8", (3 / 255, 0))
    model = b.finish(b.op("ADD", [y, y], (64,), "uint8", (12 / 255, 0), table=options("Add")))
    assert sqnr_between(model, rewritten(model, tt.Fix(), target="tflm")[0], engine="micro") > 35


@pytest.mark.parametrize("span", [0.01, 2, 640])
def test_comparisons_are_quantized_only_where_the_kernel_is_right(span):
    b = Builder()
    threshold = b.constant(np.array(span / 3, np.float32))
    model = b.finish(b.op("GREATER", [b.input((1, 999)), threshold], (1, 999), "bool"))
    inputs = [judges.random_inputs(model, seed, 0, span) for seed in range(4)]
    data, report = rewritten(model, tt.Activations("int8", inputs))
    assert report.complete == (span == 2)
    assert np.mean(judges.run(model, inputs[0])[0] == judges.run(data, inputs[0])[0]) > 0.98


@pytest.mark.parametrize(("target", "engine"), [("litert", "builtin"), ("tflm", "micro")])
def test_check_knows_comparisons_with_a_large_scale(target, engine):
    b, q = Builder(), (2.5, -128)
    operands = [b.input((999,), "int8", q), b.constant(np.array(-88, np.int8), q)]
    model = b.finish(b.op("GREATER", operands, (999,), "bool"))
    (x,) = judges.random_inputs(model)
    assert (
        judges.failure(model, target)
        or np.mean(judges.run(model, [x], engine)[0] == (x > 100)) < 0.9
    )
    assert [
        f.code for f in tt.check(tt.load(model), target=target).findings if f.severity == "error"
    ] == ["scale-ratio"]


def test_a_budget_holds_for_the_final_model():
    model = clamped("ADD")
    passes = (
        tt.Activations("int16", INPUTS, min_sqnr=30),
        tt.IO(inputs="int8", ranges={"t0": (-0.2, 0.2)}),
    )
    assert rewritten(model, passes[0])[1].sqnr_db > 30
    with pytest.raises(tt.BudgetError, match="other changes"):
        rewritten(model, *passes)


def test_an_epsilon_may_not_vanish():
    b = Builder()
    operands = [b.input((4,)), b.constant(np.array(1e-12, np.float32), name="epsilon")]
    with pytest.raises(tt.RewriteError, match="'epsilon' holds"):
        rewritten(
            b.finish(b.op("ADD", operands, (4,), table=options("Add"))), tt.Cast("f32", "f16")
        )


def test_verify_sees_integer_overflow(tmp_path):
    b = Builder()
    x = b.input((16,), "int64")
    (tmp_path / "m.tflite").write_bytes(
        b.finish(b.op("MUL", [x, x], (16,), "int64", table=options("Mul")))
    )
    np.save(tmp_path / "x.npy", np.array([[70_000] + [1] * 15]))
    cli(
        "rewrite",
        "m.tflite",
        "--dry-run",
        "--cast",
        "int64:int32",
        "--verify",
        "x.npy",
        status=1,
        cwd=tmp_path,
    )


def test_float_token_ids_are_not_rounded():
    b = Builder()
    ids = b.op("CAST", [b.input((1, 4))], (1, 4), "int32")
    model = b.finish(
        b.op("GATHER", [b.constant(normal(1000, 8)), ids], (1, 4, 8), table=options("Gather"))
    )
    inputs = [[np.array([[0, 501, 998, seed]], np.float32)] for seed in range(4)]
    data, _ = rewritten(model, tt.Activations("int8", inputs))
    assert (
        boundary_types(data) == [["FLOAT32"], ["INT8"]]
        and sqnr_between(model, data, inputs[0]) > 25
    )


def test_fix_can_be_held_to_the_boundary_types():
    path = own_model("loop_int64")
    assert boundary_types(
        rewritten(path, tt.Fix(keep_io=True), target="tflm")[0]
    ) == boundary_types(path)


def test_a_bias_that_would_overflow_at_16_bits_keeps_its_operator_int8():
    b, weights = Builder(), (normal(2, 32) * 40).astype(np.int8)
    bias = b.constant(np.array([-1_500_000_000, -1_000_000_000], np.int32), (0.0005, 0))
    operands = [b.input((1, 32), "int8", (0.1, 0)), b.constant(weights, (0.005, 0)), bias]
    model = b.finish(
        b.op(
            "FULLY_CONNECTED", operands, (1, 2), "int8", (0.07, 0), table=options("FullyConnected")
        )
    )
    data, report = rewritten(model, tt.Cast("int8", "int16"), target="tflm")
    assert not report.complete and sqnr_between(model, data, engine="micro") > 40


@pytest.mark.parametrize("side", ["type", "outputs"])
@pytest.mark.parametrize("type_", ["float32", "float16", "int16", "uint8"])
def test_an_output_that_saturates_still_does_in_another_type(side, type_):
    b = Builder()
    wide = b.input((1, 256), "int8", (0.1, 0))
    model = b.finish(b.op("QUANTIZE", [wide], (1, 256), "int8", (0.02, -30)))
    written, _ = rewritten(model, tt.IO(**{side: type_}), verify=False)
    assert boundary_types(written)[1] == [type_.upper()]
    assert sqnr_between(model, written) > 60
