"""`Fix`, and the other remedies that `check` names, on the planted faults."""

import pytest

import tflite_types as tt
from tests import judges
from tests.analysis.cases import findings, planted
from tests.support import own_model, public_model

with_finding = planted(lambda case, target: getattr(case, target))


def rewritten(model, step, target):
    result, report = tt.rewrite(tt.load(model), step, target=target, verify=False)
    return tt.to_bytes(result), report


def pass_for(remedy):
    (step,) = remedy.passes
    return step


def errors(model, target):
    return [finding for finding in findings(model, target) if finding.severity == "error"]


@with_finding
def test_fix_mends_it_or_says_that_it_cannot(case, target):
    hopeless = {finding.code for finding in errors(case.model, target) if not finding.remedy}
    try:
        fixed, report = rewritten(case.model, tt.Fix(), target)
    except tt.RewriteError as refusal:
        assert any(
            code in str(refusal).replace("external buffers", "buffer-external") for code in hopeless
        ), refusal
        return
    left = errors(fixed, target)
    assert {finding.code for finding in left} <= hopeless
    assert report.complete == (not left)
    for finding in left:
        assert any(finding.message in skip.reason for skip in report.skipped)
    if not left:
        assert case.fault(fixed, target) is None
    again, report = rewritten(fixed, tt.Fix(), target)
    assert again == fixed
    assert not report.changed


@with_finding
def test_each_remedy_mends_its_finding(case, target):
    found = findings(case.model, target)
    assert found
    for remedy in {finding.remedy for finding in found} - {None}:
        mended, _ = rewritten(case.model, pass_for(remedy), target)
        left = findings(mended, target)
        assert remedy not in {finding.remedy for finding in left}
        if all(f.remedy == remedy for f in found if f.severity == "error"):
            assert not errors(mended, target)
            assert case.fault(mended, target) is None


@pytest.mark.parametrize(
    ("name", "target", "least_db"),
    [
        ("mlperf-tiny/kws_ref_model_float32", "tflm", 20),
        ("quantizer/mnist_quantized", "tflm", 80),
    ],
)
def test_fix_brings_a_public_model_to_tflite_micro(name, target, least_db):
    path = public_model(name)
    fixed, _ = rewritten(path, tt.Fix(), target)
    assert not errors(fixed, target)
    assert judges.sqnr(judges.run(path), judges.run(fixed, engine="micro")) > least_db


def test_fix_brings_person_detect_to_litert():
    path = public_model("micro/person_detect")
    fixed, report = rewritten(path, tt.Fix(), "litert")
    assert not any(change.lossy for change in report.changes)
    assert judges.failure(fixed, "litert") is None
    assert judges.sqnr(*(judges.run(m, engine="micro") for m in (path, fixed))) == float("inf")


def test_fix_keeps_the_boundary_of_a_legacy_model():
    path = own_model("legacy_uint8")
    fixed, report = rewritten(path, tt.Fix(), "tflm")
    assert report.boundary == []
    assert judges.failure(fixed, "tflm") is None
