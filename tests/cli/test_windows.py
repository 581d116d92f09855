"""What differs on Windows, as far as it can be tried here."""

import tempfile

import pytest

import tflite_types as tt
from tests.support import CLASSIFIER
from tflite_types import advice


@pytest.mark.parametrize(
    ("word", "spelled"),
    [
        (r"C:\models\a.tflite", r"C:\models\a.tflite"),
        (r"my models\a&b.tflite", r'"my models\a&b.tflite"'),
        ("a;b", '"a;b"'),
        ("my models\\", '"my models\\\\"'),
    ],
)
def test_suggested_commands_suit_cmd_exe(word, spelled, monkeypatch):
    monkeypatch.setattr(advice.sys, "platform", "win32")
    assert advice.quoted(word) == spelled


def test_a_model_runs_where_the_temporary_folder_is_not_ascii(tmp_path, monkeypatch):
    (folder := tmp_path / "Müller 漢字").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    _, report = tt.rewrite(tt.load(CLASSIFIER), tt.Weights("float16"))
    assert report.verification.engines
