"""The three jobs run from an installed copy, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import CLASSIFIER, ROOT


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works(source, tmp_path, wheel_site):
    site = wheel_site
    if source == "git":
        if not (shutil.which("git") and (ROOT / ".git").exists()):
            pytest.skip("this is not a git checkout")
        site, pip = tmp_path / "site", [sys.executable, "-m", "pip", "-q", "install", "--no-deps"]
        subprocess.run([*pip, "--target", site, f"git+{ROOT.as_uri()}"], check=True)

    def run(*arguments):
        env = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=tmp_path, env=env, text=True
        )

    def job(*arguments):
        return json.loads(run("-m", "tflite_types", *arguments, "--json"))

    assert str(site) in run("-c", "import tflite_types; print(tflite_types.__file__)")
    assert (site / "tflite_types" / "py.typed").exists()
    assert job("rewrite", CLASSIFIER, "-o", "half.tflite", "--weights", "float16", "--verify")[
        "changed"
    ]
    assert job("inspect", "half.tflite", "--html", "page.html")["scheme"] == "float16"
    assert job("requirements", "half.tflite")["modes"]["int8"]["ok"]
