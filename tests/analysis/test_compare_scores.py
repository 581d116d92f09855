"""Accuracy, token scores and latency in `compare`."""

import contextlib
import math

import numpy as np
import pytest
from PIL import Image

import tflite_types as tt
from tests.builder import Builder, normal, options
from tests.support import CLASSIFIER, SAMPLES, cli, cli_json, own_model
from tflite_types.evaluation.meters.accuracy import AccuracyMeter, Task
from tflite_types.evaluation.meters.tokens import TokenMeter, token_outputs
from tflite_types.runtime.entries import Sample
from tflite_types.runtime.session import Session
from tflite_types.samples.labels import number_classes, read_labelled

X = np.eye(3, dtype=np.float32)[[0, 1, 2, 2]]
Y = np.array([0, 1, 2, 0])
NAMES = ["cat", "Great Dane", "eel"]


def picking(order):
    b = Builder()
    return tt.load(b.finish(b.dense(b.input((1, 3)), np.eye(3, dtype=np.float32)[order])))


def passing(shape=(1, 3), kind="RELU", type_="float32", outputs=1):
    b = Builder()
    x = b.input(shape, type_)
    return tt.load(b.finish(*(b.op(kind, [x], shape, type_) for _ in range(outputs))))


def accuracy(data, labels, model=None):
    """Of a model that gives its input back, which needs no runtime."""
    model = model or passing()
    samples, answers = read_labelled(model, data, labels)
    meter = AccuracyMeter(Task(model, answers))
    for number, sample in enumerate(samples):
        meter.add(number, sample, sample.values, [np.full(sample.values[0].shape, np.nan)])
    (found,) = meter.results("")
    assert found.b == 0
    return found.a, found.count


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_both_models_get_their_accuracy(target):
    found = tt.compare(picking([0, 1, 2]), picking([1, 0, 2]), data=X, labels=Y, target=target)
    assert (found.accuracy.a, found.accuracy.b, found.accuracy.count) == (0.75, 0.25, 4)
    assert found.token_logits == found.latency == []


@pytest.fixture
def files(tmp_path):
    np.save(tmp_path / "y.npy", Y)
    np.savez(tmp_path / "xy.npz", x=X, y=Y)
    (tmp_path / "y.txt").write_text("0\n1\n2\n0\n")
    (tmp_path / "y.csv").write_text("file,label\na,0\nb,1\nc,2\nd,0\n")
    (tmp_path / "column.csv").write_text("y\n0\n1\n2\n0\n")
    (tmp_path / "names.txt").write_text("\n".join(NAMES) + "\n")
    (tmp_path / "counted.txt").write_text("0 cat\n1 Great Dane\n2 eel\n")
    (tmp_path / "synonyms.txt").write_text("n02121808 cat, Felis\ndog, Great Dane\neel, cat\n")
    (tmp_path / "digits.txt").write_text("0\n1\n2\n")
    (tmp_path / "table.csv").write_text("a,b,c,label\n1,0,0,0\n0,1,0,1\n0,0,1,2\n0,0,1,0\n")
    for number, (x, y) in enumerate(zip(X, Y, strict=True)):
        for folder in (f"named/{['cat', 'great_dane', 'eel'][y]}", f"numbered/{y}/more", "flat"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            np.savetxt(tmp_path / folder / f"{number + 8}.csv", [x], delimiter=",")
    with contextlib.chdir(tmp_path):
        yield


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (X, Y.tolist()),
        (X, Y[:, None].astype(np.float32)),
        (X, np.eye(3)[Y]),
        (X, "y.npy"),
        (X, "y.txt"),
        (X, "y.csv"),
        (X, "column.csv"),
        (X, "xy.npz"),
        ("xy.npz", True),
        ("xy.npz", "xy.npz"),
        ({"t0": X, "y": Y}, True),
        ([{"x": x, "y": y} for x, y in zip(X, Y, strict=True)], True),
        ({"x": X, "y": np.array(NAMES, "S")[Y]}, NAMES),
        ("table.csv", True),
        ("numbered", True),
        ("numbered", "numbered"),
        ("named", NAMES),
        ("named", "names.txt"),
        ("named", "counted.txt"),
        ("named", "synonyms.txt"),
        ("numbered", "digits.txt"),
        ("xy.npz", "digits.txt"),
    ],
)
def test_every_form_of_labels_gives_the_same_accuracy(data, labels, files):
    assert accuracy(data, labels) == (0.75, 4)


