"""No release loads a rewritten file and miscomputes it: old forms where free, and else a guard."""

import numpy as np
import pytest

import tflite_types as tt
from probes import build, table, wheels
from probes.accelerators import gpu, vela
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting import helpers, plain_sweep
from tests.rewriting.test_sweeps import share
from tests.support import CLASSIFIER, OWN_MODELS, SAMPLES, find_program, model_id, own_model, shared
from tests.verifying.support import findings
from tflite_types.targets.base.history import new_codes, release_named
from tflite_types.targets.guards import guard_for

RELEASES = table.load("releases")["releases"]
TODAY = RELEASES[-1]
TILES = tt.Weights("int4", block_size=32, weight_only=True)
UNEVEN = normal(48, 64) * np.geomspace(0.1, 10, 48, dtype=np.float32)[:, None]


def rewritten(model, *passes, **settings):
    return helpers.rewritten(model, *passes, verify=False, **settings)[0]


def guards(model):
    """The operator codes that no operator uses, each as its name and version."""
    tree = judges.read(model)
    used = {op.opcodeIndex for graph in tree.subgraphs for op in graph.operators}
    unused = [code for index, code in enumerate(tree.operatorCodes) if index not in used]
    return [(judges.OPERATOR_NAMES[code.builtinCode], code.version) for code in unused]


def unguarded(model):
    tree = judges.read(model)
    del tree.operatorCodes[-len(guards(model)) :]
    return judges.pack(tree)


def listing(model, kind, version):
    tree = judges.read(model)
    tree.operatorCodes.append(build.operator_code(kind, version))
    return judges.pack(tree)


def outcome(model, engine):
    return plain_sweep.Subject(model, [judges.random_inputs(model)]).outcome(engine)[0]


def oldest(model):
    return helpers.rewritten(model)[1].runtime_before


def dense(activation=0, rows=1, depth=64):
    b = Builder()
    inputs = [b.input((rows, depth)), b.constant(UNEVEN[:, :depth].copy()), -1]
    table = options("FullyConnected", fusedActivationFunction=activation)
    return b.finish(b.op("FULLY_CONNECTED", inputs, (rows, 48), table=table))


def product():
    b = Builder()
    inputs = [b.input((4, 64)), b.constant(UNEVEN.T)]
    return b.finish(b.op("BATCH_MATMUL", inputs, (4, 48), table=options("BatchMatMul")))


# Guards


@pytest.mark.parametrize(
    ("model", "step", "engine"),
    [
        (dense(), TILES, "xnnpack litert-2.3.0"),
        (dense(), TILES, "xnnpack litert.js"),
        (dense(), tt.Weights("int4", block_size=16), "xnnpack litert.js"),
        (dense(depth=16), tt.Weights("int4", min_elements=0), "builtin 2.14.0"),
        (product(), tt.Weights("int8"), "builtin 2.14.0"),
    ],
    ids=["decoded blocks", "those on JS", "small blocks", "int4", "per-axis product"],
)
def test_a_release_refuses_what_it_would_miscompute(model, step, engine):
    written = rewritten(model, step)
    assert outcome(unguarded(written), engine) in (plain_sweep.WRONG, plain_sweep.CRASH)
    assert outcome(written, engine) == plain_sweep.REFUSED
    assert helpers.sqnr_between(model, written, engine="xnnpack") > 15


@pytest.mark.parametrize(
    "later",
    [(), (tt.Strip(),), (tt.Fix(),), (tt.Simplify(),), (tt.IO("float16"), tt.Strip())],
    ids=["repack", "strip", "fix", "simplify", "io"],
)
def test_a_guard_outlasts_later_rewrites(later):
    written = rewritten(CLASSIFIER, TILES)
    again, report = helpers.rewritten(written, *later, verify=False)
    for model in (again, rewritten(CLASSIFIER, TILES, *later)):
        assert len(guards(model)) == 1
        assert outcome(model, "builtin litert-2.3.0") == plain_sweep.REFUSED
    assert "guard" not in [change.code for change in report.changes]


def test_a_guard_goes_with_its_cause():
    assert guards(rewritten(rewritten(CLASSIFIER, TILES), tt.Weights("float32"))) == []
    assert guards(rewritten(CLASSIFIER, TILES, tt.Weights("float32"))) == []


def test_a_fault_that_the_input_showed_gets_no_guard():
    faulty = unguarded(rewritten(CLASSIFIER, TILES))
    assert guards(rewritten(faulty, tt.IO("float16"))) == []


