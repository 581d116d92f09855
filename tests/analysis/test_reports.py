"""`inspect`, `requirements` and `compare`, as library calls."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, SAMPLES, own_model, public_model
from tflite_types.advice import Step
from tflite_types.reports.requirements.requirements import survey


@pytest.mark.parametrize(
    ("name", "scheme"),
    [
        ("classifier", "float32"),
        ("classifier_float16", "float16"),
        ("classifier_dynamic", "dynamic-range"),
        ("classifier_int8", "int8"),
        ("classifier_int16", "int16x8"),
        ("classifier_sparse", "float32"),
        ("legacy_uint8", "uint8"),
        ("strings", "other"),
        ("mlperf-tiny/kws_ref_model_float32", "dynamic-range"),
        ("mlperf-tiny/model_ToyCar_quant_fullint", "int8"),
        ("mediapipe/face_detection_full_range_sparse", "float16"),
        ("micro/person_detect_vela", "int8"),
        ("quantizer/partly_quantized_mnist", "mixed"),
        ("quantizer/single_fc_bias_sub_channel_weight_only_sym_weight", "weight-only"),
        ("support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", "uint8"),
    ],
)
def test_schemes(name, scheme):
    with tt.load(public_model(name) if "/" in name else own_model(name)) as model:
        assert tt.inspect(model).scheme == scheme


def test_blockers_are_grouped_and_islands_connected():
    b = Builder()
    y = b.input((1, 8))
    for kind in ("SIN", "COS", "TANH", "SIN"):
        y = b.op(kind, [y], (1, 8))
    shape = b.op("SHAPE", [y], (2,), "int32", table=options("Shape", outType=2))
    found = tt.requirements(
        tt.load(b.finish(y, b.op("FLOOR_MOD", [shape, shape], (2,), "int32"))), "int8"
    )
    assert not found.ok
    assert [(x.operator, x.count, x.nodes) for x in found.blockers] == [
        ("SIN", 2, [0, 3]),
        ("COS", 1, [1]),
    ]
    assert [island.nodes for island in found.float_islands] == [[0, 1], [3]]


def test_decoders_are_looked_through_and_composites_into():
    assert tt.requirements(tt.load(own_model("classifier_float16")), "int8", target="tflm").ok
    with tt.load(public_model("litert/l2_norm_composite")) as model:
        blockers = tt.requirements(model, "uint8").blockers
    assert blockers and all(blocker.subgraphs != [0] for blocker in blockers)


def test_targets_differ():
    b = Builder()
    model = tt.load(b.finish(b.op("RELU6", [b.op("EXP", [b.input((4,))], (4,))], (4,))))
    blocked = {
        t: [x.operator for x in tt.requirements(model, "int16", target=t).blockers]
        for t in ("converter", "litert", "tflm")
    }
    assert blocked == {"converter": ["RELU6"], "litert": [], "tflm": ["EXP"]}


def test_what_no_probe_backs_is_unverified():
    assert "NON_MAX_SUPPRESSION_V4" in tt.requirements(None, "int8").unverified
    b = Builder()
    model = tt.load(b.finish(b.op("REDUCE_WINDOW", [b.input((4,))], (4,))))
    assert tt.requirements(model, "int8").blockers[0].reason.startswith("unverified")


def with_samples(step, samples):
    data = {"calibration": samples} if "calibration" in step.options else {}
    return Step(step.name, *step.arguments, **step.options | data)


@pytest.mark.parametrize("target", ["litert", "tflm", "gpu", "ethos-u55"])
@pytest.mark.parametrize("name", ["classifier", "classifier_float16", "embedding", "lstm"])
def test_each_mode_has_the_size_arena_and_placement_of_the_real_rewrite(name, target):
    model, checked = tt.load(own_model(name)), 0
    samples = [[x[None] for x in judges.random_inputs(own_model(name), seed)] for seed in range(4)]
    for found in survey(model, None, target):
        if found.rewrite_options is None:
            continue
        steps = [with_samples(step, samples) for step in found.rewrite_options.passes]
        result, report = tt.rewrite(model, *steps, target=target, effort="fast", verify=False)
        assert found.estimated_size == len(tt.to_bytes(result)), found.mode
        assert (found.arena, found.placement) == (report.arena_after, report.placement), found.mode
        checked += 1
    assert checked


def test_a_repack_has_no_differences():
    found = tt.compare(tt.load(CLASSIFIER), tt.load(rewritten(CLASSIFIER)[0]))
    assert not found.differences
    assert [(d.sqnr_db, d.max_abs_error, d.cosine, d.top1_agreement) for d in found.outputs] == [
        (None, 0, 1, 1)
    ]


def test_real_values_are_compared_across_types():
    quantized, images = own_model("classifier_int8"), np.load(SAMPLES)[:8]
    found = tt.compare(tt.load(CLASSIFIER), tt.load(quantized), data=images, layers=True)
    expected, actual = (
        np.array(judges.run_many(m, images[:, None, None])) for m in (CLASSIFIER, quantized)
    )
    assert found.outputs[0].sqnr_db == pytest.approx(judges.sqnr([expected], [actual]), abs=0.5)
    assert len(found.layers) == 12 and found.layers[-1].sqnr_db == found.outputs[0].sqnr_db


def test_weights_options_and_wiring_differ_without_a_runtime():
    def make(weights, activation, swap):
        b = Builder()
        x = b.input((1, 4))
        y = b.dense(x, weights, "w")
        table = options("Sub", fusedActivationFunction=activation)
        return tt.load(b.finish(b.op("SUB", [x, y][::swap], (1, 4), table=table)))

    found = tt.compare(
        make(normal(4, 4), 0, 1), make(normal(4, 4) * np.float32(1.01), 1, -1), run=False
    )
    assert [d.kind for d in found.differences] == ["weights", "option", "wiring", "wiring"]
    assert found.differences[0].sqnr_db == pytest.approx(40, abs=0.01)


def test_every_signature_is_run():
    path = own_model("two_signatures")
    found = tt.compare(tt.load(path), tt.load(rewritten(path, tt.Weights("float16"))[0]))
    assert {d.name.split("/")[0] for d in found.outputs} == {"encode", "compare"}
    assert all(50 < d.sqnr_db < 100 for d in found.outputs)


@pytest.mark.parametrize("type_", ["float16", "bfloat16", "float64"])
def test_float_boundaries_of_any_width_run(type_):
    other = tt.load(rewritten(CLASSIFIER, tt.Cast("float32", type_))[0])
    assert tt.compare(tt.load(CLASSIFIER), other).outputs[0].within(30)


def test_types_date_a_model_where_operator_versions_do_not():
    model = tt.load(rewritten(CLASSIFIER, tt.Weights("int4"))[0])
    assert tt.inspect(model).min_runtime == "2.19.0"
    assert tt.check(model, runtime="2.19") and not tt.check(model, runtime="2.18")
    assert not tt.check(tt.load(own_model("classifier_int16")), runtime="1.14")


def test_calibration_is_no_remedy_for_what_it_leaves_float():
    b = Builder()
    x = b.op("ABS", [b.input((1, 4))], (1, 4))
    model = b.finish(b.op("DIV", [x, x], (1, 4), table=options("Div")))
    findings = tt.check(tt.load(model), require="integer").findings
    remedies = {"DIV" in f.message: f.remedy for f in findings if f.code == "float-remains"}
    assert remedies == {True: None, False: "--activations int8 --calibration DATA"}


@pytest.mark.parametrize(
    "call",
    [
        tt.inspect,
        tt.check,
        tt.rewrite,
        tt.to_bytes,
        lambda m: tt.compare(m, m),
        lambda m: tt.extract(m, "x.npz"),
    ],
)
def test_a_path_is_not_a_model(call):
    with pytest.raises(tt.UsageError, match="expected a Model"):
        call("model.tflite")


def test_micro_cannot_reshape_to_a_placeholder_shape():
    b = Builder()
    model = b.finish(b.op("RESHAPE", [b.input((2, 3)), b.input((2,), "int32")], (1, 1)))
    inputs = [normal(2, 3), np.array([3, 2])]
    for target in ("litert", "tflm"):
        works = judges.failure(model, target, inputs) is None
        assert tt.check(tt.load(model), target=target).ok == works == (target == "litert")
