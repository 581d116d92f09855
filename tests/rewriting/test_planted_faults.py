"""The sweeps' judges catch faults that are planted in a model after it was written."""

from functools import cache
from types import SimpleNamespace

import pytest

from tests.builder import Builder, normal
from tests.rewriting import calibration_sweep, pins, planted, sweep
from tests.rewriting.helpers import rewritten
from tests.rewriting.pins import Case
from tests.support import CLASSIFIER, own_model

INT8 = Case(CLASSIFIER, "weights int8", "litert")
INT8_WITH_MUL = Case(CLASSIFIER, "weights int8", "tflm")
INT8_DECODED = Case(CLASSIFIER, "weights int8 weight-only", "litert")
INT4 = Case(CLASSIFIER, "weights int4", "litert")
INT4_BLOCKS = Case(CLASSIFIER, "weights int4 blocks weight-only", "litert")
INT4_STATIC = Case(own_model("classifier_int8"), "weights int4", "litert")
INT2 = Case(CLASSIFIER, "weights int2", "litert")
INT2_BLOCKS = Case(CLASSIFIER, "weights int2 blocks", "litert")
INT8_IO = Case(CLASSIFIER, "io int8", "litert")
CALIBRATED = Case(CLASSIFIER, "calibrate int8 nearest", "litert")
FITTED = Case(CLASSIFIER, "calibrate int8", "litert")
CALIBRATED_MICRO = Case(CLASSIFIER, "calibrate int8 nearest", "tflm")
CALIBRATED_INT16 = Case(CLASSIFIER, "calibrate int16", "litert")

FAR_TOO_SMALL = planted.weight_scales_times(0.05)
SLIGHTLY_LARGE = planted.weight_scales_times(1.02)

PLANTED = [
    (INT8, FAR_TOO_SMALL, {"weights", "output"}),
    (INT4, FAR_TOO_SMALL, {"weights", "output"}),
    (INT4_BLOCKS, FAR_TOO_SMALL, {"weights", "output"}),
    (INT4_STATIC, FAR_TOO_SMALL, {"weights"}),
    (INT2, FAR_TOO_SMALL, {"weights"}),
    (INT2_BLOCKS, FAR_TOO_SMALL, {"weights"}),
    (CALIBRATED, FAR_TOO_SMALL, {"weights"}),
    (CALIBRATED_MICRO, FAR_TOO_SMALL, {"weights", "output"}),
    (CALIBRATED_INT16, FAR_TOO_SMALL, {"output"}),
    (FITTED, FAR_TOO_SMALL, {"output"}),
    (INT4, SLIGHTLY_LARGE, {"weights"}),
    (INT2_BLOCKS, SLIGHTLY_LARGE, {"weights"}),
    (INT4, planted.nibbles_swapped, {"weights"}),
    (INT8, planted.weights_on_a_coarser_grid, {"weights"}),
    (INT8_WITH_MUL, planted.mul_factors_reversed, {"weights", "output"}),
    (INT8_DECODED, planted.weight_zero_point_shifted, {"weights"}),
    (CALIBRATED_MICRO, planted.weight_zero_point_shifted, {"weights"}),
    (INT8_IO, planted.output_zero_point_shifted, {"output"}),
    (CALIBRATED, planted.input_zero_point_shifted, {"output"}),
    (INT8, planted.bias_dropped, {"bias"}),
    (INT2_BLOCKS, planted.bias_dropped, {"bias"}),
    (CALIBRATED, planted.bias_dropped, {"bias"}),
    (INT8, planted.bias_doubled, {"bias"}),
    (INT4_STATIC, planted.bias_doubled, {"bias"}),
    (CALIBRATED, planted.bias_doubled, {"bias"}),
]
"""A case, a fault, and the judges that must each find it."""


def name_of(value):
    if isinstance(value, Case):
        return " ".join(value.key)
    return getattr(value, "__name__", "")


@cache
def written(case):
    if case.rewrite in calibration_sweep.MODES:
        passes = calibration_sweep.passes(case.path, case.rewrite)
        effort = calibration_sweep.MODES[case.rewrite][2]
        return rewritten(case.path, *passes, target=case.target, effort=effort)
    return rewritten(case.path, *sweep.REWRITES[case.rewrite](case.path), target=case.target)


def sweep_of(case):
    return calibration_sweep if case.rewrite in calibration_sweep.MODES else sweep


def subjects(verdict):
    return {fault.partition(":")[0] for fault in verdict.faults}