def test_batches_places_and_other_kinds_of_answers(files):
    assert accuracy("numbered", True, passing((3, 3))) == (0.75, 4)
    assert accuracy(X, Y, passing((2, 3))) == (0.75, 4)
    assert accuracy(X.reshape(2, 2, 3), [[0, 1], [-100, 0]], passing((1, 2, 3))) == (2 / 3, 3)
    scores = np.float32([[0.2], [0.7], [0.6]])
    assert accuracy(scores, [0, 1, 0], passing((1, 1), "LOGISTIC")) == (2 / 3, 3)
    assert accuracy(np.int32([[7], [8]]), [7, 9], passing((1, 1), "ABS", "int32")) == (0.5, 2)


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (X, Y[:3], "4 samples but 3 labels"),
        (X, Y + 1, "class numbers from 0 to 2 as labels, got 3"),
        (X[:3], "digits.txt", "counts from 0 to 2, so it may list the classes"),
        ("named", ["1 cat", "2 great_dane", "3 eel"], "'1 cat' stands where class 0 belongs"),
        (X, Y / 2, "got 0.5"),
        (X, np.zeros((4, 2)), "gives 1 answer for a sample, which has 2 labels"),
        (X, 3, "a number or a name for each sample"),
        (X, True, "not every sample has a label"),
        ({"x": X, "y": Y[:3]}, True, "not every sample has a label"),
        ("xy.npz", NAMES, "the data's labels are numbers"),
        ("flat", True, "not every sample has a label"),
        ("flat", Y, r"unclear whether the label of .*11.csv comes before"),
        ("named", True, "no label file to say which class 'cat' is"),
        ("named", ["cats", "Great Dane", "eel"], "no class is called 'cat'. Did you mean cats"),
        ("named", [*NAMES, "cat"], "'cat' is the name of classes 0, 3"),
        ("named", ["background", *NAMES], "4 class names for the 3 scores"),
        ("numbered", ["1", "2", "0"], "'0' may be class 0, or class 2"),
        ("named", "numbered", "class folders must be the sample data itself"),
    ],
)
def test_labels_that_are_wrong_or_ambiguous_are_refused(data, labels, message, files):
    with pytest.raises(tt.UsageError, match=message):
        accuracy(data, labels)


def test_an_output_that_names_no_class_is_refused():
    with pytest.raises(tt.UsageError, match="nothing says which of t1, t2"):
        accuracy(X, Y, passing(outputs=2))
    with pytest.raises(tt.UsageError, match="no probability"):
        accuracy(X[:, :1], Y, passing((1, 1)))
    with pytest.raises(tt.UsageError, match="labels= goes with data="):
        tt.compare(passing(), passing(), labels=Y)


def test_numbers_may_be_names_among_other_names():
    assert number_classes(["1", "blank"], ["blank", "0", "1"]) == {"1": 2, "blank": 0}


def test_from_class_folders_to_a_score(tmp_path):
    """The folders hold what LiteRT says of each picture, but for one."""
    pictures = np.rint(np.clip(np.load(SAMPLES)[:8], 0, 1) * 255.0).astype(np.uint8)
    with tt.load(CLASSIFIER) as model, Session() as session:
        session.load(model, "")
        classes = [session.run(0, [x[None] / 255])[0].argmax() for x in pictures]
    classes[0] = (classes[0] + 1) % 4
    for number, (picture, class_) in enumerate(zip(pictures, classes, strict=True)):
        folder = tmp_path / ["disc", "frame", "cross", "triangle"][class_]
        folder.mkdir(exist_ok=True)
        Image.fromarray(picture).save(folder / f"{number}.png")
    (tmp_path / "notes.txt").touch()
    command = "compare", CLASSIFIER, own_model("classifier_float16"), "--data", tmp_path, "--labels"
    done = cli(*command, "--latency")
    assert "reading 8 images; passed over 1 other file (notes.txt)" in done.stderr
    assert "Accuracy on 8 labels" in done.stdout and done.stdout.count("87.5%") == 2
    assert "Latency on LiteRT with XNNPACK" in done.stdout
    found = cli_json(*command, "--pixels", "0:1", "--latency")
    assert (found["passed_over"], found["accuracy"]["a"], found["accuracy"]["b"]) == (
        1,
        0.875,
        0.875,
    )
    (timing,) = found["latency"]
    assert 0 < timing["b_spread_ms"][0] <= timing["b_ms"] <= timing["b_spread_ms"][1]


def test_the_command_asks_for_the_range_in_its_own_words(tmp_path):
    Image.new("RGB", (4, 4)).save(photo := tmp_path / "a.jpg")
    models = [own_model("classifier_int8")] * 2
    asked = cli("compare", *models, "--data", photo, status=2).stderr
    assert "--pixels 0:1" in asked and "holds real values within 0..1" in asked
    assert "goes with sample data" in cli("compare", *models, "--pixels", "-1:1", status=2).stderr


TABLE = normal(11, 11)
TEXT = np.int32([[1, 5, 2, 7], [3, 3, 10, 0]])


