"""Rewriting a copy of one operator on its own, to ask an accelerator about the result."""

from __future__ import annotations

from collections.abc import Callable

from tflite_types.errors import Error, RewriteError
from tflite_types.graph.operator import Operator
from tflite_types.ops.operands import weights_and_tables
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.apply import apply
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import placeholders
from tflite_types.rewriting.selection import EVERYTHING, Only
from tflite_types.rewriting.transforms.casting import cast_model
from tflite_types.rewriting.transforms.plain_float import make_plain_float
from tflite_types.rewriting.transforms.weight_routes import weight_routes
from tflite_types.rewriting.weight_request import Request
from tflite_types.runtime.pieces import piece
from tflite_types.targets.base.remedies import CASTS
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import Mode
from tflite_types.targets.replacing import Fits
from tflite_types.targets.target import Target


def fits_once_quantized(target: Target, op: Operator, site: Site, mode: Mode, fits: Fits) -> bool:
    if is_conversion(op) or op.writes(site.decoded):
        return False

    def quantize(context: Context) -> None:
        make_plain_float(context, EVERYTHING, keep_io=False)
        model, type_ = context.model, mode.activations
        real = [each for each in model.operators() if any(t.is_real for t in each.operands())]
        operators = {each: type_ for each in real if not (each.callees or is_conversion(each))}
        if any(MeasuredSupport(target).blocker(each, mode, ()) for each in operators):
            raise RewriteError("it has no kernel in this mode")
        weights = Request(mode.weights, EVERYTHING, per_tensor=mode.per_axis is False)
        statistics, entries = placeholders(model, {}), model.subgraphs[:1]
        apply(context, Plan(weights, type_, operators, statistics, entries, type_, type_))

    return _fits_after(quantize, target, op, site, fits)


def fits_once_cast(target: Target, op: Operator, site: Site, fits: Fits) -> bool:
    """Whether it fits with int32 for int64, and float32 for other floats."""
    types = {tensor.type for tensor in op.operands()}
    casts = [c for c in CASTS.values() if c.source.type in types and not c.source.quantized]

    def cast(context: Context) -> None:
        for source, to in casts:
            cast_model(context, source.type, to.type, EVERYTHING, keep_io=False)

    return bool(casts) and _fits_after(cast, target, op, site, fits)


def _fits_after(
    edit: Callable[[Context], None], target: Target, op: Operator, site: Site, fits: Fits
) -> bool:
    given = list(dict.fromkeys(filter(None, op.inputs)))
    steps = [step for t in given if t in site.decoded for step in site.decoded[t].steps]
    if not all(weight.constant or weight in site.decoded for weight in weights_and_tables(op)):
        steps += weight_routes(site.graph, Only({op}, ()))
    made = {tensor for step in steps for tensor in step.outputs}
    computed = [t for t in given if not (t.constant or t.is_variable or t in made)]
    model = piece([*dict.fromkeys(steps), op], computed, op.outputs)
    graph = model.subgraphs[0]
    for copy, tensor in zip(graph.inputs + graph.outputs, computed + op.outputs, strict=True):
        graph.update(copy, shape=site.shape(tensor) or ())
    try:
        edit(Context(model, target))
    except Error:
        return False
    there = Site(target, Inference(model), graph)
    proper = [new for new in graph.operators if is_conversion(op) or not is_conversion(new)]
    return bool(proper) and all(fits(new, there) for new in proper)
