"""Long work shows how far it is and the time left, on a terminal only."""

import os
import re
import subprocess
import sys
from collections import defaultdict

import pytest

import tflite_types as tt
from tests.support import CLASSIFIER, ROOT, SAMPLES, cli
from tflite_types import progress

CALIBRATE = "rewrite", CLASSIFIER, "--activations", "int8", "--calibration", SAMPLES, "--verify"

TWO_TASKS = """
from tflite_types import progress
from tflite_types.cli.output import showing_progress
import rich.progress
clock = [0]
rich.console.Console.get_time = property(lambda _: lambda: clock[0], lambda *_: None)
with showing_progress():
    for done in (1, 2, 3):
        clock[0] += 10
        progress.report("Slow", done, 9)
        for step in (1, 2):
            progress.report("Inner", step, 2)
"""


def on_a_terminal(*arguments):
    """What Python, run with these arguments, draws on standard error."""
    screen, terminal = pytest.importorskip("pty").openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    command, drawn = [sys.executable, *map(str, arguments)], b""
    child = subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, stderr=terminal
    )
    os.close(terminal)
    try:
        while more := os.read(screen, 1 << 16):
            drawn += more
    except OSError:  # How Linux says that the child has gone.
        pass
    os.close(screen)
    assert child.wait() == 0, drawn
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", drawn.decode(errors="replace"))


def test_bars_are_for_a_terminal_and_not_for_a_pipe(tmp_path):
    arguments = *CALIBRATE, "-o", tmp_path / "m"
    drawn, piped = on_a_terminal("-m", "tflite_types", *arguments), cli(*arguments)
    for task in ("Calibrating", "Refining", "Running on LiteRT", "Writing"):
        assert re.search(rf"{task}[^\n]*\d+% ", drawn)
        assert task not in piped.stdout + piped.stderr
    assert "\x1b" not in piped.stdout + piped.stderr


def test_a_task_keeps_its_time_left_while_others_come_and_go():
    """Six of nine steps remain, at ten seconds each."""
    assert re.search(r"Slow[^\n]*33% 0:01:00", on_a_terminal("-c", TWO_TASKS))


def test_every_task_of_a_budget_search_knows_its_total():
    reports = defaultdict(list)
    step = tt.Weights("int2", calibration=SAMPLES, min_sqnr=35)
    with progress.listening(lambda task, *counts: reports[task].append(counts)):
        tt.rewrite(tt.load(CLASSIFIER), step)
    assert {"Fitting weights", "Ranking layers", "Meeting the budget"} <= reports.keys()
    for counts in reports.values():
        assert all(0 < done <= total for done, total in counts)
    assert reports["Meeting the budget"][-1][0] == reports["Meeting the budget"][-1][1]
