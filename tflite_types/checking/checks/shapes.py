"""Checks on shapes: operands that do not fit, and stored shapes that a target would believe."""

from __future__ import annotations

from collections.abc import Container

from tflite_types.advice import FIX, FIXED_SHAPE
from tflite_types.checking.findings import Findings
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.definition import op_def
from tflite_types.ops.equivalents.draft import Surroundings, drafted
from tflite_types.ops.shape_rules.sizes import known, spelled
from tflite_types.targets.base.site import Site


def check_inputs(found: Findings) -> None:
    """A target that cannot resize takes a dynamic dimension at its stored size."""
    if found.target.computes_shapes:
        return
    for tensor in found.inference.dynamic_inputs:
        sizes = list(zip(tensor.shape, tensor.shape_signature, strict=False))[1:]
        if stored := [size for size, marked in sizes if marked < 0]:
            message = (
                f"the input {named(tensor)} has the dynamic shape {spelled(tensor.shape_signature)}"
                f", which {found.target.title} takes as {spelled(tensor.shape)}"
            )
            # Converters store 1 where they know nothing. Any other size was somebody's choice.
            found.add("dynamic-shape", tensor, message, FIXED_SHAPE, error=1 in stored)


def check(found: Findings, site: Site, broken: Container[Operator]) -> None:
    """`broken` are the operators that have an error already."""
    inference = found.inference
    shapes = inference.at_stored_size
    if not (shapes.misfits or shapes.found) or found.inconsistencies:
        return
    for op in site.graph.operators:
        if op in shapes.misfits and op not in broken:
            _report_misfit(found, op)
        for tensor in filter(shapes.found.__contains__, op.outputs):
            if not inference.needs_resizing and found.target.trusts_shapes(op, site):
                _report_stored(found, site, op, tensor)
    if not (found.target.computes_shapes or inference.needs_resizing):
        for tensor in filter(shapes.found.__contains__, site.graph.inputs):
            _report_stored(found, site, tensor, tensor)


def _report_misfit(found: Findings, op: Operator) -> None:
    inference = found.inference
    reason = inference.at_stored_size.misfits[op]
    if op in inference.at_any_size.misfits:
        found.add("operand-shape", op, f"its operands do not fit: {reason}", variant="misfit")
    else:
        message = f"its operands do not fit until the inputs are resized: {reason}"
        # An input with no rank looks like a scalar, so a program has no cause to resize it.
        marked = any(tensor.shape_signature for tensor in inference.dynamic_inputs)
        error = not (found.target.computes_shapes and marked)
        found.add("operand-shape", op, message, FIXED_SHAPE, error=error, variant="misfit")


def _report_stored(found: Findings, site: Site, place: Operator | Tensor, tensor: Tensor) -> None:
    shapes, title = found.inference.at_stored_size, found.target.title
    if (true := known(shapes.shape(tensor))) is not None:
        stored = (
            f"the shape {spelled(tensor.shape)}" if tensor.shape or tensor.has_rank else "no shape"
        )
        message = (
            f"{named(tensor)} is stored with {stored} but has {spelled(true)}, "
            f"and {title} believes the file"
        )
        found.add("stale-shape", tensor, message, FIX, error=_misleads(site, tensor, true))
    elif tensor in shapes.varying:
        message = (
            f"the shape of {named(tensor)} changes as a loop goes round, and {title} cannot resize"
        )
        remedy = FIX if _is_updated_by_rows(site, tensor) else None
        found.add("dynamic-shape", tensor, message, remedy, variant="loop")
    elif shapes.origins.get(tensor) is place and place not in shapes.misfits:
        if isinstance(place, Operator) and not place.is_custom:
            message = (
                f"the shape of {named(tensor)} is known only at run time, and {title} is right "
                f"only while it is {spelled(tensor.shape)}"
            )
            found.add("dynamic-shape", place, message, error=False, variant="values")


def _is_updated_by_rows(site: Site, variable: Tensor) -> bool:
    """Whether a loop's variable only seems to change its shape, while one row is replaced."""
    from tflite_types.ops.equivalents.for_loops import row_update

    graph = site.graph
    results = (b for a, b in zip(graph.inputs, graph.outputs, strict=False) if a is variable)
    writers = filter(None, map(graph.producer, results))
    return any(drafted(row_update, op, graph, Surroundings(site.inference)) for op in writers)


def _misleads(site: Site, tensor: Tensor, true: tuple[int, ...]) -> bool:
    """Whether a stale shape does harm. Wrong axes of size 1 do not, if no operator reads them."""
    if [size for size in tensor.shape if size != 1] != [size for size in true if size != 1]:
        return True
    writer = site.graph.producer(tensor)
    near = [*site.graph.consumers(tensor), *([writer] if writer else [])]
    return not all(_ignores_unit_axes(op, tensor) for op in near)


def _ignores_unit_axes(op: Operator, tensor: Tensor) -> bool:
    definition = op_def(op)
    return definition.in_place or (
        definition.elementwise and (tensor.size == 1 or len(op.inputs) == 1)
    )