def test_a_fault_stays_hidden_from_the_releases_that_refused_the_input():
    hidden = listing(unguarded(rewritten(dense(), TILES)), "TRANSPOSE", 7)
    assert outcome(rewritten(hidden, tt.Strip()), "builtin litert-1.0.1") == plain_sweep.REFUSED


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_guard_lets_the_named_release_in(release):
    needed = release_named(release)
    assert not guard_for(needed, None, ())[1].lacks(needed)
    assert not needed.lacks(guard_for(needed, needed, ())[1])


def test_the_guard_for_a_named_release_is_exact():
    assert oldest(rewritten(dense(), tt.Weights("int4"), runtime="2.18")) == "2.18.0"
    written = rewritten(dense(), tt.Weights("int4"), runtime="litert-1.2.0")
    assert outcome(written, "builtin litert-1.2.0") == plain_sweep.RIGHT
    assert outcome(written, "builtin litert-1.0.1") == plain_sweep.REFUSED


def test_check_tells_a_guard_from_a_code_that_can_go():
    def on_the_code(model):
        found = tt.check(tt.load(model), runtime="litert-2.3.0").findings
        return next(finding for finding in found if finding.message.startswith("it lists"))

    guard = on_the_code(rewritten(dense(), TILES))
    assert "cannot miscompute" in guard.message and guard.remedy is None
    assert on_the_code(listing(dense(), "DEQUANTIZE", 10)).remedy == "--fix"


def test_fix_for_a_release_takes_the_form_and_the_guard_away():
    mended = rewritten(rewritten(CLASSIFIER, TILES), tt.Fix(), runtime="litert-2.3.0")
    assert outcome(mended, "builtin litert-2.3.0") == plain_sweep.RIGHT


def every_guard():
    kinds = {code.kind for code in new_codes()}
    needs = [release_named(release) for release in RELEASES[1:]]
    contents = [(), *({kind} for kind in kinds)]
    return sorted({guard_for(needed, None, used)[0][:2] for needed in needs for used in contents})


def with_every_guard(model):
    for guard in every_guard():
        model = listing(model, *guard)
    return model


def test_micro_and_its_resolver_take_no_notice_of_guards():
    plain = own_model("classifier_int8").read_bytes()
    guarded, inputs = with_every_guard(plain), judges.random_inputs(plain)
    assert np.array_equal(*(judges.run(model, inputs, "micro") for model in (plain, guarded)))
    assert tt.micro_resolver(tt.load(guarded)) == tt.micro_resolver(tt.load(plain))
    assert all(tt.check(tt.load(guarded), target=target) for target in ("tflm", "litert"))


def test_vela_takes_no_notice_of_guards():
    plain = own_model("classifier_int8").read_bytes()
    seen = vela.observe(with_every_guard(plain), "ethos-u55")
    assert seen.failure is None and seen == vela.observe(plain, "ethos-u55")


def test_the_gpu_takes_no_notice_of_guards():
    find_program("chromium")
    if not gpu.driver():
        pytest.skip("this Chromium has no SwiftShader")
    seen = gpu.observe(with_every_guard(dense()))
    assert seen.failure is None and seen == gpu.observe(dense())


# The oldest of equally good forms


def test_a_convolution_with_float16_weights_gets_a_float16_bias():
    written = rewritten(CLASSIFIER, tt.Weights("float16"))
    assert guards(written) == []
    assert helpers.sqnr_between(CLASSIFIER, written, engine="xnnpack litert-1.2.0") > 55


def test_16x8_runs_on_2_14():
    written = rewritten(CLASSIFIER, tt.Activations("int16", SAMPLES))
    assert outcome(written, "builtin 2.14.0") == plain_sweep.RIGHT


def test_a_per_axis_int8_dense_layer_gets_a_bias():
    """On 64-bit Arm, 2.14 crashes without one."""
    samples = [judges.random_inputs(dense(rows=8), seed) for seed in range(8)]
    written = rewritten(dense(rows=8), tt.Activations("int8", samples))
    assert judges.read(written).subgraphs[0].operators[0].inputs[2] >= 0
    assert helpers.sqnr_between(dense(rows=8), written) > 30


def test_an_activation_follows_a_blockwise_layer():
    model, blocks = dense(activation=1), tt.Weights("int4", block_size=32)
    for written in (rewritten(model, blocks), rewritten(model, blocks, tt.Simplify())):
        assert judges.operator_names(written) == ["FULLY_CONNECTED", "RELU"]
        for engine in ("builtin litert-2.3.0", "xnnpack litert.js"):
            assert helpers.sqnr_between(model, written, engine=engine) > 15


