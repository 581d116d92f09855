"""`annotate`, and raw pixels in, judged by MediaPipe Tasks and LiteRT."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges, photos
from tests.builder import normal
from tests.hosts import described
from tests.hosts.mediapipe_judge import answers, named_answers
from tests.support import cli, cli_json, own_model, public_model, shared
from tests.verifying.support import findings
from tflite_types.schema import metadata as md

ENTRY = "TFLITE_METADATA"
PICTURES = photos.crops(24, described.SIDE)
NAMES = [f"class {i}" for i in range(described.CLASSES)]
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255


def bare(model):
    model = tt.load(model)
    del model.metadata[ENTRY]
    for name in model.associated_files:
        model.write_file(name, None)
    return tt.load(tt.to_bytes(model))


def annotated(model, **options):
    return tt.rewrite(model, tt.Annotate(**options))[0]


def root_of(model):
    return md.read(model.metadata[ENTRY])


def sounds():
    seconds = np.arange(15600) / 16000
    tones = [np.sin(2 * np.pi * hz * seconds) / 2 for hz in (200, 440, 1000, 3000)]
    return np.array([*tones, *normal(4, 15600) / 8], np.float32)


def case(name):
    """The task, the original, its inputs, what `Annotate` is told, and the pass to int8."""
    if name == "segmenter":
        step = tt.Activations("int8", tt.Images(PICTURES, (-1, 1)))
        return "ImageSegmenter", described.segmenter(), PICTURES[:4], {"pixels": (-1, 1)}, step
    if name == "audio":
        path = public_model("support/yamnet_audio_classifier_with_metadata")
        return "AudioClassifier", path, sounds(), {"sample_rate": 16000}, tt.Weights("int8")
    if name == "detector":
        path = public_model("support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29")
        return "ObjectDetector", path, photos.crops(4, 300), {}, tt.Cast("uint8", "int8")
    if name == "float detector":
        task, path, pictures, *_ = case("detector")
        model, _ = tt.rewrite(tt.load(path), tt.Activations("float32"), verify=False)
        pixels = -1, 1
        step = tt.Activations("int8", tt.Images(pictures, pixels))
        return task, tt.to_bytes(model), pictures, {"pixels": pixels}, step
    pictures = photos.crops(16, 224)
    path = public_model("support/mobilenet_v1_0.25_224_1_metadata_1")
    step = tt.Activations("int8", tt.Images(pictures, (-1, 1)))
    return "ImageClassifier", path, pictures[:4], {"pixels": "-1:1"}, step


@pytest.mark.parametrize("name", ["classifier", "detector", "float detector", "segmenter", "audio"])
def test_annotated_again_it_gives_the_same_named_results(name, tmp_path):
    task, source, inputs, told, to_int8 = case(name)
    original = tt.load(source)
    (tmp_path / "labels.txt").write_bytes(original.read_file(original.associated_files[0]))
    again = annotated(bare(source), labels=tmp_path / "labels.txt", **told)
    assert "metadata" not in findings(tt.to_bytes(again))
    narrow = [
        tt.rewrite(model, to_int8, effort="fast", verify=False)[0] for model in (original, again)
    ]
    for pair in ((original, again), narrow):
        (expected, names), found = (named_answers(task, tt.to_bytes(m), inputs) for m in pair)
        assert all(names) and found[1] == names and np.allclose(found[0], expected, atol=1e-5)


def test_a_detector_whose_outputs_are_in_another_order():
    task, source, inputs, *_ = case("detector")
    model = bare(source)
    model.outputs[:] = [model.outputs[i] for i in (2, 0, 3, 1)]
    labels = tt.load(source).read_file("labelmap.txt").decode().splitlines()
    found = named_answers(task, tt.to_bytes(annotated(model, labels=labels)), inputs)
    expected = named_answers(task, source, inputs)
    assert found[1] == expected[1] and (found[0] == expected[0]).all()


def test_an_embedder_needs_no_labels():
    again = tt.to_bytes(annotated(bare(described.embedder()), pixels=(-1, 1)))
    expected = answers("ImageEmbedder", described.embedder(), PICTURES)
    assert (answers("ImageEmbedder", again, PICTURES) == expected).all()


def test_labels_in_two_languages_as_people_save_them(tmp_path):
    tt.save(bare(described.classifier()), tmp_path / "model.tflite")
    (tmp_path / "de").mkdir()
    (tmp_path / "labels.txt").write_text("\r\n".join(NAMES) + "\r\n\r\n", "utf-8-sig", newline="")
    (tmp_path / "de/labels.txt").write_text(
        "\n".join(f"Stück {i}" for i in range(len(NAMES))), "utf-8"
    )
    flags = "--labels", f"de={tmp_path / 'de/labels.txt'}", "--labels", tmp_path / "labels.txt"
    said = cli(
        "annotate",
        tmp_path / "model.tflite",
        *flags,
        "--pixels",
        "-1:1",
        "-o",
        tmp_path / "out.tflite",
    )
    assert "for a classifier" in said.stdout
    expected = named_answers("ImageClassifier", described.classifier(), PICTURES)[1]
    assert named_answers("ImageClassifier", tmp_path / "out.tflite", PICTURES)[1] == expected
    german = named_answers("ImageClassifier", tmp_path / "out.tflite", PICTURES, "de")[1]
    assert german == [name.replace("class", "Stück") for name in expected]


def test_only_what_is_named_changes(tmp_path):
    model = tt.load(public_model("support/mobilenet_v1_0.25_224_1_metadata_1"))
    (tmp_path / "new.txt").write_text("x\n" * 1001)
    (tmp_path / "NOTICE").write_text("thanks")
    result = annotated(
        model, version="v2", labels=tmp_path / "new.txt", files=[tmp_path / "NOTICE"]
    )
    expected = root_of(model)
    expected.version, expected.associated_files = "v2", [md.AssociatedFile("NOTICE")]
    expected.subgraph_metadata[0].output_tensor_metadata[0].associated_files[0].name = "new.txt"
    assert root_of(result) == expected and result.associated_files == ["new.txt", "NOTICE"]


def test_labels_that_fit_several_outputs_need_a_name():
    model = bare(described.two_heads())
    with pytest.raises(tt.UsageError, match="fit several outputs"):
        annotated(model, labels=NAMES, pixels=(0, 1))
    result = annotated(model, labels=NAMES, pixels=(0, 1), labels_for=model.outputs[1].name)
    tables = root_of(result).subgraph_metadata[0].output_tensor_metadata
    assert [len(table.associated_files) for table in tables] == [0, 1]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"labels": NAMES}, "black and white"),
        ({"labels": NAMES[1:], "pixels": (0, 1)}, "background"),
        ({"labels": ["???", *NAMES], "pixels": (0, 1)}, "first line"),
        ({"labels": "absent.txt", "pixels": (0, 1)}, "cannot read"),
        ({"sample_rate": 16000}, "waveform"),
        ({"pixels": "bright"}, "range"),
        ({"version": 1.2}, "text"),
    ],
)
def test_what_is_unclear_is_asked(options, says):
    with pytest.raises(tt.UsageError, match=says):
        annotated(bare(described.classifier()), **options)


def test_an_int8_image_gets_the_next_step():
    model, _ = tt.rewrite(
        bare(described.classifier()), tt.Activations("int8", tt.Images(PICTURES, (-1, 1)))
    )
    result, report = tt.rewrite(model, tt.Annotate(labels=NAMES, pixels=(-1, 1)))
    assert "io='uint8'" in report.warnings[0]
    found = answers("ImageClassifier", tt.to_bytes(tt.rewrite(result, tt.IO("uint8"))[0]), PICTURES)
    assert judges.sqnr([answers("ImageClassifier", described.classifier(), PICTURES)], [found]) > 20


def without_normalization(model):
    root = root_of(model)
    root.subgraph_metadata[0].input_tensor_metadata[0].process_units = []
    model.metadata[ENTRY] = md.write(root)


@pytest.mark.parametrize(
    ("damage", "says", "mending"),
    [
        (lambda model: model.write_file("labels.txt", None), "missing", {"labels": NAMES}),
        (lambda model: model.write_file("labels.txt", b"a\nb\n"), "2 labels", {"labels": NAMES}),
        (without_normalization, "no normalization", {"pixels": (-1, 1)}),
    ],
)
def test_check_finds_what_mediapipe_refuses(damage, says, mending):
    damage(model := tt.load(described.classifier()))
    with pytest.raises(judges.RuntimeFailure):
        answers("ImageClassifier", tt.to_bytes(model), PICTURES[:1])
    finding = findings(tt.to_bytes(model))["metadata"]
    assert says in finding.message and finding.severity == "error"
    assert tt.check(model, target="tflm") and tt.check(annotated(model, **mending))


# Raw pixels in


def first_layer(kind, **options):
    b = tt.Builder()
    weights = {
        "CONV_2D": (4, 3, 3, 3),
        "DEPTHWISE_CONV_2D": (1, 3, 3, 6),
        "FULLY_CONNECTED": (4, 192),
    }[kind]
    bias = normal(weights[-1] if "DEPTH" in kind else weights[0])
    return b.finish(b.op(kind, b.input("image", (1, 8, 8, 3)), normal(*weights), bias, **options))


def assert_takes_pixels(
    original, result, mean=MEAN, deviation=DEVIATION, engine="builtin", least_db=80
):
    written, shape = judges.content(result), judges.boundary(original)[0][0].shape
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    outputs = judges.real_outputs(written, judges.run_stored(written, [pixels], engine))
    assert judges.sqnr(judges.run(original, [(pixels - mean) / deviation]), outputs) > least_db


@pytest.mark.parametrize(
    ("kind", "options", "folds"),
    [
        ("CONV_2D", {"padding": "VALID", "stride_w": 2}, True),
        ("CONV_2D", {"padding": "SAME"}, False),
        ("DEPTHWISE_CONV_2D", {"padding": "VALID", "depth_multiplier": 2}, True),
        ("FULLY_CONNECTED", {}, True),
    ],
)
@pytest.mark.parametrize(("target", "engine"), [("litert", "xnnpack"), ("tflm", "micro")])
def test_the_normalization_moves_into_the_model(kind, options, folds, target, engine):
    model = first_layer(kind, **options)
    result, report = tt.rewrite(model, tt.IO(inputs="uint8"), pixels="imagenet", target=target)
    assert report.verification and ("MUL" not in [op.name for op in result.operators()]) == folds
    assert_takes_pixels(tt.to_bytes(model), tt.to_bytes(result), engine=engine)


@pytest.mark.parametrize(
    ("pixels", "mean", "deviation"), [((-1, 1), 127.5, 127.5), ((0, 1), 0, 255)]
)
def test_one_range_for_all_colours_is_exact_too(pixels, mean, deviation):
    model = first_layer("CONV_2D")
    result, _ = tt.rewrite(model, tt.IO(inputs="uint8"), pixels=pixels)
    assert_takes_pixels(tt.to_bytes(model), tt.to_bytes(result), mean, deviation)


@pytest.mark.parametrize(
    ("more", "least_db"), [([], 80), (["--activations", "int8", "--calibration"], 20)]
)
def test_the_shared_case(more, least_db, tmp_path):
    path, out = shared("cases/built/wants_channel_mean_std.tflite"), tmp_path / "out.tflite"
    shape = judges.boundary(path)[0][0].shape
    np.save(
        tmp_path / "x.npy", np.random.default_rng(1).integers(0, 256, (32, *shape[1:]), np.uint8)
    )
    data = [tmp_path / "x.npy"] * bool(more)
    cli("rewrite", path, "--inputs", "uint8", "--pixels", "imagenet", *more, *data, "-o", out)
    assert_takes_pixels(path, out, least_db=least_db)
    compared = cli_json("compare", path, out, "--data", tmp_path / "x.npy", "--pixels", "imagenet")
    assert compared["outputs"][0]["sqnr_db"] > least_db


@pytest.mark.parametrize("pixels", ["imagenet", (0, 255), (0, 0.1)])
def test_pixels_that_a_quantized_input_contradicts_are_refused(pixels):
    model = tt.load(own_model("classifier_int8"))
    with pytest.raises(tt.QualityError, match=r"quantized for values of 0\.\.1"):
        tt.rewrite(model, tt.IO(inputs="uint8"), pixels=pixels)
    assert tt.rewrite(model, tt.IO(inputs="uint8"), pixels=(0, 1))[1].changed


def test_the_metadata_is_restated_for_mediapipe():
    model = described.classifier(mean=tuple(MEAN), std=tuple(DEVIATION))
    result, _ = tt.rewrite(tt.load(model), tt.IO(inputs="uint8"))
    table = root_of(result).subgraph_metadata[0].input_tensor_metadata[0]
    assert table.process_units == [md.ProcessUnit(md.NormalizationOptions((0.0,), (1.0,)))]
    assert_takes_pixels(model, tt.to_bytes(result))
    found = answers("ImageClassifier", tt.to_bytes(result), PICTURES)
    expected = [judges.run(model, [(x[None] - MEAN) / DEVIATION])[0][0] for x in PICTURES]
    assert judges.sqnr([np.array(expected)], [found]) > 60
