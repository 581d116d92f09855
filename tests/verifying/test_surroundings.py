"""What lies around the graph: an NPU's arena, MediaPipe Tasks, and the file itself."""

import shutil

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.rewriting.helpers import rewritten
from tests.support import CLASSIFIER, public_model


def npu_offsets(model):
    tree = judges.read(model)
    entry = next(e for e in tree.metadata if e.name == b"OfflineMemoryAllocation")
    offsets = np.frombuffer(bytes(tree.buffers[entry.buffer].data), "<i4")[3:]
    op = tree.subgraphs[0].operators[judges.operator_names(model).index("CUSTOM")]
    return offsets[[*op.inputs, *op.outputs]].tolist()


@pytest.mark.parametrize("type_", ["float32", "uint8"])
def test_an_npus_operands_keep_their_offsets(type_):
    model = public_model("micro/person_detect_vela")
    written, report = rewritten(model, tt.IO(type_), target="tflm")
    assert report.changed and npu_offsets(written) == npu_offsets(model)
    assert npu_offsets(model)[-1] >= 0


@pytest.mark.parametrize(
    ("name", "step", "words"),
    [
        ("mobilenet_v1_0.25_224_1_metadata_1", tt.IO(outputs="int8"), "classifiers"),
        ("mobilenet_v1_0.25_224_1_metadata_1", tt.IO(inputs="float16"), "uint8 or float32"),
        ("mobilenet_v1_0.25_224_1_metadata_1", tt.IO(outputs="uint8"), None),
        (
            "yamnet_audio_classifier_with_metadata",
            tt.IO(inputs="int16", ranges={"waveform_binary": (-1, 1)}),
            "only as float32",
        ),
    ],
)
def test_types_that_mediapipe_refuses(name, step, words):
    _, report = rewritten(public_model(f"support/{name}"), step)
    about = [warning for warning in report.warnings if "MediaPipe" in warning]
    assert [words in warning for warning in about] == ([True] if words else [])


def test_a_file_that_is_overwritten_while_open(tmp_path):
    path = shutil.copy(CLASSIFIER, tmp_path / "model.tflite")
    with tt.load(path) as model:
        with open(path, "r+b") as file:
            file.write(CLASSIFIER.read_bytes()[::-1])
        with pytest.raises(tt.ModelError, match="overwritten"):
            tt.save(model, tmp_path / "saved.tflite")
    assert not (tmp_path / "saved.tflite").exists()
