"""Findings for the operators that an accelerator leaves to its host, with what would help."""

from __future__ import annotations

from tflite_types.advice import CALIBRATE, FIX, FIXED_SHAPE, Remedy
from tflite_types.checking.findings import Findings
from tflite_types.checking.placement import Partitioning
from tflite_types.graph.operator import Operator
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.table import INT8_PER_AXIS


def check(found: Findings, partitioning: Partitioning, *, required: bool) -> None:
    remedies: dict[tuple[Operator, str], Remedy | None] = {}
    for site in partitioning.sites:
        for op in partitioning.causes_first(site.graph.operators):
            message, reason = partitioning.message(op), partitioning.on_host[op]
            # Finding a remedy takes a trial rewrite, so operators that are alike share one.
            if (key := (site.repeats.get(op, op), reason)) not in remedies:
                remedies[key] = _remedy(found, partitioning.accelerator, op, site)
            found.add("on-host", op, message, remedies[key], error=required, variant=reason)


def _remedy(found: Findings, accelerator: Accelerator, op: Operator, site: Site) -> Remedy | None:
    if accelerator.shares_processor or op.is_custom or accelerator.takes(op, site):
        return None
    from tflite_types.rewriting.quantization.previews import fits_once_cast, fits_once_quantized

    replaceable = found.has_replacement(op, site, found.target.accelerates)
    if replaceable or fits_once_cast(found.target, op, site, accelerator.takes):
        return FIX
    if fits_once_quantized(found.target, op, site, INT8_PER_AXIS, accelerator.takes):
        return CALIBRATE
    return FIXED_SHAPE if _follows_from_sizes(op, found.inference) else None


def _follows_from_sizes(op: Operator, inference: Inference) -> bool:
    """Whether one of its operands would be a constant if the inputs had fixed sizes."""
    return bool(inference.dynamic_inputs) and any(
        inference.at_stored_size.values(tensor) is not None
        for tensor in op.operands()
        if not (tensor.constant or tensor.is_real)
    )
