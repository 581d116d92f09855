"""Judging one operator on a target: is there a kernel, for these types, within its limits?"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from tflite_types.advice import FIX, FLOAT_WEIGHTS, Remedy, option
from tflite_types.dtypes.table import label
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.recurrent import LSTM
from tflite_types.ops.families.special import is_flex
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import I32, I64, Spread, quantized, type_of
from tflite_types.targets.base import remedies
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release
from tflite_types.targets.base.operand_limits import (
    OPERAND_LIMITS,
    missing_operand,
    surplus_operands,
)
from tflite_types.targets.base.verdicts import Fault, Outcome, Placement, Site

if TYPE_CHECKING:
    from tflite_types.targets.base.target import Target


def place(op: Operator, site: Site) -> Placement:
    placement = _on_processor(op, site)
    if site.target.release:
        placement = _on_release(op, placement, site.target, site.target.release)
    if placement.form and not placement.outcome.broken:
        placement = _on_other_builds(op, placement, placement.form, site.target)
    return placement


def _on_release(op: Operator, placement: Placement, target: Target, release: Release) -> Placement:
    """Put faults that a later release does not have down to the release."""
    form, remedy = Form.of(op), next((f.remedy for f in placement.faults if f.outcome.broken), None)
    late = [need for need in target.needs(op, form) if release.lacks(need.release)]
    if late:
        first, feature = max(late)
        message = f"{op.name} needs release {first.name} or later, for: {feature}"
        if not placement.outcome.broken:
            inlines = form.definition.call and form.definition.call.inlines
            remedy = FIX if inlines else remedies.requantizing_remedy(op, form, target)
        return Placement([Fault("runtime-version", message, Outcome.FAILS, remedy, feature)])
    if placement.outcome is Outcome.UNVERIFIED and not release.is_current:
        message = f"{op.name} has not been probed like this, so no release is known to run it"
        return placement._replace(faults=[*placement.faults, Fault("runtime-version", message)])
    return placement


def _on_other_builds(op: Operator, placement: Placement, form: Form, target: Target) -> Placement:
    if (reason := target.fragile(form, op)) is None:
        return placement
    remedy = None
    if operands.first(op, Role.WEIGHT) and remedies.runs_with_other_weights(op, form, target):
        remedy = FIX
    elif target.takes(op, remedies.float_form(op, form)):
        remedy = remedies.float_remedy(op, form, target)
    fault = Fault("cmsis-nn", f"{op.name}: {reason}", Outcome.FRAGILE, remedy, reason)
    return placement._replace(faults=[*placement.faults, fault])


def _on_processor(op: Operator, site: Site) -> Placement:
    definition, target = op_def(op), site.target
    if op.is_custom:
        return Placement(list(_custom_faults(op, site)))
    if target.kernel(definition) is None:
        inlines = definition.call and definition.call.inlines
        remedy = FIX if inlines else _decoding_remedy(op, site)
        return Placement([Fault("no-operator", f"{target.title} has no {op.name}", remedy=remedy)])
    if definition.call:
        return Placement(OPERAND_LIMITS.faults(op, site) + target.limits.faults(op, site))
    if definition is LSTM and op.option("kernel_type"):
        message = "the basic LSTM kernel has not been probed"
        return Placement([Fault("unverified", message, Outcome.UNVERIFIED)])
    return _with_kernel(op, site)


def _with_kernel(op: Operator, site: Site) -> Placement:
    target, form = site.target, Form.of(op)
    surplus, missing, runs, indexed = _form_facts(form, target)
    if missing:
        return Placement([*surplus, missing])
    faults = [*surplus, *OPERAND_LIMITS.faults(op, site)]
    taken: Form | None = form
    if not runs:
        doubts, taken = _doubtful(op, form, site)
        faults += doubts
    if indexed:
        faults += _index_faults(op, form, target)
    if site.sparse and not site.sparse.isdisjoint(op.inputs):
        faults += _sparse_faults(op, target)
    return Placement(faults + target.limits.faults(op, site), taken)


def operand_faults(op: Operator, site: Site) -> list[Fault]:
    """What is wrong with an operator whichever kernel takes it."""
    form = Form.of(op)
    faults = list(surplus_operands(form))
    if missing := missing_operand(form):
        return [*faults, missing]
    return [*faults, *OPERAND_LIMITS.faults(op, site), *_sparse_faults(op, site.target)]


@cache
def _form_facts(form: Form, target: Target) -> tuple[list[Fault], Fault | None, bool, bool]:
    """Its faults of count, whether its types run, and whether it has index operands."""
    runs = target.outcome(form) is Outcome.RUNS
    return list(surplus_operands(form)), missing_operand(form), runs, not form.index_key.empty


def _custom_faults(op: Operator, site: Site) -> Iterator[Fault]:
    target = site.target
    if op.name in site.custom_ops or op.name in target.kernels.custom:
        return
    if is_flex(op):
        yield Fault(
            "flex-operator",
            f"{op.name} is a TensorFlow operator, and {target.title} has no Flex delegate. "
            f"If your application links one, name the operator with {option('custom_ops')}",
        )
    else:
        yield Fault(
            "custom-operator",
            f"{target.title} does not come with the custom operator {op.name}. "
            f"If your application registers it, name it with {option('custom_ops')}",
        )


def _decoding_remedy(op: Operator, site: Site) -> Remedy | None:
    """If an operator only decodes a constant, how to do that ahead of time."""
    if not op.writes(site.decoded):
        return None
    return FIX if op.outputs[0] in site.outputs else FLOAT_WEIGHTS


def _doubtful(op: Operator, form: Form, site: Site) -> Placement:
    """Judge a form that the table does not list as running."""
    target, key = site.target, form.key
    outcome = target.outcome(form)
    if outcome is Outcome.UNVERIFIED:
        types = "" if key.empty else f" with {key.words}"
        message = f"{op.name}{types} has not been probed on {target.title}"
        return Placement([Fault("unverified", message, outcome, variant=key)], form)
    per_axis = _one_channel_as_per_axis(op, form)
    for candidate in dict.fromkeys([form, per_axis]):
        if exception := target.exception(op, candidate, site):
            return exception
    if target.outcome(per_axis) is Outcome.RUNS:
        return Placement(form=per_axis)
    if remedy := _decoding_remedy(op, site):
        code = "no-kernel"
    else:
        code, remedy = remedies.diagnose(op, form, target)
    message = f"{remedies.cause(code, op, key)}; {target.effect(outcome)}"
    return Placement([Fault(code, message, outcome, remedy, key)])


def _one_channel_as_per_axis(op: Operator, form: Form) -> Form:
    """With one channel, a single scale is per-axis too."""
    weight, axis = operands.first(op, Role.WEIGHT), operands.weight_axis(op)
    if not weight or axis is None or weight.shape[axis : axis + 1] != (1,):
        return form
    present = type_of(weight)
    if not present.quantized or present.spread:
        return form
    return form.swapped(present, quantized(weight.type, Spread.AXIS), Role.WEIGHT)


def _index_faults(op: Operator, form: Form, target: Target) -> Iterator[Fault]:
    outcome, kernel = target.index_outcome(form), target.kernel(form.definition)
    if outcome.broken:
        mends = not target.index_outcome(form.swapped(I64, I32, Role.INDEX)).broken
        message = f"{op.name} has the index types {form.index_key.words}; {target.effect(outcome)}"
        remedy = remedies.CASTS[I64].remedy if mends else None
        yield Fault("index-type", message, outcome, remedy, form.index_key)
    if kernel and kernel.runtime_indices.broken:
        for tensor in operands.inputs(op, Role.INDEX):
            if not tensor.constant:
                effect = target.effect(kernel.runtime_indices)
                message = f"{named(tensor)} is not a constant; {effect}"
                yield Fault("dynamic-operand", message, kernel.runtime_indices)
    yield from _type_option_faults(op, target)


def _type_option_faults(op: Operator, target: Target) -> Iterator[Fault]:
    if (type_option := op_def(op).type_option) is None:
        return
    name, position = type_option
    tensor = op.outputs[position]
    if (stated := op.option(name, tensor.type)) != tensor.type:
        message = (
            f"its option {name} is {label(stated)} but the tensor is {label(tensor.type)}; "
            "LiteRT follows the option and TFLite Micro the tensor"
        )
        outcome = Outcome.WRONG if target.minds(Deviation.STALE_TYPE_OPTION) else Outcome.RUNS
        yield Fault("option-type", message, outcome, FIX)


def _sparse_faults(op: Operator, target: Target) -> Iterator[Fault]:
    understood = target.sparse_inputs.get(op_def(op))
    for position, tensor in enumerate(op.inputs):
        if tensor and tensor.sparsity and position != understood:
            message = f"{named(tensor)} is sparse, and {target.title} reads it here as dense"
            remedy = FLOAT_WEIGHTS if operands.gives_float32(op) else FIX
            yield Fault("sparse", message, Outcome.WRONG, remedy)
