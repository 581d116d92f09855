"""A repack keeps everything, as independent readers and runtimes see it."""

import io
import shutil
import struct
import subprocess
import zipfile

import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as schema

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER, every_model, model_id
from tflite_types.format import writer

NPU = "litert/simple_model_npu_google_tensor_precompiled"


def plain(value):
    if isinstance(value, np.ndarray):
        return value.tobytes() or None
    if isinstance(value, list):
        return [plain(item) for item in value] or None
    return (
        {key: plain(item) for key, item in vars(value).items()}
        if hasattr(value, "__dict__")
        else value
    )


def meaning(data):
    """Every field, with the two opcode fields and the two homes of a buffer each made one."""
    tree = judges.read(data)
    for code in tree.operatorCodes or []:
        code.builtinCode = code.deprecatedBuiltinCode = max(
            code.builtinCode, code.deprecatedBuiltinCode
        )
    for buffer in tree.buffers:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
        buffer.offset = buffer.size = 0
    return plain(tree)


def as_the_tflite_package_reads(data):
    model, found = tflite.Model.GetRootAs(data), []
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for tensor in map(graph.Tensors, range(graph.TensorsLength())):
            found.append(
                (
                    tensor.Name(),
                    tensor.Type(),
                    tensor.Buffer(),
                    [*map(tensor.Shape, range(tensor.ShapeLength()))],
                )
            )
        for op in map(graph.Operators, range(graph.OperatorsLength())):
            code = model.OperatorCodes(op.OpcodeIndex())
            found.append(
                (
                    code.Version(),
                    op.BuiltinOptionsType(),
                    [*map(op.Inputs, range(op.InputsLength()))],
                )
            )
    return found


def data_offsets(data):
    model = schema.Model.GetRootAs(data)
    buffers = [model.Buffers(i) for i in range(model.BuffersLength())]
    assert not any(buffer.Offset() for buffer in buffers)
    return [b._tab.Vector(b._tab.Offset(4)) for b in buffers if b.DataLength()]


def bits(array):
    return array.tolist() if array.dtype == object else array.tobytes()


@every_model
def test_a_repack_has_the_same_content_and_outputs(path):
    before = path.read_bytes()
    with tt.load(path) as model:
        assert tt.inspect(model).size == len(before)
        if model_id(path) == NPU:
            with pytest.raises(tt.RewriteError, match="compiled for an NPU"):
                tt.rewrite(model)
            return
        after = tt.to_bytes(tt.rewrite(model)[0])
    assert meaning(after) == meaning(before)
    assert as_the_tflite_package_reads(after) == as_the_tflite_package_reads(before)
    assert all(offset % 16 == 0 for offset in data_offsets(after))
    assert tt.to_bytes(tt.load(after)) == after
    if zipfile.is_zipfile(path):
        old, new = zipfile.ZipFile(io.BytesIO(before)), zipfile.ZipFile(io.BytesIO(after))
        assert [(n, old.read(n)) for n in old.namelist()] == [
            (n, new.read(n)) for n in new.namelist()
        ]
    for engine in ENGINES["litert"] + ENGINES["tflm"]:
        try:
            expected = judges.run(before, engine=engine)
        except judges.RuntimeFailure:
            continue
        if engine != "micro" or not model.storage_faults.by_offset:  # It misreads the original.
            actual = judges.run(after, engine=engine)
            assert list(map(bits, actual)) == list(map(bits, expected))


def assert_unzips(path):
    data = path.read_bytes()
    directory = struct.unpack_from("<I", data, data.rindex(b"PK\5\6") + 16)[0]
    assert data[directory:].startswith(b"PK\1\2")
    if shutil.which("unzip"):
        done = subprocess.run(["unzip", "-t", path], capture_output=True, text=True, check=True)
        assert "labels.txt" in done.stdout and "warning" not in done.stdout + done.stderr


