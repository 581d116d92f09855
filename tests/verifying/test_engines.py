"""`verify` and `compare` run a model on each engine of its target, and say what they could not."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER, SAMPLES, cli, cli_json
from tests.verifying.support import case
from tflite_types.targets.target import Engine


def verified(before, after, *arguments, **keywords):
    with tt.load(before) as a, tt.load(after) as b:
        return tt.verify(a, b, *arguments, **keywords)


@pytest.mark.parametrize(("target", "count"), [("litert", 2), ("tflm", 1)])
def test_each_engine_of_the_target_runs(target, count):
    judges.run(CLASSIFIER, engine="micro")
    result = verified(CLASSIFIER, CLASSIFIER, SAMPLES, target)
    assert result and len(result.engines) == count and not result.not_run_on
    assert ("Micro" in result.message) == (target == "tflm")


def test_a_model_that_is_wrong_on_micro_alone():
    model = case("converted/dilated_dynamic_batch")
    judges.run(model, engine="micro")
    assert verified(model, model, target="litert")
    result = verified(model, model, target="tflm")
    assert not result and "Micro" in result.message


def test_a_form_that_only_micro_has(tmp_path):
    judges.run(CLASSIFIER, engine="micro")
    model = case("public/dtln/model_2")
    shapes = {tensor.name.decode(): tensor.shape for tensor in judges.boundary(model)[0]}
    np.savez(tmp_path / "x.npz", **{name: normal(16, *s) / 8 for name, s in shapes.items()})
    flags = "--activations", "int16", "--calibration", tmp_path / "x.npz", "--target", "tflm"
    result = cli_json("rewrite", model, *flags, "--verify", "--dry-run")["verification"]
    assert result["ok"] and result["engines"] == ["TFLite Micro"]


def test_an_engine_that_is_not_installed_is_named(monkeypatch):
    monkeypatch.setattr(Engine, "installed", property(lambda engine: "micro" not in engine.source))
    result = verified(CLASSIFIER, CLASSIFIER, SAMPLES, "tflm")
    assert result and "Not verified on TFLite Micro" in result.message
    assert ".[micro]" in result.not_run_on[0]


def test_a_crash_is_traced_to_its_operator():
    def model(last_scale):
        b, shape = Builder(), (1, 8)
        x = b.input(shape, "int8", (0.1, 0))
        y = b.op("RELU", [x], shape, "int8", (0.1, 0), "first", version=2)
        z = b.op("SQUARED_DIFFERENCE", [y, y], shape, "int8", (last_scale, 0), "culprit", version=2)
        return b.finish(b.op("RELU", [z], shape, "int8", (last_scale, 0), "last", version=2))

    assert judges.failure(model(1e-12), "litert")
    result = verified(model(0.1), model(1e-12))
    assert not result and "SQUARED_DIFFERENCE" in result.message and "culprit" in result.message


def test_made_up_inputs_are_called_so():
    result = verified(CLASSIFIER, CLASSIFIER)
    assert result.random_inputs and "made-up inputs" in result.message
    assert not verified(CLASSIFIER, CLASSIFIER, SAMPLES).random_inputs


def test_an_original_that_fails_too_is_not_blamed_on_the_result(tmp_path):
    tree = judges.read(case("converted/unet_dynamic_size"))
    image = tree.subgraphs[0].tensors[tree.subgraphs[0].inputs[0]]
    image.shape, image.shapeSignature = [1, 1, 1, image.shape[3]], [1, -1, 1, image.shape[3]]
    (path := tmp_path / "narrow.tflite").write_bytes(judges.pack(tree))
    flags = "--weights", "float16", "--min-elements", 0, "--verify", "--dry-run"
    done = cli("rewrite", path, *flags, status=1)
    text = " ".join((done.stdout + done.stderr).split())
    assert "the input model" in text and "--verify DATA" in text and "--shape" in text


def test_outputs_are_paired_by_name():
    def model(order):
        b = Builder()
        x = b.input((1, 4))
        made = {kind: b.op(kind, [x], (1, 4), name=kind) for kind in ("NEG", "ABS")}
        return tt.load(b.finish(*(made[kind] for kind in order)))

    found = tt.compare(model(["NEG", "ABS"]), model(["ABS", "NEG"]))
    assert found.paired_by == "name" and [d.sqnr_db for d in found.outputs] == [None, None]


def test_outputs_are_paired_by_shape_where_names_say_nothing():
    found = cli_json("compare", case("public/yunet/float32"), case("public/yunet/full_integer"))
    assert found["paired_by"] == "shape"
    assert min(output["sqnr_db"] for output in found["outputs"]) > 15


def test_minus_200_db_is_for_nan_and_infinity_alone():
    def adding(value):
        b = Builder()
        inputs = [b.input((1, 4)), b.constant(np.full(4, value, np.float32), name="bias")]
        return tt.load(b.finish(b.op("ADD", inputs, (1, 4), table=options("Add"))))

    assert [d.sqnr_db for d in tt.compare(adding(0), adding(0.1), run=False).differences] == [0]
    assert tt.compare(adding(0), adding(np.nan)).outputs[0].sqnr_db == -200
