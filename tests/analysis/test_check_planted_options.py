"""`check`'s options and grouping, and the findings that invoking a model cannot bear out."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tflite_types as tt
from tests import judges
from tests.analysis.cases import CASES, TARGETS, findings
from tests.analysis.planting import I8, Planter, Q, simple
from tests.builder import options
from tests.support import own_model
from tflite_types.checking.findings import CODES

MODELS = {case.name: case for case in CASES}


def edited(name, edit):
    tree = judges.read(MODELS[name].model)
    edit(tree)
    return judges.pack(tree)


def stale_signature(tree):
    signature, x, y = schema.SignatureDefT(), schema.TensorMapT(), schema.TensorMapT()
    x.name, x.tensorIndex, y.name, y.tensorIndex = "x", 0, "y", 1
    signature.signatureKey, signature.inputs, signature.outputs = "main", [x], [y]
    tree.signatureDefs = [signature]


def compressed(tree):
    tree.metadata[0].name = "COMPRESSION_METADATA"


def unknown_type(tree):
    tree.subgraphs[0].tensors[0].type = 99


def open_height(tree):
    tree.subgraphs[0].tensors[0].shape = [1, 1, 4, 4]
    tree.subgraphs[0].tensors[0].shapeSignature = [1, -1, 4, 4]


def unprobed():
    b = Planter(False)
    return b.finish(simple(b, "NEG", Q("uint64")))


def newer_schema():
    model = tt.load(MODELS["healthy"].model)
    model.unknown_fields = ["field 99 of Model"]
    return model


def loaded(name, edit=None):
    return lambda: tt.load(edited(name, edit) if edit else MODELS[name].model)


def own(name):
    return lambda: tt.load(own_model(name))


STATIC = [
    ("buffer-alignment", "warning", "16-byte", loaded("healthy"), {}),
    ("signature", "error", "'main' gives it as output", loaded("sound plan", stale_signature), {}),
    ("compressed", "error", "compressed", loaded("sound plan", compressed), {}),
    ("unsupported-type", "error", "99", loaded("healthy", unknown_type), {}),
    ("dynamic-shape", "error", "dynamic", loaded("stale shape", open_height), {"target": "tflm"}),
    ("newer-schema", "warning", "field 99", newer_schema, {}),
    ("unverified", "warning", "NEG with uint64", lambda: tt.load(unprobed()), {}),
    ("runtime-version", "error", "bfloat16", own("bfloat16"), {"runtime": "2.14"}),
    ("float-remains", "error", "still float32", own("classifier"), {"require": "integer"}),
    ("quantized-remains", "error", "quantized int8", own("classifier_int8"), {"require": "float"}),
]


@pytest.mark.parametrize(("code", "severity", "says", "model", "settings"), STATIC)
def test_static_findings(code, severity, says, model, settings):
    found = tt.check(model(), **settings).findings
    assert any((f.code, f.severity) == (code, severity) and says in f.message for f in found), found


def test_every_code_is_planted():
    planted = {case.expected(target)[0] for case in CASES for target in TARGETS} - {""}
    planted |= {"input-scale", "overflow", "mixed-output"}  # In tests/verifying.
    planted |= {"cmsis-nn", "esp-nn", "lost-state"}  # In tests/boards.
    planted |= {"on-host", "compiler", "arena"}  # In tests/accelerators.
    planted |= {"unassigned-variable", "xnnpack-only"}  # In tests/published.
    planted |= {"bundle-compressed"}  # In tests/io.
    planted |= {"backend", "language-model"}  # In tests/language.
    planted |= {"metadata", "operator-code"}  # In tests/hosts and tests/test_editing.py.
    assert planted | {code for code, *_ in STATIC} == set(CODES)


def test_a_stale_signature_fails_on_litert():
    model, x = edited("sound plan", stale_signature), np.ones((4, 16), np.float32)
    assert (judges.run(model, [x])[0] == 2).all()
    with pytest.raises(ValueError, match="data is null"):
        Interpreter(model_content=model).get_signature_runner()(x=x)


def test_the_identifier_is_required():
    model = MODELS["healthy"].model.replace(b"TFL3", b"TFL2")
    assert judges.failure(model, "litert")
    with pytest.raises(tt.ModelError):
        tt.load(model)


def test_quantized_div_is_wrong_only_for_dividends_near_0():
    b, shape = Planter(False), (256,)
    inputs = [b.x(shape, Q("int8", 1 / 128)), b.x(shape, Q("int8", 1 / 32), "divisor")]
    model = b.finish(b.y("DIV", inputs, shape, Q("int8", 1 / 16), table=options("Div")))
    steps = np.arange(-128, 128)
    for engine in ("builtin", "micro"):
        (actual,) = judges.run(model, [steps / 128, np.full(shape, 3.0)], engine)
        wrong = steps[np.abs(actual - steps / 128 / 3) > 1 / 16]
        assert len(wrong) and np.abs(wrong).max() <= 8


def test_requirements_that_are_met():
    assert tt.check(own("classifier")(), require="float").ok
    assert tt.check(
        loaded("simple ADD int8(scale=0.00833,zero=3) int8(scale=0.0167,zero=3)")(),
        require="integer",
    ).ok
    assert tt.check(own("classifier_int8")(), runtime="2.14").ok


def test_fix_lowers_an_overstated_version():
    model = loaded("healthy", lambda tree: setattr(tree.operatorCodes[0], "version", 12))()
    (finding,) = findings(tt.to_bytes(model), runtime="2.14")
    assert (finding.code, finding.remedy) == ("runtime-version", "--fix")
    assert "version 12, from release 2.17" in finding.message
    assert tt.check(tt.rewrite(model, tt.Fix())[0], runtime="2.14").ok


@pytest.mark.parametrize(("case", "name"), [("custom", "Mine"), ("flex", "FlexNeg")])
def test_registered_custom_operators_pass(case, name):
    assert findings(MODELS[case].model, custom_ops=[name]) == []
    assert findings(MODELS[case].model, custom_ops=["Other"])


@pytest.mark.parametrize("settings", [{"target": "tlfm"}, {"require": "int"}, {"runtime": "new"}])
def test_unknown_settings_are_refused(settings):
    with pytest.raises(tt.UsageError):
        findings(MODELS["healthy"].model, **settings)


def test_repeats_are_grouped():
    b = Planter(False)
    x = b.x((4,), I8)
    for kind in ("GELU", "SIGN", "GELU", "GELU"):
        x = b.y(kind, [x], (4,), I8)
    gelu, sign = findings(b.finish(x), "tflm")
    assert (gelu.count, sign.count) == (3, 1)
    assert gelu.locations == [f"subgraph 0, operator {i} (GELU)" for i in (0, 2, 3)]


def scramble(tree, rng):
    graph = tree.subgraphs[0]
    op, tensor = rng.choice(graph.operators), rng.choice(graph.tensors)
    count = len(graph.tensors)
    match rng.integers(7):
        case 0:
            op.inputs = rng.integers(-1, count, rng.integers(5)).tolist()
        case 1:
            op.outputs = rng.integers(0, count, rng.integers(3)).tolist()
        case 2:
            tensor.shape = rng.integers(0, 9, rng.integers(6)).tolist()
        case 3:
            tensor.type = int(rng.integers(23))
        case 4:
            tensor.quantization = rng.choice(graph.tensors).quantization
        case 5:
            op.builtinOptions, op.builtinOptionsType = None, 0
        case 6:
            code = tree.operatorCodes[op.opcodeIndex]
            code.builtinCode, code.deprecatedBuiltinCode = int(rng.integers(215)), 0


@pytest.mark.filterwarnings("error")
def test_nonsense_is_reported_and_never_raises():
    rng, verdicts = np.random.default_rng(0), []
    for case in [case for case in CASES if case.name != "by offset"] * 4:
        tree = judges.read(case.model)
        for _ in range(rng.integers(1, 4)):
            scramble(tree, rng)
        model = tt.load(judges.pack(tree))
        for target in TARGETS:
            tt.check(
                model,
                target=target,
                runtime="2.5" if target == "litert" else "2023-01",
                require="float",
            )
            verdicts.append(tt.check(model, target=target).ok)
    assert np.mean(verdicts) < 0.3
