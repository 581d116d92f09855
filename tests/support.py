"""Where the test models are, and how to run the command."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TESTDATA = ROOT / "testdata"
SHARED = ROOT.parent / "shared"
"""Public models and facts that the maintainers keep beside the checkout."""

OWN_MODELS = sorted(TESTDATA.glob("*.tflite"))
SHARED_MODELS = sorted(SHARED.glob("models/*/*.tflite"))
CLASSIFIER = TESTDATA / "classifier.tflite"
SAMPLES = TESTDATA / "samples.npy"


def shared(relative):
    """A path under ../shared. The test is skipped only where that whole folder is absent."""
    if not SHARED.is_dir():
        pytest.skip("../shared is not beside this checkout")
    return SHARED / relative


def find_program(*names):
    """The path of the first of these programs on PATH. Having none is a skip, but fails in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    reason = f"{names[0]} is not on PATH"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def public_model(name):
    return shared(f"models/{name}.tflite")


def own_model(name):
    return TESTDATA / f"{name}.tflite"


def model_id(path):
    return f"{path.parent.name}/{path.stem}"


every_model = pytest.mark.parametrize("path", OWN_MODELS + SHARED_MODELS, ids=model_id)


def cli(*arguments, status=0, stdin=b"", env=None, **options):
    """Run the command, check its exit status, and return it with stdout and stderr as text."""
    command = [sys.executable, "-m", "tflite_types", *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1", "COLUMNS": "80"} | (env or {})
    done = subprocess.run(command, input=stdin, capture_output=True, env=env, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def cli_json(*arguments, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(cli(*arguments, "--json", **options).stdout, parse_constant=refuse)


def bare_classifier():
    """CLASSIFIER without its metadata, which says what its input means."""
    from tests import judges  # It imports this module.

    tree = judges.read(CLASSIFIER)
    tree.metadata = None
    return judges.pack(tree)
