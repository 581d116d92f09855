"""`Shape` and `Cut`, and the shapes that every pass stores."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.ops.shape_judge import shapes_after_run
from tests.rewriting.graphs import VALID, Graph, built, with_input_shapes
from tests.rewriting.helpers import assert_no_orphans, rewritten, sqnr_between
from tests.support import CLASSIFIER, cli, cli_json, public_model, shared


def any_size(g):
    x = g.conv(g.x(-1, -1, -1, 3, name="image"), 3, 4, stride=2, name="features")
    sides = g("STRIDED_SLICE", g("SHAPE", x, type_="int32", outType=2), [1], [3], [1])
    return g("RESIZE_BILINEAR", x, g("MUL", sides, 2), name="upsampled")


def assert_true_shapes(model):
    tree = judges.read(model)
    for (number, index), true in shapes_after_run(model).items():
        assert tuple(tree.subgraphs[number].tensors[index].shape) == true


def errors(model, target):
    findings = tt.check(tt.load(model), target=target).findings
    return {f.code: f.remedy for f in findings if f.severity == "error"}


@pytest.mark.parametrize(
    "given", ["2x10x6x3", "image=2,10,6,3", (2, 10, 6, 3), {"image": [2, 10, 6, 3]}]
)
def test_shape_fixes_and_folds(given):
    original = built(any_size)
    assert errors(original, "tflm")["dynamic-shape"] == "--shape SIZES"
    written, report = rewritten(original, tt.Shape(given), target="tflm")
    assert judges.operator_names(written) == ["CONV_2D", "RESIZE_BILINEAR"]
    assert not report.errors and not report.warnings
    assert all(t.shapeSignature is None for t in judges.read(written).subgraphs[0].tensors)
    assert_true_shapes(written)
    assert sqnr_between(with_input_shapes(original, (2, 10, 6, 3)), written, engine="micro") > 110


def test_fix_does_not_choose_a_size():
    written, report = rewritten(built(any_size), tt.Fix(), target="tflm")
    assert "dynamic-shape" in errors(written, "tflm")
    assert "Shape(SIZES)" in report.warnings[0]


def two_signatures():
    g = Graph()
    for key in ("encode", "decode"):
        x = g.x(1, -1, name=f"{key}_x")
        y = g("TANH", x, shape=(1, 1))
        g.signature(key, {"x": x}, {"y": y})
        if key == "encode":
            g.graph.outputs.append(y)
            g.subgraph()
    return g.finish(y)


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        (["1x7"], [7, 7]),
        (["x=1x7"], [7, 7]),
        (["decode/x=1x5"], [1, 5]),
        (["1x7", "decode_x=1x5"], [7, 5]),
    ],
)
def test_shape_in_each_signature(given, sizes):
    written, _ = rewritten(two_signatures(), tt.Shape(*given))
    assert [g.tensors[g.outputs[0]].shape[1] for g in judges.read(written).subgraphs] == sizes
    assert_true_shapes(written)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--shape", "1x32x32x3"], "(RESHAPE, which writes"),
        (["--shape", "1x16x16x5"], "(CONV_2D, which writes 'conv1'"),
        (["--shape", "16x16x3"], "needs 4 sizes, not 3"),
        (["--shape", "imgae=1x16x16x3"], "The nearest name is 'image'"),
        (["--shape", "1x?x16x3"], "sizes of 1 or more"),
        (["--shape", "image=1x16x16x3", "--shape", "image=2x16x16x3"], "two different shapes"),
        (["--output-tensor", "probabilitys"], "The nearest name is 'probabilities'"),
        (["--output-tensor", "conv1", "--output-tensor", "conv1"], "given twice"),
        (["--input-tensor", "conv2", "--output-tensor", "conv1"], "also depend on 'image'"),
    ],
)
def test_one_clear_message(flags, said, tmp_path):
    done = cli("rewrite", CLASSIFIER, "-o", tmp_path / "out.tflite", *flags, status=2)
    assert said in done.stderr and len(done.stderr.strip().splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_another_size_than_the_exported_one_gets_a_warning():
    original = built(lambda g: g.conv(g.x(1, 8, 8, 3), 3, 4))
    written, report = rewritten(original, tt.Shape("1x4x4x3"))
    assert "was exported as [1, 8, 8, 3]" in report.warnings[0]
    assert_true_shapes(written)
    assert not rewritten(original, tt.Shape("1x8x8x3"))[1].changed


def test_a_custom_operator_cannot_be_resized_for_micro():
    g = Graph()
    original = g.finish(g.op("Mine", [g.x(-1, 4)], (1, 4)))
    assert "keep their stored shapes" in rewritten(original, tt.Shape("3x4"))[1].warnings[0]
    with pytest.raises(tt.RewriteError, match="custom operator Mine"):
        rewritten(original, tt.Shape("3x4"), target="tflm")


def stale_dilation():
    g = Graph()
    x = g("SPACE_TO_BATCH_ND", g.x(-1, 8, 8, 16), [2, 2], [[0, 0], [0, 0]], shape=(1, 4, 4, 16))
    x = g.conv(x, 16, 16, padding=VALID, shape=(1, 2, 2, 16))
    return g.finish(g("BATCH_TO_SPACE_ND", x, [2, 2], [[0, 0], [0, 0]], shape=(1, 4, 4, 16)))


@pytest.mark.parametrize(
    "step",
    [
        tt.Fix(),
        tt.Weights("int8", weight_only=True),
        tt.IO("float16"),
        tt.Activations("int16", normal(8, 8, 8, 16)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_every_pass_stores_true_shapes(step):
    original = stale_dilation()
    assert errors(original, "tflm") == {"stale-shape": "--fix"} and not errors(original, "litert")
    assert sqnr_between(original, original, engine="micro") < 10
    written, _ = rewritten(original, step)
    assert_true_shapes(written)
    assert sqnr_between(original, written) > 30


def test_a_pass_that_changes_nothing_leaves_stale_shapes():
    written, report = rewritten(stale_dilation(), tt.Weights("float32"))
    assert not report.changed and written == rewritten(stale_dilation())[0]


def test_the_dilated_keras_model_is_right_on_micro_after_calibration():
    name = "cases/converted/dilated_dynamic_batch"
    path = shared(f"{name}.tflite")
    step = tt.Activations("int8", shared(f"{name}.calibration.npz"))
    written, report = rewritten(path, step, target="tflm")
    (samples,) = np.load(shared(f"{name}.test.npz")).values()
    assert report.complete and not report.errors
    assert sqnr_between(path, written, [samples[0].reshape(1, 32, 6)], "micro") > 25


def test_operands_that_do_not_fit():
    g = Graph()
    original = g.finish(g("ADD", g.x(2, 3), g.x(2, 4), shape=(2, 4)))
    assert judges.failure(original, "litert")
    (finding,) = (f for f in tt.check(tt.load(original)).findings if f.severity == "error")
    assert "[2, 3] and [2, 4] do not broadcast" in finding.message


def branches():
    g = Graph()
    x, other = g.x(-1, 4, name="x"), g.x(4, name="other")
    hidden = g("TANH", x, name="hidden")
    first, second = g("EXP", hidden, name="first"), g("ADD", hidden, other, name="second")
    g.signature("serve", {"a": x, "b": other}, {"one": first, "two": second})
    return g.done(first, second)


def names(model):
    return [[tensor.name.decode() for tensor in side] for side in judges.boundary(model)]


def test_outputs_are_reordered():
    written, report = rewritten(branches(), tt.Cut(output_tensors=["two", "first"]))
    assert names(written) == [["x", "other"], ["second", "first"]]
    assert report.changed and not report.warnings
    assert judges.sqnr(judges.run(branches())[::-1], judges.run(written)) == np.inf


def test_what_the_new_outputs_do_not_need_goes():
    written, report = rewritten(branches(), tt.Cut(output_tensors="hidden"))
    assert names(written) == [["x"], ["hidden"]] and judges.operator_names(written) == ["TANH"]
    assert report.warnings == ["The signature 'serve' no longer has 'b', 'one', 'two'."]
    (signature,) = judges.read(written).signatureDefs
    assert [m.name for m in signature.inputs + signature.outputs] == [b"a", b"hidden"]
    assert_no_orphans(written)


def test_an_inner_tensor_becomes_an_input():
    model = tt.load(branches())
    result, report = tt.rewrite(model, tt.Cut(input_tensors=["other", "hidden"]))
    written, inputs = tt.to_bytes(result), [normal(4), normal(1, 4)]
    assert names(written) == [["other", "hidden"], ["first", "second"]]
    assert list(judges.boundary(written)[0][1].shapeSignature) == [-1, 4]
    assert judges.sqnr([np.exp(inputs[1]), sum(inputs)], judges.run(written, inputs)) > 110
    assert tt.verify(model, result, min_sqnr=report.min_sqnr)


def test_a_cut_keeps_the_state_that_it_needs():
    path = shared("cases/converted/streaming.tflite")
    with tt.load(path) as model:
        first = next(op for op in model.operators() if op.name == "CONV_2D").outputs[0].name
    written, _ = rewritten(path, tt.Cut(output_tensors=first))
    assert judges.operator_names(written).count("ASSIGN_VARIABLE") == 1
    assert judges.operator_names(written, 1) == ["VAR_HANDLE", "ASSIGN_VARIABLE"]
    assert not judges.failure(written, "litert") and not judges.failure(written, "tflm")


def test_an_ssd_without_its_post_processing(tmp_path):
    path, out = public_model("support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29"), tmp_path / "o"
    with tt.load(path) as model:
        heads = [tensor.name for tensor in list(model.operators())[-1].inputs[:2]]
        files = model.associated_files
    flags = [word for name in heads for word in ("--output-tensor", name)]
    report = cli_json("rewrite", path, "-o", out, *flags, "--verify")
    assert report["verification"]["ok"] and any("went with it" in w for w in report["warnings"])
    assert "CUSTOM" not in judges.operator_names(out) and names(out)[1] == heads
    with tt.load(out) as result:
        assert result.associated_files == files
        (described,) = tt.inspect(result).model_metadata["subgraph_metadata"]
    assert [table["name"] for table in described["output_tensor_metadata"]] == heads


def test_shape_then_calibration_and_verify(tmp_path):
    (tmp_path / "in.tflite").write_bytes(built(any_size))
    np.save(tmp_path / "data.npy", normal(16, 8, 8, 3))
    flags = "--shape 1x8x8x3 --activations int8 --calibration data.npy --min-sqnr 20 --fix --verify"
    done = cli("rewrite", "in.tflite", "-o", "out.tflite", *flags.split(), cwd=tmp_path)
    assert "input image is now int8, [1, 8, 8, 3]" in done.stdout and "Verified" in done.stdout