def test_check_knows_that_a_blockwise_layer_used_to_ignore_its_activation():
    tree = judges.read(rewritten(dense(), tt.Weights("int4", block_size=32)))
    tree.subgraphs[0].operators[0].builtinOptions.fusedActivationFunction = 1
    fused = judges.pack(tree)
    assert outcome(fused, "builtin litert-2.3.0") == plain_sweep.WRONG
    assert findings(fused, runtime="litert-2.3.0")["runtime-version"].severity == "error"


# The release that a model needs


@pytest.mark.parametrize(
    ("kind", "version"),
    [
        *(("FULLY_CONNECTED", version) for version in (14, 15, 16, 17)),
        *(("DEQUANTIZE", 9), ("DEQUANTIZE", 10), ("CAST", 10), ("EMBEDDING_LOOKUP", 6)),
        *(("BATCH_MATMUL", 5), ("GREATER", 3), ("BROADCAST_TO", 5)),
    ],
)
def test_versions_that_upstream_gives_no_release_for(kind, version):
    model = listing(dense(), kind, version)
    loads = outcome(model, "builtin litert-2.3.0") == plain_sweep.RIGHT
    assert tt.check(tt.load(model), runtime="litert-2.3.0").ok == loads
    assert (oldest(model) != TODAY) == loads


def test_a_scale_that_only_later_kernels_heed_counts():
    def quotient(scale):
        b = Builder()
        inputs = [b.input((4,), "int8", (0.5, 0)) for _ in range(2)]
        return b.finish(b.op("DIV", inputs, (4,), "int8", (scale, 0), table=options("Div")))

    assert (oldest(quotient(0.5)), oldest(quotient(0.1))) == ("2.20.0", "litert-2.1.6")


@pytest.mark.parametrize("path", OWN_MODELS, ids=model_id)
def test_the_oldest_release_is_the_first_that_check_passes(path):
    results = (plain_sweep.result(path, name) for name in share(path, [*plain_sweep.COMMANDS], 8))
    for model in (path, *filter(None, results)):
        passing = (release for release in RELEASES if tt.check(tt.load(model), runtime=release))
        assert oldest(model) == next(passing, oldest(model))


@pytest.mark.parametrize("step", [tt.Weights("int8"), tt.Weights("int4"), TILES], ids=str)
def test_the_runtime_that_avoids_a_rise_does(step):
    report = helpers.rewritten(CLASSIFIER, step)[1]
    assert report.runtime_rose and report.runtime_before == "2.7.0"
    assert not helpers.rewritten(CLASSIFIER, step, runtime=report.runtime_before)[1].runtime_rose


# The sweep


@pytest.mark.parametrize("path", OWN_MODELS, ids=model_id)
def test_a_sample_of_the_plain_commands(path):
    names = share(path, [*plain_sweep.COMMANDS], 40 if path == CLASSIFIER else 4)
    assert [(name, fault) for name in names for fault in plain_sweep.faults(path, name)] == []


def test_litert_js_runs_what_it_can():
    written = rewritten(CLASSIFIER, tt.Weights("int8"))
    assert helpers.sqnr_between(CLASSIFIER, written, engine=f"xnnpack {wheels.JS}") > 30


@pytest.mark.parametrize("shape", [(1, 4, 4, 4), (2, 2, 32)], ids=str)
def test_a_dense_layer_that_flattens_is_right_on_1_2_0(shape):
    b = Builder()
    inputs = [b.input(shape), b.constant(UNEVEN), -1]
    model = b.finish(
        b.op("FULLY_CONNECTED", inputs, (shape[0], 48), table=options("FullyConnected"))
    )
    written, engine = rewritten(model, tt.Weights("int8")), "xnnpack litert-1.2.0"
    assert outcome(written, engine) == plain_sweep.RIGHT
    tree = judges.read(written)
    reshape, layer = tree.subgraphs[0].operators
    layer.inputs = [reshape.inputs[0], *layer.inputs[1:]]
    tree.subgraphs[0].operators = [layer]
    assert outcome(flattening := judges.pack(tree), engine) == plain_sweep.WRONG
    assert not tt.check(tt.load(flattening), runtime="1.2.0")


def test_an_ssd_gets_the_shapes_and_the_class_numbers_that_its_hosts_need():
    path = shared("cases/built/postprocess_no_stored_shapes.tflite")
    written = rewritten(path, tt.Activations("int8", np.load(path.with_suffix(".npy"))))
    _, outputs = judges.boundary(written)
    assert [tuple(t.shape) for t in outputs] == [values.shape for values in judges.run(path)]
    assert helpers.boundary_types(written)[1] == ["FLOAT32"] * 4
