"""Each planted fault is found, and the real runtimes bear out its severity."""

import numpy as np
import pytest

from tests.analysis.cases import CASES, findings, planted
from tests.builder import Builder, options
from tests.judges import checked_as


@planted()
@pytest.mark.filterwarnings("ignore:invalid value")  # The judges quantize with a planted NaN scale.
def test_the_finding_is_what_the_runtime_does(case, target):
    code, error = case.expected(target)
    found, fault = findings(case.model, checked_as(target)), case.fault(case.model, target)
    assert bool(fault) == error, fault
    assert any(finding.severity == "error" for finding in found) == error, found
    if not code:
        assert found == []
        return
    severity = "error" if error else "warning"
    finding = next((f for f in found if (f.code, f.severity) == (code, severity)), None)
    assert finding, found
    assert finding.location.startswith(case.at)
    assert case.says in finding.message


def test_cases_have_distinct_names():
    assert len({case.name for case in CASES}) == len(CASES)


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_as_a_scale_is_a_finding_and_no_warning():
    b = Builder()
    inputs = [
        b.input((1, 4), "int8", (0.5, 0)),
        b.constant(np.ones((2, 4), np.int8), (0.5, 0)),
        b.constant(np.full(2, 99, np.int32), (0.3125, 0)),
    ]
    y = b.op("FULLY_CONNECTED", inputs, (1, 2), "int8", (1.0, 0), table=options("FullyConnected"))
    model = b.finish(y).replace(np.float32(0.3125).tobytes(), np.uint32(0x7F800001).tobytes())
    assert "bias-scale" in [finding.code for finding in findings(model, "litert")]
