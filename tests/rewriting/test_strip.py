"""`Strip` makes a file smaller, and no runtime can tell."""

import json
import subprocess
import sys

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal, options
from tests.support import (
    CLASSIFIER,
    OWN_MODELS,
    SAMPLES,
    cli,
    cli_json,
    find_program,
    own_model,
    public_model,
)
from tflite_types import schema
from tflite_types.format import reader
from tflite_types.graph.constant import Stored


def stripped(data, *before):
    with tt.load(data) as model, tt.rewrite(model, *before, tt.Strip())[0] as result:
        return tt.to_bytes(result)


def assert_same_outputs(before, after, *engines):
    for engine in engines:
        for ours, theirs in zip(
            *(judges.run(m, None, engine) for m in (before, after)), strict=True
        ):
            assert np.array_equal(ours, theirs), engine


def names(data, subgraph=0):
    return [(t.name or b"").decode() for t in judges.read(data).subgraphs[subgraph].tensors]


def buffers(data):
    return [tensor.buffer for tensor in judges.read(data).subgraphs[0].tensors]


def test_the_keyword_spotter_loses_over_a_quarter(tmp_path):
    path, out = public_model("mlperf-tiny/kws_ref_model"), tmp_path / "m.tflite"
    report = cli_json("rewrite", path, "-o", out, "--strip", "--verify", "--strict")
    assert report["bytes_after"] == out.stat().st_size <= 0.75 * path.stat().st_size
    assert report["verification"]["min_sqnr"] is None
    assert_same_outputs(path, out, "builtin", "xnnpack", "micro")


@pytest.mark.parametrize("path", OWN_MODELS, ids=lambda path: path.stem)
def test_it_computes_the_same_and_stays_small(path):
    data = stripped(path)
    assert len(data) <= path.stat().st_size
    for target, engines in judges.ENGINES.items():
        if tt.check(tt.load(path.read_bytes()), target=target).ok:
            assert_same_outputs(path, data, *engines)
            assert tt.check(tt.load(data), target=target).ok
    assert tt.to_bytes(tt.rewrite(tt.load(data))[0]) == schema.write(schema.read(data)) == data
    assert stripped(data) == data
    assert tt.compare(tt.load(path.read_bytes()), tt.load(data), run=False).differences == []


def test_an_older_release_runs_it():
    path = own_model("classifier_int8")
    assert_same_outputs(path, stripped(path), "xnnpack 2.14.0")


