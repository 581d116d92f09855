"""An operator with a field that we do not interpret comes through every pass as it was."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting import decoding
from tests.rewriting.helpers import rewritten, sqnr_between
from tests.support import ROOT, shared
from tflite_types.format._generated import tflite as fb
from tflite_types.ops.uninterpreted import OPTIONS
from tflite_types.rewriting.passes.base import Pass

SPEC = flexbuffers.Dumps({"spec": "cint2_fp32_int4_e8m0_drq", "act_dilation": 1.5})
SAMPLES = normal(16, 64)


def with_quant_spec(b, x, type_="int2"):
    """Its kernel adds a half to each weight, and rounds the data to 4 bits."""
    count = 64 * 64 // (4 if type_ == "int2" else 1)
    stored = np.random.default_rng(0).bytes(count).replace(b"\x80", b"\x81")
    weights = b.tensor((64, 64), type_, (np.full(64, 0.1), 0), data=stored)
    table = options("FullyConnected", quantSpec=np.frombuffer(SPEC, np.uint8))
    return b.op("FULLY_CONNECTED", [x, weights, -1], (1, 64), name="kept", table=table, version=14)


def with_custom_quantization(b, x):
    weights = b.constant(normal(64, 64) / 8)
    table = b.graph.tensors[weights].quantization = schema.QuantizationParametersT()
    table.detailsType = schema.QuantizationDetails.CustomQuantization
    table.details = schema.CustomQuantizationT()
    table.details.custom = np.arange(8, dtype=np.uint8)
    table = options("FullyConnected")
    return b.op("FULLY_CONNECTED", [x, weights, -1], (1, 64), name="kept", table=table)


def with_a_newer_value(b, x):
    table = options("FullyConnected", fusedActivationFunction=9)
    inputs = [x, b.constant(normal(64, 64) / 8), -1]
    return b.op("FULLY_CONNECTED", inputs, (1, 64), name="kept", table=table, version=5)


def model_with(layer):
    """The MUL and the RELU after the layer could be fused into it."""
    b = Builder()
    scaled = b.op("MUL", [layer(b, b.input((1, 64))), b.constant(normal(64))], (1, 64))
    return b.finish(b.dense(b.op("RELU", [scaled], (1, 64)), normal(32, 64) / 8))


def first_layer(model):
    tree = judges.read(model)
    graph = tree.subgraphs[0]
    op = next(op for op in graph.operators if decoding.kind_of(tree, op) == "FULLY_CONNECTED")
    data, weights, result = (graph.tensors[i] for i in (*op.inputs[:2], op.outputs[0]))
    return (
        tree.operatorCodes[op.opcodeIndex].version,
        {name: np.asarray(value).tolist() for name, value in vars(op.builtinOptions).items()},
        (data.type, weights.type, result.type),
        weights.quantization and weights.quantization.detailsType,
        bytes(tree.buffers[weights.buffer].data),
    )


PASSES = {
    "float32": tt.Weights("float32"),
    "float16": tt.Weights("float16"),
    "int8": tt.Weights("int8"),
    "fitted int8": tt.Weights("int8", calibration=SAMPLES),
    "activations float32": tt.Activations("float32"),
    "activations int8": tt.Activations("int8", SAMPLES, keep_io=True),
    "activations int16": tt.Activations("int16", SAMPLES, keep_io=True),
    "cast": tt.Cast("float32", "float16", keep_io=True),
    "simplify": tt.Simplify(),
    "fix": tt.Fix(),
}


@pytest.mark.parametrize("layer", [with_quant_spec, with_custom_quantization, with_a_newer_value])
@pytest.mark.parametrize("name", PASSES)
def test_the_operator_stays_and_the_report_says_why(layer, name):
    model = model_with(layer)
    written, report = rewritten(model, PASSES[name], verify=False)
    assert first_layer(written) == first_layer(model)
    assert sqnr_between(model, written, [SAMPLES[:1]]) > 20
    (skip,) = (skip for skip in report.skipped if skip.code == "uninterpreted")
    assert skip.names == ["kept"] and "we do not interpret" in skip.reason
    assert "not-selected" not in {skip.code for skip in report.skipped}


def test_the_other_layers_still_change_and_the_request_is_partly_met():
    written, report = rewritten(model_with(with_quant_spec), tt.Weights("float16"), verify=False)
    assert [layer.weights[1].type for layer in decoding.layers(written)] == ["INT2", "FLOAT16"]
    assert not report.complete


def test_it_is_not_folded_as_if_it_were_plain():
    b = Builder()
    x = b.input((1, 64))
    model = b.finish(b.op("ADD", [x, with_quant_spec(b, b.constant(normal(1, 64)))], (1, 64)))
    assert sqnr_between(model, rewritten(model, tt.Simplify())[0]) == np.inf


def test_a_cut_may_drop_it():
    written, _ = rewritten(model_with(with_quant_spec), tt.Cut(input_tensors=["kept"]))
    assert judges.operator_names(written) == ["MUL", "RELU", "FULLY_CONNECTED"]


def test_a_pass_that_changes_it_anyway_is_refused():
    class DropOptions(Pass):
        def _apply(self, context):
            graph = context.model.subgraphs[0]
            graph.update(graph.operators[0], options=fb.FullyConnectedOptions())

    with pytest.raises(tt.RewriteError, match=r"would change FULLY_CONNECTED 'kept'.*quant_spec"):
        rewritten(model_with(with_quant_spec), DropOptions())


def test_check_finds_weights_that_do_not_suit_a_quant_spec():
    b = Builder()
    model = b.finish(with_quant_spec(b, b.input((1, 64)), "int8"))
    assert "quant_spec" in judges.failure(model, "litert")
    errors = [f for f in tt.check(tt.load(model)).findings if f.severity == "error"]
    assert [(f.code, f.remedy) for f in errors] == [("option", None)]


@pytest.mark.parametrize("type_", ["float32", "float16", "bfloat16", "int8", "int4", "int2"])
def test_the_shared_case(type_):
    path = shared("cases/built/a4w2.tflite")
    written, report = rewritten(path, tt.Weights(type_))
    assert sqnr_between(path, written) == np.inf and not report.complete


HARMLESS = {
    "ConcatEmbeddingsOptions": "its operator has no operands that we know, so no pass takes it",
    "Stablehlo": "they arrange elements, or belong to operators that no pass takes",
    "subgraph_ind": "they are followed as `callees`",
    "composite_attributes": "the decomposition says the same",
    "CastOptions": "no kernel reads them",
    "ResizeBilinearOptions.new_": "they are deprecated, and no kernel reads them",
    "diagonal_recurrent_tensors": "the shapes of the weights say the same",
    "SkipGramOptions": "its operands are strings",
    "HashtableOptions": "its operator has fixed types",
    "combiner": "it does not depend on types",
    "reduce_function": "it does not depend on types",
    "validate_indices": "it does not depend on types",
    "seed2": "it does not depend on types",
}
"""Parts of TABLE.FIELD for the options that no code reads, with why they need not seal."""


def test_every_option_is_read_or_seals_or_is_known_to_be_harmless():
    sources = [p for p in (ROOT / "tflite_types").rglob("*.py") if "_generated" not in p.parts]
    words = {word for path in sources for word in re.findall(r"\w+", path.read_text("utf-8"))}
    unread = [
        f"{table.__name__}.{field.name}"
        for union in fb.Operator.FIELDS
        for table in union.tables
        for field in table.FIELDS
        if field.name not in words and field.name not in OPTIONS.get(table, ())
    ]
    assert [name for name in unread if not any(part in name for part in HARMLESS)] == []
