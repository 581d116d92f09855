"""Holds the operator table to what the installed runtimes do."""

import platform
import sys

import numpy as np
import pytest

from probes import build, registry, sweep, table
from probes.definition import Variant
from probes.operators import DEFINITIONS
from probes.worker import ENGINES, Worker, installed

TABLES = {runtime: table.load(runtime) for runtime in ENGINES}
KERNELS = {runtime: content["operators"] for runtime, content in TABLES.items()}
CUSTOM = {runtime: content["custom"] for runtime, content in TABLES.items()}
OPERATORS = list(table.DEFINITIONS)

measured_platform = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="the table records the x86-64 Linux kernels",
)
needs_tflm = pytest.mark.skipif(not installed("tflm"), reason="tflite-micro is not installed")


@pytest.fixture(scope="module")
def worker():
    with Worker() as running:
        yield running


@measured_platform
@pytest.mark.parametrize("operator", OPERATORS)
def test_table_matches_the_kernels(worker, operator):
    measured = sweep.measure(worker, operator, filter(installed, ENGINES))
    assert not [
        f"{runtime} {line}"
        for runtime, section in measured.items()
        for line in table.differences(KERNELS[runtime].get(operator), section)
    ]


@measured_platform
def test_litert_custom_operators(worker):
    names = {*registry.LITERT_CUSTOM_CANDIDATES, *CUSTOM["litert"], *CUSTOM["tflm"]}
    assert registry.custom(worker, "litert", sorted(names)) == CUSTOM["litert"]


@needs_tflm
def test_tflm_custom_operators(worker):
    names = [*CUSTOM["tflm"], "NoSuchOperator"]
    assert registry.custom(worker, "tflm", names) == names[:-1]


def test_every_builtin_has_an_entry():
    assert set(OPERATORS) == {name for name in vars(build.schema.BuiltinOperator) if name.isupper()}


def test_most_operators_have_a_form_that_runs():
    running = [entry for entry in KERNELS["litert"].values() if "runs" in entry.get("forms", {})]
    assert len(running) == len(DEFINITIONS) >= 130


def test_every_tflm_operator_is_probed():
    assert not [name for name, entry in KERNELS["tflm"].items() if "runs" not in entry["forms"]]


def test_the_judge_rejects_a_shifted_result():
    case = DEFINITIONS["CONV_2D"].make(Variant(("qi8",), "qi8", ("qi8/axis",), "i32"))
    right = case.results[0].values
    assert case.form == "qi8 w:qi8/axis b:i32->qi8"
    assert case.matches([right])
    assert not case.matches([right + np.int8(6)])
    assert not case.matches([right.astype(np.int16)])


@measured_platform
def test_the_worker_outlives_a_crash(worker):
    def add(token):
        case = DEFINITIONS["ADD"].make(Variant((token,), token))
        return worker.run("builtin", *build.model(case))

    assert add("i8").crashed  # The kernel aborts when int8 has no scale.
    assert add("f32").outputs
