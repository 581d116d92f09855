"""The public tables, judged by LiteRT's own schema module."""

import io
import zipfile

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.support import CLASSIFIER, every_model, public_model, shared
from tflite_types import schema
from tflite_types.schema import metadata


@every_model
def test_reading_and_writing_loses_nothing(path):
    root = schema.read(path.read_bytes())
    if "cannot be rewritten" in "".join(tt.inspect(tt.load(path)).warnings):
        with pytest.raises(tt.RewriteError):
            schema.write(root)
        return
    written = schema.write(root)
    assert schema.read(written) == root
    assert tt.compare(tt.load(path), tt.load(written), run=False).differences == []


def test_edits_reach_the_runtime():
    root = schema.read(CLASSIFIER.read_bytes())
    root.description = "edited"
    softmax = root.subgraphs[0].operators[-1]
    softmax.builtin_options = schema.SoftmaxOptions(beta=0.0)
    written = schema.write(root)
    assert judges.read(written).description == b"edited"
    np.testing.assert_allclose(judges.run(written)[0], 0.25)


def test_a_model_built_from_nothing_runs():
    addend = normal(4)
    tensors = [schema.Tensor([4], name=name, buffer=int(name == "b")) for name in "aby"]
    graph = schema.SubGraph(tensors, [0], [2], [schema.Operator(inputs=[0, 1], outputs=[2])])
    code = schema.OperatorCode(builtin_code=schema.BuiltinOperator.ADD)
    root = schema.Model(3, [code], [graph], buffers=[schema.Buffer(), schema.Buffer(addend)])
    np.testing.assert_allclose(judges.run(schema.write(root), [np.ones(4)])[0], addend + 1)


def test_label_files_stay_and_metadata_can_be_edited():
    data = public_model("support/mobilenet_v1_0.25_224_1_metadata_1").read_bytes()
    root = schema.read(data).replace(description="longer than it was " * 9)
    (buffer,) = (root.buffers[m.buffer] for m in root.metadata if m.name == "TFLITE_METADATA")
    buffer.data = metadata.write(metadata.read(buffer.data).replace(author="someone else"))
    written = schema.write(root)
    assert tt.inspect(tt.load(written)).model_metadata["author"] == "someone else"
    before, after = (zipfile.ZipFile(io.BytesIO(content)) for content in (data, written))
    assert [after.read(name) for name in after.namelist()] == list(
        map(before.read, before.namelist())
    )


def test_data_by_offset_comes_inline():
    path = shared("cases/built/buffers_by_offset.tflite")
    written = schema.write(schema.read(path.read_bytes()))
    assert judges.sqnr(judges.run(path), judges.run(written, engine="micro")) > 100


@pytest.mark.parametrize(
    ("field", "value", "says"),
    [
        ("name", 3, "Tensor.name takes str, not int"),
        ("shape", [1.5], "an item of Tensor.shape"),
        ("shape", [2**40], "does not fit"),
        ("buffer", -1, "does not fit"),
        ("quantization", schema.Buffer(), "takes QuantizationParameters, not Buffer"),
    ],
)
def test_a_wrong_value_is_named(field, value, says):
    root = schema.read(CLASSIFIER.read_bytes())
    setattr(root.subgraphs[0].tensors[0], field, value)
    with pytest.raises(tt.UsageError, match=says):
        schema.write(root)


@pytest.mark.parametrize("data", [b"", b"not a model at all", CLASSIFIER.read_bytes()[:900]])
def test_unsound_bytes_are_refused(data):
    with pytest.raises(tt.ModelError):
        schema.read(data)
