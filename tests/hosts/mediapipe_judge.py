"""The real MediaPipe Tasks, in a child process. Nothing here uses tflite_types."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests import judges

VARIABLE = "MEDIAPIPE_PYTHON"
"""Names a Python that has `mediapipe`, if this one lacks it."""


def _python():
    if python := os.environ.get(VARIABLE) or (find_spec("mediapipe") and sys.executable):
        return python
    reason = f"mediapipe is not installed, and ${VARIABLE} is not set"
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def answers(task, model, inputs):
    """One result for each picture or clip. Raises RuntimeFailure if MediaPipe refuses the model."""
    return named_answers(task, model, inputs)[0]


def named_answers(task, model, inputs, *locale):
    """The results, and the label of each best one."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("model.tflite", "inputs.npy", "results.npy")]
        paths[0].write_bytes(judges.content(model))
        np.save(paths[1], inputs)
        command = [_python(), Path(__file__).with_name("mediapipe_child.py"), task, *paths, *locale]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise judges.RuntimeFailure(done.stderr[-1000:])
        return np.load(paths[2]), json.loads(paths[2].with_suffix(".json").read_text())
