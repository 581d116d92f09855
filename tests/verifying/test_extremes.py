"""Value ranges and sizes at which a kernel goes wrong, though its types are right."""

import numpy as np
import pytest

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.verifying.support import case, data, findings, kept_db, said, samples

DEAD = ["dead_relu_logistic", "dead_relu_softmax"]


@pytest.mark.parametrize("target", ["litert", "tflm"])
@pytest.mark.parametrize("type_", ["int8", "int16"])
@pytest.mark.parametrize("name", [*DEAD, "long_sum", "squared_difference_of_itself"])
def test_calibration_is_right_on_every_engine(name, type_, target):
    model, path = case(f"extremes/{name}"), data(f"extremes/{name}")
    written, _ = rewritten(model, tt.Activations(type_, path), target=target)
    for engine in ENGINES[target]:
        assert kept_db(model, written, samples(model, path), engine) > 25


def test_wide_sums_of_positive_weights():
    name = "extremes/wide_positive_fully_connected"
    written, report = rewritten(case(name), tt.Weights("int8"))
    assert report.bytes_after < report.bytes_before / 3
    for engine in ENGINES["litert"]:
        assert kept_db(case(name), written, samples(case(name), data(name)), engine) > 40


def test_check_finds_such_sums_in_another_tools_file():
    b = Builder()
    weights = b.constant(np.full((8, 16384), 127, np.int8), q=(1 / 127, 0))
    inputs = [b.input((1, 16384)), weights, -1]
    table = options("FullyConnected", asymmetricQuantizeInputs=True)
    model = b.finish(b.op("FULLY_CONNECTED", inputs, (1, 8), table=table, version=9))
    x = np.ones((1, 16384), np.float32)
    assert abs(judges.run(model, [x])[0].mean() / 16384 - 1) > 0.1
    remedy = findings(model)["overflow"].remedy
    mended, _ = rewritten(model, *remedy.passes)
    np.testing.assert_allclose(judges.run(mended, [x])[0], 16384, rtol=1e-3)


def test_one_leaning_channel_among_many_is_found():
    weights = np.random.default_rng(0).standard_normal((700, 4100), np.float32)
    weights[334] = 1
    b = Builder()
    inputs = [b.input((1, 4100)), b.constant(weights), -1]
    model = b.finish(b.op("FULLY_CONNECTED", inputs, (1, 700), table=options("FullyConnected")))
    written, _ = rewritten(model, tt.Weights("int8"))
    x = np.linspace(0, 1, 4100, dtype=np.float32)[None]
    for engine in ENGINES["litert"]:
        assert kept_db(model, written, [[x]], engine) > 30


@pytest.mark.parametrize("kind", ["ADD", "SUB"])
@pytest.mark.parametrize("other_shape", [(2, 3), (1, 3)])
@pytest.mark.parametrize("powers", [(-10, -11, -10), (-11, -11, -10), (-9, -10, -10), (-9.5,) * 3])
def test_the_int16_kernel_for_powers_of_two(kind, other_shape, powers):
    b, (first, second, result) = Builder(), ((2.0**power, 0) for power in powers)
    inputs = [b.input((2, 3), "int16", first), b.input(other_shape, "int16", second)]
    table = options(kind.title(), potScaleInt16=True)
    model = b.finish(b.op(kind, inputs, (2, 3), "int16", result, table=table))
    x, y = normal(2, 3), normal(*other_shape, seed=1)
    assert tt.check(tt.load(model)).ok == (judges.failure(model, "litert", [x, y]) is None)
    mended, _ = rewritten(model, tt.Fix())
    expected = x + y if kind == "ADD" else x - y
    np.testing.assert_allclose(judges.run(mended, [x, y])[0], expected, atol=0.003)


@pytest.mark.parametrize("rank", [8, 9])
def test_plain_int16_add_of_high_rank(rank):
    b, shape = Builder(), (1,) * (rank - 1) + (2,)
    inputs = [b.input(shape, "int16"), b.input(shape, "int16")]
    model = b.finish(b.op("ADD", inputs, shape, "int16", table=options("Add")))
    assert tt.check(tt.load(model)).ok == (judges.failure(model, "litert") is None) == (rank == 8)


def test_check_finds_a_long_int8_sum():
    def summing(length):
        b = Builder()
        inputs = [b.input((1, length), "int8", (1, 0)), b.constant(np.array([1], np.int32))]
        table = options("Reducer")
        return b.finish(b.op("SUM", inputs, (1,), "int8", (length, 0), table=table, version=2))

    assert "overflow" in findings(summing(50_000))
    assert "overflow" not in findings(summing(8192))


def test_check_finds_a_scale_that_micro_cannot_take():
    b = Builder()
    x = b.input((1, 8), "int8", (4e-10, 0))
    model = b.finish(b.op("LOGISTIC", [x], (1, 8), "int8", (1 / 256, -128), version=2))
    assert findings(model, "tflm")["input-scale"].severity == "error"
    try:
        wrong = np.abs(judges.run(model, engine="micro")[0] - 0.5).max() > 0.1
    except judges.RuntimeFailure:
        wrong = True
    assert wrong


def test_weights_that_float16_would_lose_stay():
    b = Builder()
    model = b.finish(b.dense(b.input((1, 64)), normal(32, 64) * 1e-9, "tiny"))
    written, report = rewritten(model, tt.Weights("float16"))
    assert [(skip.code, skip.names) for skip in report.skipped] == [("underflow", ["tiny"])]
    assert kept_db(model, written, [[normal(1, 64)]]) == np.inf


def test_the_shared_tiny_weights():
    name = "extremes/tiny_weights"
    written, report = rewritten(case(name), tt.Weights("float16"))
    assert "underflows float16" in said(report)
    assert kept_db(case(name), written, samples(case(name), data(name))) > 50


@pytest.mark.parametrize("type_", ["int8", "int16"])
def test_a_product_of_one_factor_beside_wider_values(type_):
    b, table = Builder(), options("Reducer")
    axis = b.constant(np.array([1], np.int32))
    product = b.op("REDUCE_PROD", [b.input((9, 1)), axis], (9,), table=table)
    joined = [product, b.input((9,))]
    model = b.finish(b.op("CONCATENATION", joined, (18,), table=options("Concatenation")))
    rows = [[normal(9, 1, seed=i), 3 * normal(9, seed=i + 20)] for i in range(20)]
    written, _ = rewritten(model, tt.Activations(type_, rows))
    for engine in ENGINES["litert"]:
        assert kept_db(model, written, rows, engine) > 30
