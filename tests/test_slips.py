"""An argument of the wrong kind gets one message that says what is right."""

import io

import pytest

import tflite_types as tt
from tests.support import CLASSIFIER, SAMPLES, cli

SLIPS = {
    "text stream": (lambda m: tt.load(io.StringIO("x")), 'open it with "rb"'),
    "text destination": (lambda m: tt.save(m, io.StringIO()), 'open it with "wb"'),
    "no destination": (lambda m: tt.save(m, None), "give a path or a binary file"),
    "extract to a stream": (lambda m: tt.extract(m, io.BytesIO()), "give a path"),
    "absent image": (lambda m: tt.compare(m, m, data="*.jpg"), r"\*.jpg: cannot read it"),
    "list of paths": (lambda m: tt.compare(m, m, data=[SAMPLES]), "Give the folder itself"),
    "check target": (lambda m: tt.check(m, target=None), "not as None. Choose from litert"),
    "rewrite target": (lambda m: tt.rewrite(m, target=None), "Choose from litert"),
    "compare target": (lambda m: tt.compare(m, m, target=None), "Choose from litert"),
    "verify target": (lambda m: tt.verify(m, m, target=None), "Choose from litert"),
    "requirements target": (lambda m: tt.requirements(m, "int8", target=None), "Choose from"),
    "weights budget": (lambda m: tt.Weights("int8", min_sqnr="30"), "number of dB, not '30'"),
    "activations budget": (
        lambda m: tt.Activations("int8", calibration=SAMPLES, min_sqnr="30"),
        "number of dB, not '30'",
    ),
    "block size": (lambda m: tt.Weights("int4", block_size=8.0), "whole number, not 8.0"),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_in_python(slip):
    call, message = SLIPS[slip]
    with tt.load(CLASSIFIER) as model, pytest.raises(tt.UsageError, match=message):
        call(model)


@pytest.mark.parametrize(
    "ranges",
    [None, (0, 1), {"a": 1}, {"a": "01"}, {"a": (0, 1, 2)}, {"a": ("0", "1")}, {0: (0, 1)}],
)
def test_malformed_ranges(ranges):
    with pytest.raises(tt.UsageError, match=r"ranges map names to \(MIN, MAX\)"):
        tt.Options(io="int8", ranges=ranges).passes()


def test_a_file_in_the_wrong_mode(tmp_path):
    with open(CLASSIFIER) as text, open(tmp_path / "m", "wb") as written:
        for file in (text, written):
            with pytest.raises(tt.UsageError, match='open it with "rb"'):
                tt.load(file)
    with open(CLASSIFIER, "rb") as file, pytest.raises(tt.UsageError, match='with "wb"'):
        tt.save(tt.load(file), file)


def test_a_pattern_that_repeats_too_often():
    asked = ["--dry-run", "--weights", "int8", "--only", "a{99999999999}"]
    (line,) = cli("rewrite", CLASSIFIER, *asked, status=2).stderr.splitlines()
    assert "'a{99999999999}' is not a regular expression" in line