def test_a_misplaced_compressed_zip_is_put_right(tmp_path):
    b, tail = Builder(), io.BytesIO()
    with zipfile.ZipFile(tail, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", "cat\n" * 100)
        archive.comment = b"kept"
    with tt.load(b.finish(b.dense(b.input((1, 4)), normal(4, 4))) + tail.getvalue()) as model:
        tt.save(model, tmp_path / "m.tflite")
    assert_unzips(tmp_path / "m.tflite")
    with zipfile.ZipFile(tmp_path / "m.tflite") as archive:
        assert (archive.comment, archive.infolist()[0].compress_type) == (
            b"kept",
            zipfile.ZIP_STORED,
        )


def test_unknown_trailing_bytes_are_carried():
    b = Builder()
    data = b.finish(b.dense(b.input((1, 4)), normal(4, 4))) + b"a vendor's signature"
    assert tt.to_bytes(tt.load(data)).endswith(b"a vendor's signature")


def test_past_the_size_limit_buffers_go_by_offset_and_come_back(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, tt.load(CLASSIFIER) as model:
        patch.setattr(writer, "MAX_SIZE", 20_000)
        tt.save(model, tmp_path / "large.tflite")
    large = (tmp_path / "large.tflite").read_bytes()
    offsets = [buffer.offset for buffer in judges.read(large).buffers if buffer.offset]
    assert len(offsets) > 10 and all(offset % 16 == 0 for offset in offsets)
    assert judges.sqnr(judges.run(CLASSIFIER), judges.run(large)) == np.inf
    assert_unzips(tmp_path / "large.tflite")
    assert tt.to_bytes(tt.load(large)) == tt.to_bytes(tt.load(CLASSIFIER.read_bytes()))


def with_newer_field(monkeypatch):
    end = schema.SoftmaxOptionsEnd
    monkeypatch.setattr(schema, "SoftmaxOptionsStart", lambda builder: builder.StartObject(2))
    monkeypatch.setattr(
        schema, "SoftmaxOptionsEnd", lambda b: (b.PrependInt32Slot(1, 7, 0), end(b))[1]
    )
    return judges.read(CLASSIFIER)


def with_newer_options(_):
    tree = judges.read(CLASSIFIER)
    tree.subgraphs[0].operators[0].builtinOptionsType = 200
    return tree


def with_external_buffer(_):
    tree = judges.read(CLASSIFIER)
    tree.externalBufferGroups, tree.externalBuffers = (
        [schema.ExternalBufferGroupT()],
        [schema.ExternalBufferT()],
    )
    tree.externalBufferGroups[0].name, tree.externalBuffers[0].id = "weights.bin", 1
    return tree


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (with_newer_field, "new field of SoftmaxOptions"),
        (with_newer_options, "member 200"),
        (with_external_buffer, "weights.bin"),
    ],
)
def test_what_cannot_be_carried_is_inspected_but_not_written(make, reason, monkeypatch, tmp_path):
    with tt.load(judges.pack(make(monkeypatch))) as model:
        assert reason in tt.inspect(model).warnings[0]
        with pytest.raises(tt.RewriteError, match=reason):
            tt.save(model, tmp_path / "m.tflite")
    assert not list(tmp_path.iterdir())


def test_an_operator_from_a_newer_schema_is_carried_as_a_barrier():
    b = Builder()
    y = b.op("ADD", [b.input((64, 64)), b.constant(normal(64, 64))], (64, 64), table=options("Add"))
    b.tree.operatorCodes[0].builtinCode, b.tree.operatorCodes[0].deprecatedBuiltinCode = 500, 127
    data = b.finish(y)
    result, report = tt.rewrite(tt.load(data), tt.Weights("float16"))
    assert "UNKNOWN_500" in report.skipped[0].reason
    assert meaning(tt.to_bytes(result)) == meaning(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda tree: setattr(tree.subgraphs[0].operators[0], "inputs", [0, 99, 2]),
        lambda tree: setattr(tree.subgraphs[0].operators[0], "outputs", [-1]),
        lambda tree: setattr(tree.subgraphs[0].operators[0], "opcodeIndex", 99),
        lambda tree: setattr(tree.subgraphs[0].tensors[0], "buffer", 999),
        lambda tree: setattr(tree.subgraphs[0], "outputs", [-2]),
        lambda tree: setattr(tree.signatureDefs[0], "subgraphIndex", 1),
        lambda tree: setattr(tree.metadata[0], "buffer", 999),
        lambda tree: vars(tree.buffers[1]).update(data=None, offset=2**40, size=8),
    ],
)
def test_indices_are_verified_on_open(damage):
    tree = judges.read(CLASSIFIER)
    damage(tree)
    with pytest.raises(tt.ModelError, match="corrupt"):
        tt.load(judges.pack(tree))