def found_in(case, model, **reported):
    """What the judges find in `model`, as if the case had written it and reported so."""
    names = ("changed", "changes", "complete", "skipped", "sqnr_db")
    fields = {name: getattr(written(case)[1], name) for name in names}
    report = SimpleNamespace(**(fields | {"bytes_after": len(model)} | reported))
    # Another writer lays the file out otherwise, so that a repeated rewrite never gives its bytes.
    return subjects(sweep_of(case).judge_written(case, model, report)) - {"repeat"}


def found_with(case, fault):
    return found_in(case, planted.plant(written(case)[0], fault))


@pytest.mark.parametrize("case", sorted({case for case, _, _ in PLANTED}), ids=name_of)
def test_planting_nothing_is_no_fault(case):
    assert found_with(case, planted.nothing) == set()


@pytest.mark.parametrize(("case", "fault", "judges"), PLANTED, ids=name_of)
def test_wrong_numbers(case, fault, judges):
    assert judges <= found_with(case, fault)


@pytest.fixture(scope="module")
def two_outputs(tmp_path_factory):
    builder = Builder()
    x = builder.input((1, 64), name="x")
    outputs = [builder.dense(x, normal(64, 64, seed=seed)) for seed in (1, 2)]
    path = tmp_path_factory.mktemp("built") / "two_outputs.tflite"
    path.write_bytes(builder.finish(*outputs))
    return path


@pytest.mark.parametrize("rewrite", ["weights int8", "weights int2", "calibrate int8"])
def test_swapped_outputs(two_outputs, rewrite):
    case = Case(two_outputs, rewrite, "litert")
    assert found_with(case, planted.nothing) == set()
    assert {"interface", "output"} <= found_with(case, planted.outputs_reordered)
    assert "output" in found_with(case, planted.output_values_swapped)


@pytest.mark.parametrize("case", [INT8, CALIBRATED], ids=name_of)
def test_a_lost_label_file(case):
    found = found_in(case, planted.without_files(written(case)[0]))
    assert found - {"check", "completeness"} == {"files"}  # `check` misses the file too.


@pytest.mark.parametrize("rewrite", ["weights int8", "calibrate int8"])
def test_an_unexpected_refusal(rewrite, tmp_path):
    case = Case(tmp_path / "classifier.tflite", rewrite, "litert")
    case.path.write_bytes(planted.plant(CLASSIFIER.read_bytes(), planted.weights_cut_short))
    verdict = sweep_of(case).judge(*case)
    assert (verdict.outcome, subjects(verdict)) == ("refused", {"refusal"})


def test_a_refusal_for_another_reason(monkeypatch):
    case = Case(CLASSIFIER, "cast float32:float64", "tflm")
    assert sweep.judge(*case).faults == []
    monkeypatch.setitem(pins.REFUSALS, case.key, "does not fit")
    assert subjects(sweep.judge(*case)) == {"refusal"}


def test_a_pinned_refusal_that_is_none(monkeypatch):
    monkeypatch.setitem(pins.REFUSALS, INT8.key, "does not fit")
    assert subjects(sweep.judge(*INT8)) == {"pin"}


def test_a_loss_that_is_not_pinned(monkeypatch):
    case = Case(own_model("outliers"), "weights int8", "litert")
    assert sweep.judge(*case).faults == []
    monkeypatch.delitem(pins.LOSSES, "testdata/outliers")
    assert "set builtin = " in sweep.judge(*case).faults[0]


@pytest.mark.parametrize(
    ("rewrite", "advice"), [("weights int8", "remove builtin"), ("cast uint8:int8", "Remove it")]
)
def test_a_pinned_loss_that_is_none(rewrite, advice, monkeypatch):
    monkeypatch.setitem(pins.LOSSES, "testdata/classifier", {rewrite: {"builtin": 10}})
    (fault,) = sweep.judge(CLASSIFIER, rewrite, "litert").faults
    assert advice in fault


@pytest.mark.parametrize(
    ("case", "reported", "subject"),
    [
        (INT8, {"changed": False}, "report"),
        (INT8, {"bytes_after": 1}, "report"),
        (CALIBRATED, {"sqnr_db": 60.0}, "report"),
        (CALIBRATED, {"complete": False}, "completeness"),
    ],
    ids=name_of,
)
def test_an_untrue_report(case, reported, subject):
    assert subject in found_in(case, written(case)[0], **reported)


def test_a_calibration_that_leaves_the_model_in_float():
    assert {"blockers", "completeness"} <= found_in(CALIBRATED, CLASSIFIER.read_bytes())
