import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import Builder, normal
from tests.rewriting.helpers import by_default, rewritten, sqnr_between
from tests.support import CLASSIFIER, own_model, public_model


def two_layers(name, data):
    b = Builder()
    y = b.dense(b.dense(b.input((1, 32)), normal(32, 32)), normal(32, 32, seed=1))
    b.metadata(name, data)
    return b.finish(y)


def stats(model, side):
    described = tt.inspect(tt.load(model)).model_metadata["subgraph_metadata"][0]
    found = described[f"{side}_tensor_metadata"][0]["stats"]
    return found["min"] + found["max"]


def test_a_memory_plan_follows_its_tensors():
    plan = np.array([1, 1, 5, 0, -1, 128, -1, 0], "<i4").tobytes()
    model = two_layers("OfflineMemoryAllocation", plan)
    data, report = rewritten(model, tt.Cut(input_tensors=["t2"]), target="tflm")
    result = tt.load(data)
    words = np.frombuffer(result.metadata["OfflineMemoryAllocation"], "<i4")
    placed = {t.name: at for t, at in zip(result.tensors(), words[3:], strict=True) if at >= 0}
    assert placed == {"t2": 128, "t4": 0} and not report.warnings
    assert sqnr_between(data, data, engine="micro") > 100


@pytest.mark.parametrize("name", ["OfflineMemoryAllocation", "model_control_dependencies"])
def test_a_hint_that_cannot_follow_is_dropped_with_a_warning(name):
    data, report = rewritten(two_layers(name, bytes([9] * 12)), tt.Weights("float16"))
    assert name not in tt.load(data).metadata and name in report.warnings[0]


def test_control_dependencies_follow_their_operators():
    data, _ = rewritten(
        two_layers("model_control_dependencies", bytes([1, 1, 1, 0, 2])), tt.Weights("float16")
    )
    assert judges.operator_names(data) == ["DEQUANTIZE", "FULLY_CONNECTED"] * 2
    assert tt.load(data).metadata["model_control_dependencies"] == bytes([1, 1, 1, 2, 6])
    assert judges.failure(data, "litert") is None


def test_compressed_weights_repack_but_do_not_retype():
    model = two_layers("COMPRESSION_METADATA", b"indices")
    with pytest.raises(tt.RewriteError, match="COMPRESSION_METADATA"):
        rewritten(model, tt.Weights("float16"))
    slots = [
        [t.buffer for t in judges.read(m).subgraphs[0].tensors]
        for m in (model, rewritten(model)[0])
    ]
    assert slots[0] == slots[1]


def test_value_ranges_follow_the_boundary_types():
    path = public_model("support/mobilenet_v1_0.25_224_quant")
    assert stats(path, "input") == [0, 255]
    data, report = rewritten(path, tt.IO("float32"))
    assert stats(data, "input") == pytest.approx([-1, 127 / 128])
    assert all("partitions" in warning for warning in report.warnings)
    data, report = rewritten(path, tt.IO("int8"))
    assert stats(data, "input") == [-128, 127] and "MediaPipe Tasks" in report.warnings[0]


def test_value_ranges_go_to_integers_and_back():
    """0 to 1 within -1 to 3 is the second quarter of the steps."""
    data, _ = rewritten(CLASSIFIER, tt.IO(inputs="int8", ranges={"image": (-1, 3)}))
    assert stats(data, "input") == [-64, 0]
    assert stats(rewritten(data, tt.IO(inputs="float32"))[0], "input") == pytest.approx(
        [0, 1], abs=0.01
    )


def test_a_uint8_image_that_would_not_take_raw_pixels_is_refused():
    step = tt.IO(inputs="uint8", ranges={"image": (-4, 4)})
    with pytest.raises(tt.QualityError, match="pixels from 0 to 255"):
        by_default(CLASSIFIER, step)
    assert "pixels from 0 to 255" in rewritten(CLASSIFIER, step)[1].warnings[0]


def test_metadata_and_labels_are_restored_for_the_present_types():
    with tt.load(CLASSIFIER) as original:
        data, report = rewritten(own_model("classifier_int8"), tt.MetadataFrom(original))
        assert tt.load(data).read_file("labels.txt") == original.read_file("labels.txt")
        assert stats(data, "input") == [-128, 127] and report.changed
        assert tt.load(data).metadata["min_runtime_version"].startswith(b"1.14")
        assert rewritten(data, tt.MetadataFrom(original))[0] == data
        with pytest.raises(tt.UsageError, match="shapes"):
            rewritten(own_model("lstm"), tt.MetadataFrom(original))
