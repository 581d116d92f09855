"""`check` agrees with the real runtimes on both sides of every limit on operands and options."""

import pytest

import tflite_types as tt
from tests import judges
from tests.support import shared
from tests.targets.boundaries import BOUNDARIES, broadcast
from tests.targets.single_operator import Case
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets import all_targets
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.limits.common_operands import COMMON_LIMITS

TESTED_ELSEWHERE = {
    "short_int8_rows",
    "decoded_constant_is_no_output",
    "same_unused_scale",
    "plain_bias_if_hybrid",
    "stored_sizes_agree",
    "no_scratch_outside_the_main_subgraph",
    "stored_rank_if_hybrid",
    "int2_under_a_quant_spec",
}


def sides():
    for target, boundaries in BOUNDARIES.items():
        for code, make, inside, outside in boundaries:
            for case, error in ((make(inside), None), (make(outside), code)):
                yield pytest.param(target, case, error, id=f"{target}-{case}")


def findings(model, target, severity):
    found = tt.check(tt.load(model), target=judges.checked_as(target)).findings
    return {finding.code for finding in found if finding.severity == severity}


@pytest.mark.parametrize(("target", "case", "error"), list(sides()))
def test_verdict_is_the_runtimes(target, case, error):
    built = case.build()
    errors = findings(built.model, target, "error")
    assert (built.outcome(target) != "runs") == bool(errors)
    assert error in errors if error else not errors


@pytest.mark.parametrize("name", BOUNDARIES)
def test_every_limit_has_a_case_outside_it(name):
    target = all_targets()[judges.checked_as(name)]
    limits = Limits(COMMON_LIMITS, target.limits).listing()
    unmet = set(limits)
    for boundary in BOUNDARIES[name]:
        model = tt.load(boundary.make(boundary.outside).build().model)
        site = Site(target, Inference(model), model.subgraphs[0])
        op = site.graph.operators[0]
        unmet -= {limit for limit in unmet if op.name in limits[limit] and any(limit(op, site))}
    assert {limit.__name__ for limit in unmet} <= TESTED_ELSEWHERE


def test_an_overrun_that_goes_unnoticed_is_a_warning():
    model = Case("ADD", *broadcast(7)).build().model
    assert "operand-shape" in findings(model, "tflm", "warning")


def test_a_softmax_without_options_is_a_warning():
    model = Case("SOFTMAX", (2, 4), bare=True).build().model
    assert judges.run(model)[0] == pytest.approx(0.25)
    assert "option" in findings(model, "litert", "warning")


@pytest.mark.parametrize(("target", "severity"), [("litert", "warning"), ("tflm", "error")])
def test_a_size_is_only_wrong_for_good_where_it_cannot_change(target, severity):
    tree = judges.read(Case("GATHER", (1, 3), [2]).build().model)
    tree.subgraphs[0].tensors[0].shapeSignature = [-1, 3]
    assert "operand-shape" in findings(judges.pack(tree), target, severity)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("concatenation_11_inputs", "operand-count"),
        ("concatenation_fused_relu", "option"),
        ("depthwise_wrong_multiplier", "option"),
        ("strided_slice_ellipsis", "option"),
        ("strided_slice_rank5", "operand-shape"),
        ("transpose_rank6", "operand-shape"),
    ],
)
def test_known_failures_on_micro(name, code):
    assert findings(shared(f"cases/micro-limits/{name}.tflite"), "tflm", "error") == {code}
