"""The faults of an operator that the GPU computes."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import Surroundings, drafted
from tflite_types.ops.equivalents.for_gpus import sum_as_mean
from tflite_types.ops.families.reduction import SUM
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.gpu import forms
from tflite_types.targets.accelerators.gpu.defects import DEFECTS, fatal, wrong
from tflite_types.targets.accelerators.gpu.loading import casts_folded_int64
from tflite_types.targets.accelerators.gpu.merging import Neighbours, OnGpu
from tflite_types.targets.accelerators.gpu.spare_lanes import SpareLanes
from tflite_types.targets.base.remedies import diagnose
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome


def faults(op: Operator, site: Site, on_gpu: OnGpu) -> Iterator[Fault]:
    form = Form.of(op)
    if (outcome := forms.outcome(form)) and outcome.broken:
        code, remedy = diagnose(op, form, site.target)
        fault = wrong if outcome is Outcome.WRONG else fatal
        yield fault(code, f"{op.name} has the types {form.key.words}", remedy)
    if casts_folded_int64(op, site):
        yield fatal("no-kernel", "it casts int64 sizes that LiteRT computes as it loads the model")
    if op_def(op) is SUM and drafted(sum_as_mean, op, site.graph, site.once(_surroundings)):
        message = "a long sum may overflow float16, which phones compute in, before it is scaled"
        yield Fault("overflow", message, Outcome.FRAGILE)
    yield from DEFECTS.faults(op, site)
    yield from Neighbours(op, site, on_gpu).faults()
    yield from SpareLanes(site, on_gpu).faults(op)


def _surroundings(site: Site) -> Surroundings:
    return Surroundings(site.inference)
