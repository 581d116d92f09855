"""A result has to run on the target that the user named."""

import pickle

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import by_default, sqnr_between
from tests.support import cli, cli_json, own_model, shared

LEGACY = own_model("legacy_uint8")


def ending_in(kind):
    b = Builder()
    return b.finish(b.op(kind, [b.dense(b.input((1, 64)), normal(32, 64))], (1, 32)))


def test_errors_that_the_input_had_too_are_refused_with_the_report():
    assert judges.failure(LEGACY, "tflm")
    with pytest.raises(tt.IncompleteError, match=r"does not pass `check`.*Fix\(\) mends") as raised:
        by_default(LEGACY, tt.Strip(), target="tflm")
    assert "legacy-uint8" in pickle.loads(pickle.dumps(raised.value)).report.errors[0]
    fixed, _ = by_default(LEGACY, tt.Fix(), tt.Strip(), target="tflm")
    assert judges.failure(fixed, "tflm") is None


def test_the_command_exits_1_and_writes_nothing(tmp_path):
    out = tmp_path / "model.cc"
    report = cli_json("rewrite", LEGACY, "-o", out, "--target", "tflm", status=1)
    assert report["errors"] and report["written"] is None and not out.exists()


def test_the_default_target_counts_only_if_it_is_named(tmp_path):
    path, out = tmp_path / "custom.tflite", tmp_path / "out.tflite"
    path.write_bytes(ending_in("Mine"))
    assert "does not pass `check`" in cli("rewrite", path, "-o", out).stderr
    assert "--custom-op" in cli("rewrite", path, "-o", out, "--target", "litert", status=1).stderr
    assert by_default(path)[1].errors
    with pytest.raises(tt.IncompleteError):
        by_default(path, target="litert")


def test_a_custom_operator_that_the_application_registers_is_no_error(tmp_path):
    path = tmp_path / "custom.tflite"
    path.write_bytes(ending_in("Mine"))
    asked = "--target", "tflm", "--custom-op", "Mine", "--fix", "--dry-run"
    assert cli_json("rewrite", path, *asked)["errors"] == []
    assert by_default(path, tt.Fix(), target="tflm", custom_ops="Mine")[1].complete


def test_a_fix_that_mends_some_still_writes_and_one_that_mends_nothing_does_not(tmp_path):
    source, first, second = (tmp_path / f"{name}.tflite" for name in "abc")
    source.write_bytes(by_default(ending_in("Mine"), tt.Weights("float16"), verify=False)[0])
    asked = "--fix", "--target", "tflm"
    cli("rewrite", source, "-o", first, *asked, status=1)
    assert judges.operator_names(first) == ["FULLY_CONNECTED", "CUSTOM"]
    said = cli("rewrite", first, "-o", second, *asked, status=1).stderr
    assert "--fix can mend nothing" in said and "--fix mends" not in said and not second.exists()


def one_unit_on_a_sequence():
    """In int8 it has one scale, and CMSIS-NN asserts on that with an output of three axes."""
    b = Builder()
    inputs = [b.input((1, 6, 8)), b.constant(normal(1, 8)), b.constant(np.ones(1, np.float32))]
    table = options("FullyConnected", keepNumDims=True)
    return b.finish(b.op("FULLY_CONNECTED", inputs, (1, 6, 1), table=table))


def codes_on_micro(model):
    return {finding.code for finding in tt.check(tt.load(model), target="tflm").findings}


def test_a_layer_that_other_weights_cannot_help_is_reshaped_for_cmsis_nn():
    model, step = one_unit_on_a_sequence(), tt.Activations("int8", normal(16, 6, 8))
    assert "cmsis-nn" not in codes_on_micro(by_default(model, step, target="tflm", verify=False)[0])
    for_litert, _ = by_default(model, step, verify=False)
    with pytest.raises(tt.IncompleteError, match=r"CMSIS-NN.*Fix\(\) mends"):
        by_default(for_litert, target="tflm")
    fixed, report = by_default(for_litert, tt.Fix(), target="tflm")
    assert "cmsis-nn" in codes_on_micro(for_litert) - codes_on_micro(fixed) and not report.warnings
    assert sqnr_between(for_litert, fixed, engine="micro") > 40


def test_broadcasts_that_an_older_release_lacks_get_fewer_axes():
    path = shared("cases/converted/group_norm.converter-int8.tflite")
    fixed, _ = by_default(path, tt.Fix(), runtime="2.14", verify=False)
    assert sqnr_between(path, fixed, engine="builtin 2.14.0") > 30