def test_flatc_reads_it(tmp_path):
    (tmp_path / "m.tflite").write_bytes(stripped(own_model("classifier_int8")))
    definition = own_model("m").parent.parent / "schema" / "tflite.fbs"
    command = [find_program("flatc"), "--json", "--strict-json", definition, "--", "m.tflite"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    read = json.loads((tmp_path / "m.json").read_text())["subgraphs"][0]["tensors"]
    original = judges.read(own_model("classifier_int8")).subgraphs[0].tensors
    for ours, theirs in zip(read, original, strict=True):
        assert ours["shape"] == list(theirs.shape)
        if judges.parameters(theirs):
            assert ours["quantization"]["zero_point"] == list(theirs.quantization.zeroPoint)


def test_what_a_program_may_look_up_keeps_its_name():
    b = Builder()
    state = b.tensor((4,), name="state")
    b.graph.tensors[state].isVariable = True
    inner = b.op("ADD", [b.input((4,), name="x"), state], (4,), name="inner")
    fed = b.op("NEG", [inner], (4,), name="fed")
    y = b.op("NEG", [b.op("Mine", [fed], (4,), name="made")], (4,), name="y")
    assert names(stripped(b.finish(y))) == ["state", "x", "2", "fed", "made", "y"]


def test_signatures_metadata_and_labels_stay():
    for path in (
        own_model("two_signatures"),
        own_model("variables"),
        public_model("support/mobilenet_v1_0.25_224_quant"),
    ):
        a, b = tt.load(path.read_bytes()), tt.load(stripped(path))
        assert a.metadata == b.metadata and tt.inspect(a).signatures == tt.inspect(b).signatures
        assert [op.options for op in a.operators()] == [op.options for op in b.operators()]
        assert [*map(a.read_file, a.associated_files)] == [*map(b.read_file, a.associated_files)]


def two_layers(second_scale=0.01, second_input=0.1, shape=(32, 32), kind="FULLY_CONNECTED"):
    """Two layers whose weights, tensors 1 and 4, have the same bytes."""
    b, outputs = Builder(), []
    weights = np.random.default_rng(0).integers(-127, 127, (32, 32), np.int8)
    layers = ((0.1, 0.01, (32, 32), "FULLY_CONNECTED"), (second_input, second_scale, shape, kind))
    for input_scale, scale, (rows, columns), name in layers:
        x = b.input((1, columns), "int8", (input_scale, round(input_scale * 100)))
        w = b.constant(weights.reshape(rows, columns), (scale, 0))
        table = options("FullyConnected")
        outputs.append(b.op(name, [x, w, -1], (1, rows), "int8", (0.5, 0), table=table))
    return b.finish(*outputs)


WITH_WEIGHT_CACHE = """
import sys, numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.options import CpuOptions, Options
for path in sys.argv[1:]:
    cpu = CpuOptions(xnnpack_weight_cache_path=path + ".cache")
    model = CompiledModel.from_file(path, options=Options(cpu_options=cpu))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer in inputs:
        buffer.write(np.arange(-16, 16, dtype=np.int8))
    model.run_by_index(0, inputs, outputs)
    print([buffer.read(32, np.int8).tolist() for buffer in outputs])
"""


def test_the_weight_cache_would_confuse_layers_that_are_kept_apart(tmp_path):
    original = two_layers(second_input=0.3)
    careless = judges.read(original)
    careless.subgraphs[0].tensors[4].buffer = buffers(original)[1]
    files = {"original": original, "ours": stripped(original), "careless": judges.pack(careless)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    command = [sys.executable, "-c", WITH_WEIGHT_CACHE, *files]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    expected, ours, confused = done.stdout.splitlines()
    assert ours == expected != confused


def test_equal_weights_that_are_read_alike_share_a_buffer():
    data = stripped(two_layers())
    assert buffers(data)[1] == buffers(data)[4] != 0
    assert_same_outputs(two_layers(), data, "builtin", "xnnpack", "micro")


@pytest.mark.parametrize("other", [{"second_scale": 0.02}, {"shape": (16, 64)}, {"kind": "Mine"}])
def test_equal_bytes_that_mean_something_else_do_not(other):
    data = stripped(two_layers(**other))
    assert buffers(data)[1] != buffers(data)[4]


def test_weights_are_read_only_as_far_as_they_are_equal(monkeypatch):
    b = Builder()
    late = normal(300, 300)
    late[-1, -1] += 1
    x = b.input((1, 300))
    for weights in (normal(300, 300), late, normal(300, 300, seed=1)):
        x = b.dense(x, weights)
    model, read, counts = tt.load(b.finish(x)), Stored.read, {}

    def counting(self, start, stop):
        counts[self] = counts.get(self, 0) + stop - start
        return read(self, start, stop)

    monkeypatch.setattr(Stored, "read", counting)
    result, _ = tt.rewrite(model, tt.Strip())
    constants = [tensor.data for tensor in result.tensors() if tensor.constant]
    assert len(set(constants)) == 3 and counts[constants[2]] < 1000


def test_a_shape_that_micro_writes_over_is_not_shared():
    b = Builder()
    scalar = b.op("RESHAPE", [b.input((1,))], (0,))
    data = stripped(b.finish(scalar, b.tensor((0,)), b.input((1,))))
    graph = judges.schema.Model.GetRootAs(data).Subgraphs(0)
    places = [graph.Tensors(i).ShapeAsNumpy().ctypes.data for i in range(4)]
    assert places[0] == places[3] and places[1] != places[2]


def test_nothing_is_shared_beyond_what_we_read_back(monkeypatch):
    b = Builder()
    q = (np.ones(2000), 0, 0)
    data = b.finish(*[b.input((2000,), "int8", q) for _ in range(20)])
    assert len(stripped(data)) < len(data) / 10
    monkeypatch.setattr(reader, "most_decoded", lambda size: reader.MAX_SHARING * size)
    assert len(tt.load(stripped(data)).inputs) == 20


def test_it_comes_after_selection_by_name(tmp_path):
    asked = ["--weights", "float16", "--only", "dense/weights", "--strip", "--verify"]
    done = cli("rewrite", CLASSIFIER, "-o", tmp_path / "m.tflite", *asked)
    assert not done.stderr and judges.operator_names(tmp_path / "m.tflite").count("DEQUANTIZE") == 1
    assert sum(len(name) > 1 for name in names(tmp_path / "m.tflite")) == 2


@pytest.mark.parametrize(
    "step",
    [tt.Weights("int8"), tt.Simplify(), tt.Activations("int8", calibration=np.load(SAMPLES)[:4])],
    ids=["weights", "simplify", "calibration"],
)
def test_a_stripped_model_is_rewritten_as_the_original_is(step):
    first, last = stripped(stripped(CLASSIFIER), step), stripped(CLASSIFIER, step)
    assert_same_outputs(first, last, "builtin")
    assert len(first) == len(last)


def test_compare_pairs_no_layers_by_their_lack_of_a_name():
    def chain(*widths):
        b = Builder()
        x = b.input((1, 4))
        for columns, rows in zip((4, *widths), widths, strict=False):
            x = b.dense(x, normal(rows, columns))
        return tt.load(stripped(b.finish(b.op("NEG", [x], (1, 4), name="y"))))

    found = tt.compare(chain(8, 4), chain(8, 6, 4), run=False).differences
    assert {difference.kind for difference in found} == {"operators"}


def test_every_tensor_has_a_name_of_its_own():
    b = Builder()
    x = b.input((4,), name="1")
    for _ in range(40):
        x = b.op("NEG", [x], (4,), name="")
    found = names(stripped(b.finish(b.op("NEG", [x], (4,), name="1_"))))
    assert found[:3] == ["1", "1__", "2"] and found[35:37] == ["z", "10"]
    assert len(set(found)) == len(found)


def test_a_cut_gives_names_to_outputs_that_have_none():
    b = Builder()
    inner = b.op("NEG", [b.input((4,))], (4,), name="")
    model = tt.load(b.finish(b.op("NEG", [inner], (4,))))
    assert tt.rewrite(model, tt.Cut(output_tensors=[1]))[0].outputs[0].name == "tensor_1"
