"""Every planted case, as test parameters."""

import pytest

import tflite_types as tt
from tests.analysis import cases_structure, cases_types

CASES = cases_structure.CASES + cases_types.CASES
TARGETS = "litert", "tflm"


def planted(keep=lambda case, target: True):
    """Parametrize a test over the pairs of a case and a target that `keep` accepts."""
    pairs = [(case, target) for case in CASES for target in TARGETS if keep(case, target)]
    ids = [f"{case.name}-{target}" for case, target in pairs]
    return pytest.mark.parametrize(("case", "target"), pairs, ids=ids)


def findings(model, target="litert", **options):
    """What `check` finds in a model's bytes. The tests' builder does not align its buffers.

    What XNNPACK leaves alone is no fault, and tests/accelerators judges that.
    """
    result = tt.check(tt.load(model), target=target, **options)
    assert result.ok == all(finding.severity == "warning" for finding in result.findings)
    return [f for f in result.findings if f.code not in ("buffer-alignment", "on-host")]
