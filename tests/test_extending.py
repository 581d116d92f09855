"""A target, a pass and a quantizer are each added here alone, with no change to the package."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, ROOT, public_model
from tflite_types import schema, targets
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.values import Values
from tflite_types.ops.definition import DEFINITIONS, op_def
from tflite_types.ops.families.activation import SOFTMAX
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.rewriting.passes.base import Pass, Preserved
from tflite_types.rewriting.quantizers.base import QuantizedWeight
from tflite_types.rewriting.selection import EVERYTHING
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.schema import metadata
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.kernels import KernelTable
from tflite_types.targets.base.site import Limits
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome
from tflite_types.targets.litert import LiteRT
from tflite_types.targets.target import Target

TOY_KERNELS = """{"custom": [], "operators": {
    "FULLY_CONNECTED": {"forms": {"runs": ["f32 w:f32->f32"], "wrong": ["f32 w:qi8/axis->f32"]}},
    "DEQUANTIZE": {"forms": {"runs": ["qi8->f32"]}},
    "SOFTMAX": {"forms": {"runs": ["f32->f32"]}}}}"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy.json").write_text(TOY_KERNELS)

    class Npu(Accelerator):
        title = "the NPU"

        def declines(self, op, site):
            return "it has no exponential" if op_def(op) is SOFTMAX else None

    class Toy(Target):
        name, title, accelerator = "toy", "Toy NPU", Npu()
        kernels, limits = KernelTable(str(tmp_path / "toy")), Limits()

    @Toy.limits.on(FULLY_CONNECTED)
    def narrow_layers(op, site):
        """At most 64 outputs."""
        if op.outputs[0].shape[-1] > 64:
            yield Fault("operand-shape", "it has over 64 outputs")

    monkeypatch.setitem(targets.all_targets(), "toy", Toy())
    return targets.all_targets()["toy"]


def dense_then(kind, width):
    b = Builder()
    x = b.dense(b.input((1, 64)), normal(width, 64))
    table = options("Softmax", beta=1.0) if kind == "SOFTMAX" else None
    return b.finish(b.op(kind, [x], (1, width), table=table))


def codes(model, target):
    found = tt.check(tt.load(model), target=target).findings
    return {(f.code, f.severity) for f in found if f.code != "buffer-alignment"}


def test_a_new_target_is_checked(toy):
    assert codes(dense_then("SOFTMAX", 64), "toy") == {("on-host", "warning")}
    assert codes(dense_then("TANH", 65), "toy") == {
        ("no-operator", "error"),
        ("operand-shape", "error"),
    }
    placement = tt.check(tt.load(dense_then("SOFTMAX", 64)), target="toy").placement
    assert (placement.accelerated, placement.partitions) == (1, 1)


def test_a_new_target_has_requirements_and_rewrites(toy):
    original = dense_then("SOFTMAX", 64)
    assert tt.requirements(tt.load(original), "weight-only", target="toy")
    blocked = tt.requirements(tt.load(original), "dynamic-range", target="toy")
    assert "Toy NPU has no verified kernel" in blocked.blockers[0].reason
    # Its table allows one scale through DEQUANTIZE, and nothing better.
    written, _ = rewritten(original, tt.Weights("int8", per_tensor=True), target="toy")
    assert judges.operator_names(written) == ["DEQUANTIZE", "FULLY_CONNECTED", "SOFTMAX"]


def test_one_rule_on_forms_serves_both_check_and_rewrites(monkeypatch):
    class Picky(LiteRT):
        name, form_limits = "picky", FormLimits()

    @Picky.form_limits.on(FULLY_CONNECTED)
    def narrow_if_hybrid(op, form):
        """A hybrid layer has at most 64 outputs."""
        if form.key.weights[0].quantized and op.outputs[0].shape[-1] > 64:
            yield Fault("hybrid", "it has over 64 outputs", Outcome.WRONG)

    monkeypatch.setitem(targets.all_targets(), "picky", Picky())
    for width, decodes in (64, False), (65, True):
        original = dense_then("TANH", width)
        written, _ = rewritten(original, tt.Weights("int8"), target="picky")
        assert ("DEQUANTIZE" in judges.operator_names(written)) == decodes
        hybrid, _ = rewritten(original, tt.Weights("int8"))
        assert codes(hybrid, "picky") == ({("hybrid", "error")} if decodes else set())


@dataclass(frozen=True)
class LogitsFirst(Pass):
    """Puts the input of the last operator before the outputs, or in their place."""

    alone: bool = False
    _preserves = Preserved.NOTHING

    def _apply(self, context):
        graph = context.model.subgraphs[0]
        logits = graph.operators[-1].inputs[0]
        outputs = [logits] if self.alone else [logits, *graph.outputs]
        context.model.set_boundary(graph, graph.inputs, outputs)
        context.prune(graph)
        context.journal.change("logits", "logits exposed", logits.name)


