"""Each planted fault is found, and the real runtimes bear out its severity."""

import pytest

from tests.analysis.cases import CASES, findings, planted


@planted()
@pytest.mark.filterwarnings("ignore:invalid value")  # The judges quantize with a planted NaN scale.
def test_the_finding_is_what_the_runtime_does(case, target):
    code, error = case.expected(target)
    found, fault = findings(case.model, target), case.fault(case.model, target)
    assert bool(fault) == error, fault
    assert any(finding.severity == "error" for finding in found) == error, found
    if not code:
        assert [finding for finding in found if finding.code != "cmsis-nn"] == []
        return
    severity = "error" if error else "warning"
    finding = next((f for f in found if (f.code, f.severity) == (code, severity)), None)
    assert finding, found
    assert finding.location.startswith(case.at)
    assert case.says in finding.message


def test_cases_have_distinct_names():
    assert len({case.name for case in CASES}) == len(CASES)