def bigrams(table, lookup="GATHER", softmax=False):
    b = Builder()
    ids, _ = b.input((1, 4), "int32", name="ids"), b.input((1, 4), "int32", name="attention_mask")
    if lookup == "GATHER_ND":
        ids = b.op("RESHAPE", [ids, b.constant(np.int32([1, 4, 1]))], (1, 4, 1), "int32")
    if lookup == "EMBEDDING_LOOKUP":  # As PyTorch's exports have it.
        flat = b.op("RESHAPE", [ids, b.constant(np.int32([4]))], (4,), "int32")
        logits = b.op(lookup, [flat, b.constant(table)], (4, 11))
    else:
        logits = b.op(lookup, [b.constant(table), ids], (1, 4, 11))
    if softmax:
        logits = b.op("SOFTMAX", [logits], (1, 4, 11), table=options("Softmax", beta=1.0))
    return tt.load(b.finish(logits))


def probability(table, token, following):
    return math.exp(table[token, following]) / sum(map(math.exp, table[token]))


@pytest.mark.parametrize(
    "form", [{}, {"lookup": "EMBEDDING_LOOKUP"}, {"lookup": "GATHER_ND", "softmax": True}]
)
def test_token_logits_get_divergence_and_perplexity(form):
    other = TABLE + normal(11, 11, seed=1) / 2
    data = {"ids": TEXT, "attention_mask": np.int32([[1, 1, 1, 1], [1, 1, 1, 0]])}
    (found,) = tt.compare(bigrams(TABLE, **form), bigrams(other, **form), data=data).token_logits
    pairs = [(1, 5), (5, 2), (2, 7), (3, 3), (3, 10)]
    for table, perplexity in ((TABLE, found.perplexity_a), (other, found.perplexity_b)):
        expected = math.prod(probability(table, *pair) for pair in pairs) ** (-1 / len(pairs))
        assert perplexity == pytest.approx(expected, 1e-5)
    divergence = sum(
        (p := probability(TABLE, token, i)) * math.log(p / probability(other, token, i))
        for token in (1, 5, 2, 7, 3, 3, 10)
        for i in range(11)
    )
    assert (found.tokens, found.kl_divergence) == (7, pytest.approx(divergence / 7, 1e-4))


def test_random_tokens_have_no_perplexity_and_nan_no_good_score():
    (output,) = token_outputs(bigrams(TABLE))
    sample, logits = Sample(0, [TEXT[:1], np.ones((1, 4))]), TABLE[TEXT[:1]]
    for other, divergence in ((logits + 9, 0), (logits * np.nan, math.inf)):
        meter = TokenMeter(output, real_text=False)
        meter.add(0, sample, [logits], [other])
        (found,) = meter.results("")
        assert found.perplexity_a is None
        assert found.kl_divergence == pytest.approx(divergence, abs=1e-9)
    assert not list(token_outputs(tt.load(own_model("embedding"))))


def test_the_command_shows_token_scores(tmp_path):
    tt.save(bigrams(np.zeros_like(TABLE)), path := tmp_path / "uniform.tflite")
    np.savez(tmp_path / "text.npz", ids=TEXT, attention_mask=np.ones_like(TEXT))
    shown = cli("compare", path, path, "--data", tmp_path / "text.npz").stdout
    assert "Perplexity A" in shown and shown.split()[-6:] == [
        "8",
        "0",
        "nats",
        "100.0%",
        "11",
        "11",
    ]


def test_latency_is_a_median_of_warm_runs_taken_by_turns(monkeypatch):
    calls, real_time = [], Session.time

    def time(session, number, values, repeats):
        assert len(real_time(session, number, values, 1)) == 1
        size = values[0].size
        cold, disturbed = size not in calls, len(calls) == 9
        calls.append(size)
        return [9.0 if disturbed or (cold and not i) else size / 1000 for i in range(repeats)]

    monkeypatch.setattr(Session, "time", time)
    found = tt.compare(passing((1, 2)), passing((1, 5)), latency=True)
    (timing,) = found.latency
    assert (timing.a_ms, timing.b_ms) == pytest.approx((2, 5))
    assert timing.engine == "LiteRT with XNNPACK" and found.not_run
    assert calls[:12] == [2, 2, 5, 5, 2, 5, 5, 2, 2, 5, 5, 2]


def test_each_signature_is_timed_and_a_failure_is_said():
    with tt.load(own_model("two_signatures")) as model:
        timings = tt.compare(model, model, latency=True).latency
        assert {t.signature for t in timings} == {s.key for s in model.signatures}
    found = tt.compare(passing(), passing((1, 4), "Unknown"), latency=True)
    assert not found.latency and "LiteRT with XNNPACK failed" in found.not_timed
