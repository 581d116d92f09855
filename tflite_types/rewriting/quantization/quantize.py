"""The steps from a float model and its samples to a quantized model."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from tflite_types.advice import DATA, FLOAT_ACTIVATIONS, Step, option
from tflite_types.checking.examining import runs_on
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import UsageError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import op_def
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.calibration import HELD_BACK, Calibration
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.accelerating import accelerate_quantized
from tflite_types.rewriting.quantization.apply import apply, try_plan
from tflite_types.rewriting.quantization.budget import within_budget
from tflite_types.rewriting.quantization.fusing import unfuse_transposed
from tflite_types.rewriting.quantization.mixed_ranges import with_wide_boundary
from tflite_types.rewriting.quantization.plan import IntegerRequest, Plan
from tflite_types.rewriting.quantization.prepare import Candidates, drop_idle_clamps
from tflite_types.rewriting.quantization.refinements.normalization import with_int16_normalizations
from tflite_types.rewriting.quantization.refining import refine
from tflite_types.rewriting.quantization.sample_checks import (
    range_problems,
    sample_problems,
    sample_warnings,
)
from tflite_types.rewriting.quantization.statistics import Observer, Statistics, placeholders
from tflite_types.rewriting.quantization.tables import scale_rows
from tflite_types.rewriting.quantization.trained_ranges import TrainedRanges
from tflite_types.rewriting.quantizers.from_samples import FromSamples
from tflite_types.rewriting.selection import Matching, Only
from tflite_types.rewriting.transforms.boundary_types import retype_boundary
from tflite_types.rewriting.transforms.list_lowering import lower_tensor_lists
from tflite_types.rewriting.weight_request import Request
from tflite_types.rewriting.weights.naming import Buffer, readings, selected_types
from tflite_types.rewriting.weights.store import store_weights
from tflite_types.runtime.entries import entries
from tflite_types.targets import REFERENCE
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.table import DYNAMIC_RANGE, MIN_ELEMENTS
from tflite_types.text import counted, short

PLACEHOLDERS = object()
"""In place of samples, for a model that is made only to learn its size, arena and placement."""


def calibrate_on(context: Context, data: Any, min_sqnr: float | None) -> Calibration:
    """Read the samples. The pipeline will score its result on them, against the present model."""
    lower_tensor_lists(context)  # No runtime here could run the samples through them.
    calibration = Calibration(
        context.model, data, context.effort, min_sqnr, partial(_in_int8, context.model)
    )
    calibration.follows_loss = context.journal.lossy
    context.calibrations.append(context.resources.enter_context(calibration))
    for problem in sample_problems(context.model, calibration.samples):
        context.refuse_for_quality(problem)
    return calibration


def _in_int8(model: Model) -> Model:
    """A copy that writes the same kind of text, in half the time and a quarter of the memory."""
    context = Context(model.copy(), REFERENCE)
    everything = Request(
        TensorType.INT8, Matching(None, None), min_elements=MIN_ELEMENTS, static=False
    )
    store_weights(context, everything)
    return context.model


def quantize_weights(context: Context, request: Request, calibration: Calibration) -> None:
    revision = context.model.revision
    _warn_of_samples(context, calibration, {})
    fitted = _improve_and_apply(context, Plan(request), Observer(calibration, context.model))
    if context.model.revision != revision or calibration.min_sqnr is not None:
        samples = calibration.fitting_extent
        calibration.summary = f"{counted(len(fitted), 'weight')} fitted on {samples}"


def quantize_activations(
    context: Context, request: IntegerRequest, data: Any, min_sqnr: float | None
) -> None:
    """Quantize what can be. Without `data`, the model has to have ranges from its training."""
    model, plan, revision = context.model, request.plan, context.model.revision
    assert plan.activations
    sampled = data is not None and data is not PLACEHOLDERS
    calibration = calibrate_on(context, data, min_sqnr) if sampled else None
    graphs = [entry.graph for entry in entries(model)]
    fed = graphs
    if calibration and not calibration.samples.are_passages:
        fed = [graphs[number] for number in calibration.samples.counts]
    candidates = Candidates(context, plan.mode(plan.activations), plan.weights.selection, fed)
    if not candidates.all_quantized() or (calibration and _needs_samples(context, request)):
        candidates.fuse()
        trained = TrainedRanges(context, plan.weights.selection)
        candidates.make_float32()
        candidates.replace_blocked()
        chosen = scale_rows(context, candidates.chosen(), plan.activations)
        trained.spread(model.operators())
        plan = replace(plan, operators=dict.fromkeys(chosen, plan.activations), entries=fed)
        plan = replace(plan, statistics=trained.ranges).with_weights(
            trained_scales=trained.scales, types=_overridden(context, request)
        )
        if calibration:
            _calibrate(context, plan, calibration, request)
        elif data is PLACEHOLDERS:
            apply(context, _with_placeholders(context, plan))
        else:
            _require_trained_ranges(trained, chosen)
            apply(context, plan)
        context.journal.expect(tolerances.CALIBRATED)
    elif candidates.note_already():
        store_weights(context, plan.weights._replace(types=_overridden(context, request)))
        retype_boundary(context, plan.inputs, plan.outputs)
        if calibration:
            context.journal.warn(
                f"{option('calibration')} has no effect: the model is already quantized like that. "
                f"To calibrate it anew, rewrite it with {FLOAT_ACTIVATIONS.spelled} first."
            )
    _narrow_float_weights(context, candidates.blocked)
    if model.revision != revision:
        unfuse_transposed(context)
        accelerate_quantized(context, plan.weights.selection)


def _needs_samples(context: Context, request: IntegerRequest) -> bool:
    """Whether a model that is quantized already would get other weights, or lacks a range."""
    with context.trial():
        revision, plan = context.model.revision, request.plan
        store_weights(context, plan.weights._replace(types=_overridden(context, request)))
        if context.model.revision != revision:
            return True
        try:
            retype_boundary(context, plan.inputs, plan.outputs)
        except UsageError:
            return True
        return False


def _calibrate(
    context: Context, plan: Plan, calibration: Calibration, request: IntegerRequest
) -> None:
    if not runs_on(calibration.evaluator.original, REFERENCE):
        calibration.compare_with(context.model)  # Its float32 form is the nearest that runs.
    if not plan.operators:
        return
    observer = Observer(calibration, context.model)
    plan = _with_statistics(context, plan, observer)
    score = partial(try_plan, context, calibration)
    plan = with_wide_boundary(context, plan, _named_integers(plan, request), score)
    for weight in _improve_and_apply(context, plan, observer):
        context.journal.change("fit", "weights fitted to the samples", weight.name)
    stream = " as one stream" if calibration.is_stream else ""
    ways = f", resized in all three ways without {option('resize')}"
    how = stream + ways * calibration.samples.has_variants
    calibration.summary = f"calibrated on {len(calibration.for_ranges)} samples{how}"
    if calibration.samples.are_passages:
        calibration.summary = f"calibrated on {counted(len(calibration.for_comparing), 'passage')}"


def _improve_and_apply(context: Context, plan: Plan, observer: Observer) -> list[Tensor]:
    """Returns the weights that were fitted to the samples."""
    calibration = observer.calibration
    # Weights that are fitted to made-up numbers do worse on real ones. Pictures are close enough.
    if calibration.samples.are_photos or not calibration.samples.made_up:
        plan = refine(context, plan, observer)
    if calibration.min_sqnr is not None and context.effort.holds_back and not calibration.held_back:
        context.journal.warn(
            f"With fewer than {HELD_BACK} samples, none was held back to judge the budget."
        )
    if calibration.min_sqnr is not None or context.rescuing:
        plan = within_budget(context, calibration, plan)
    narrowed = [r.stored for r in readings(context.model) if plan.weights.type_of(r.stored)]
    apply(context, plan)
    fitted = (
        plan.weights.quantizer.fitted if isinstance(plan.weights.quantizer, FromSamples) else ()
    )
    weights = list({weight.data: weight for weight in narrowed if weight.data in fitted}.values())
    calibration.fitted = len(weights)
    if weights and calibration.samples.made_up:
        code, verb = ("rescue", "had to be fitted") if context.rescuing else ("fit", "fitted")
        message = f"{counted(len(weights), 'weight')} {verb} to made-up pictures"
        context.journal.change(code, message, None)
    return weights


def _with_statistics(context: Context, plan: Plan, observer: Observer) -> Plan:
    """Run the samples. Operators that none of them reaches stay float."""
    statistics = observer.ranges(plan.statistics)
    for problem in range_problems(plan, statistics):
        context.refuse_for_quality(problem)
    _warn_of_samples(context, observer.calibration, statistics)
    dropped = set(drop_idle_clamps(context, statistics))
    reached = {op for graph in observer.feeds for op in graph.operators}
    types = {}
    for op in (op for op in plan.operators if op not in dropped):
        if op in reached or op_def(op).accesses_variable:
            types[op] = plan.operators[op]
        else:
            reason = f"{op.name} stays float: no sample took its branch"
            context.journal.skip("blocked", reason, op.label)
    return replace(plan, operators=types, statistics=statistics)


def _with_placeholders(context: Context, plan: Plan) -> Plan:
    """Samples mostly show that added clamps are idle, and that normalizations need 16 bits."""
    statistics = placeholders(context.model, plan.statistics)
    dropped = set(drop_idle_clamps(context, statistics))
    types = {op: type_ for op, type_ in plan.operators.items() if op not in dropped}
    plan = with_int16_normalizations(context, replace(plan, operators=types, statistics=statistics))
    return replace(plan, statistics=placeholders(context.model, plan.statistics))


def _warn_of_samples(context: Context, calibration: Calibration, statistics: Statistics) -> None:
    if calibration.samples.made_up or calibration.samples.are_passages:
        return
    for warning in sample_warnings(context.model, calibration.samples, statistics):
        context.journal.warn(warning)


def _named_integers(plan: Plan, request: IntegerRequest) -> Collection[Tensor]:
    """The inputs and outputs for which the user named an integer type."""
    inputs, outputs = (
        named and type_ is not None and row(type_).is_integer
        for named, type_ in zip(request.named_sides, (plan.inputs, plan.outputs), strict=True)
    )
    return {t for graph in plan.entries for t in graph.inputs * inputs + graph.outputs * outputs}


def _overridden(context: Context, request: IntegerRequest) -> dict[Buffer, TensorType]:
    return selected_types(context.model, request.overrides, context.journal)


def _require_trained_ranges(trained: TrainedRanges, chosen: list[Operator]) -> None:
    some = bool(trained.ranges)
    if lacking := list(dict.fromkeys(trained.lacking(chosen))):
        partly = f"The model has learned none for {counted(len(lacking), 'tensor')}, such as "
        raise UsageError(
            "integer activations need sample inputs to measure their ranges: give "
            f"{option('calibration', DATA)}. "
            + f"{partly}{short(lacking[0].name)!r}. " * some
            + f"Without data, {Step('Weights', 'int8')} shrinks the weights."
        )


def _narrow_float_weights(context: Context, blocked: list[Operator]) -> None:
    """Give int8 weights to the operators that stay float, where a kernel takes those directly."""
    support = MeasuredSupport(context.target)
    hybrid = {op for op in blocked if support.admits(op_def(op), DYNAMIC_RANGE)}
    if hybrid := set(filter(operands.gives_float32, hybrid)):
        selection = Only(hybrid, ())
        request = Request(TensorType.INT8, selection, min_elements=MIN_ELEMENTS, static=False)
        store_weights(context, request)