def test_a_new_pass_may_change_the_outputs():
    written, report = rewritten(CLASSIFIER, LogitsFirst(), tt.Weights("float16"))
    inputs = judges.random_inputs(CLASSIFIER)
    logits, probabilities = judges.run(written, inputs)
    assert judges.sqnr(judges.run(CLASSIFIER, inputs), [probabilities]) > 50
    np.testing.assert_allclose(np.exp(logits) / np.exp(logits).sum(), probabilities, rtol=1e-5)
    (record,) = report.boundary
    assert (record["side"], record["name"]) == ("output", report.changes[0].names[0])
    assert len(judges.read(written).signatureDefs[0].outputs) == 2


def described_outputs(written):
    data = tt.load(written).metadata["TFLITE_METADATA"]
    return [t.name for t in metadata.read(data).subgraph_metadata[0].output_tensor_metadata]


def test_metadata_follows_changed_outputs():
    path = public_model("support/mobilenet_v1_0.25_224_1_metadata_1")
    (name,) = described_outputs(path)
    both, report = rewritten(path, LogitsFirst())
    assert described_outputs(both)[1:] == [name] and not report.warnings
    alone, report = rewritten(path, LogitsFirst(alone=True))
    assert name not in described_outputs(alone) and "went with it" in report.warnings[0]
    assert "SOFTMAX" not in judges.operator_names(alone)


@dataclass(frozen=True)
class Careless(Pass):
    def _apply(self, context):
        graph = context.model.subgraphs[0]
        graph.update(graph.inputs[0], type=tt.TensorType.INT32)


def test_an_error_names_the_pass_that_brought_it():
    with pytest.raises(tt.RewriteError, match=r"Careless\(\): the result would not run"):
        rewritten(CLASSIFIER, tt.Weights("float16"), Careless(), tt.Weights("float32"))


class Signs:
    """A quantizer whose integers no rounding with its scale would give."""

    def quantize(self, op, weight, layout):
        signs = np.sign(weight.real_values().all()).astype(np.int8)
        scales = np.full(weight.stored.shape[layout.axis], 0.01)
        return QuantizedWeight(Values.of(signs), Quantization.of(scales, 0, layout.axis))


@dataclass(frozen=True)
class SignWeights(Pass):
    def _apply(self, context):
        store_weights(context, Request(tt.TensorType.INT4, EVERYTHING, quantizer=Signs()))


@pytest.mark.parametrize("name", ["classifier", "classifier_int8"])
def test_a_quantizer_hands_over_its_own_integers(name):
    original = tt.load(CLASSIFIER.with_stem(name))
    result, _ = tt.rewrite(original, SignWeights(), verify=False)
    before, after = (model.tensor("dense/weights") for model in (original, result))
    assert after.type == schema.TensorType.INT4
    np.testing.assert_array_equal(after.numpy().astype(int), np.sign(before.dequantize()))


def sources_outside(*folders):
    package = ROOT / "tflite_types"
    paths = [p for p in package.rglob("*.py") if not {*folders} & {*p.relative_to(package).parts}]
    assert len(paths) > 100
    return {path.relative_to(package).as_posix(): path.read_text("utf-8") for path in paths}


def test_only_ops_and_targets_know_an_operator_by_name():
    quoted = re.compile(r"[\"']({})[\"']".format("|".join(DEFINITIONS)))
    sources = sources_outside("ops", "targets", "_generated")
    assert {name: found for name, text in sources.items() if (found := quoted.findall(text))} == {}


def test_only_targets_know_which_target_they_have():
    asking = re.compile(r"""(==|!=|\bin|\bis|\bis not) \(?(["'](litert|tflm)["']|REFERENCE\b)""")
    sources = sources_outside("targets")
    assert [name for name, text in sources.items() if asking.search(text)] == []
    assert [name for name, text in sources.items() if "import Micro" in text] == []


def test_only_targets_know_the_faults_of_a_delegate_or_a_build():
    sources = sources_outside("targets")
    rules = re.compile(r"targets\.(limits|accelerators)\b")
    assert [name for name, text in sources.items() if rules.search(text)] == []
    naming = re.compile(r"^.*(?:xnnpack|cmsis).*$", re.IGNORECASE | re.MULTILINE)
    deciding = sources_outside("targets", "runtime")  # That has a method for each engine.
    lines = {name: len(found) for name, text in deciding.items() if (found := naming.findall(text))}
    # Three entries in the table of finding codes are text for users.
    assert lines == {"checking/findings.py": 3}
