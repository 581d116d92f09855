"""The faults that follow from a target's table of kernels: an operator or types that it lacks."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import FIX, FLOAT_WEIGHTS, Remedy, option
from tflite_types.dtypes.table import label
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.custom import compiled_for, is_flex
from tflite_types.ops.families.recurrent import LSTM
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import I32, I64, Spread, quantized, type_of
from tflite_types.targets.base import remedies
from tflite_types.targets.base.capabilities import Capabilities
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome, Verdict
from tflite_types.targets.limits.common_operands import COMMON_LIMITS, count_faults


def without_kernel(op: Operator, site: Site) -> list[Fault] | None:
    """The faults of an operator that has no probed kernel. None if it has one."""
    definition, target = op_def(op), site.target
    if op.is_custom:
        if op.name in site.custom_ops:
            return []
        if op.name not in (*target.kernels.custom, *target.delegated_custom):
            return [_lacking_custom(op, target)]
        return list(count_faults(Form.of(op))) or target.custom_limits.faults(op, site)
    if target.kernel(definition) is None:
        remedy = FIX if definition.inlines else _decoding_remedy(op, site)
        return [Fault("no-operator", f"{target.title} has no {op.name}", remedy=remedy)]
    if definition is LSTM and op.option("kernel_type"):
        message = "the basic LSTM kernel has not been probed"
        return [Fault("unverified", message, Outcome.UNVERIFIED)]
    return None


def with_form_faults(op: Operator, verdict: Verdict, target: Capabilities) -> Verdict:
    """Add what the target's `form_limits` find, with remedies."""
    if target.release:
        verdict = _on_release(op, verdict, target, target.release)
    if not (verdict.form and (found := target.form_faults(op, verdict.form))):
        return verdict
    added = _reported(op, verdict.form, found, target)
    return Verdict([*verdict.faults, *added], verdict.form)


def _on_release(op: Operator, verdict: Verdict, target: Capabilities, release: Release) -> Verdict:
    """If an operator needs a later release, that one fault stands for all its others."""
    form, broken = Form.of(op), [fault for fault in verdict.faults if fault.outcome.broken]
    if late := [fault for fault in target.form_faults(op, form) if fault.fixed_in]:
        remedy = FIX if form.definition.inlines else remedies.requantizing_remedy(op, form, target)
        latest = max(late, key=lambda fault: (fault.fixed_in, fault.variant))
        return Verdict([latest._replace(remedy=broken[0].remedy if broken else remedy)])
    if verdict.outcome is Outcome.UNVERIFIED and not release.is_current:
        message = f"{op.name} has not been probed like this, so no release is known to run it"
        return verdict._replace(faults=[*verdict.faults, Fault("runtime-version", message)])
    return verdict


def _reported(
    op: Operator, form: Form, found: list[Fault], target: Capabilities
) -> Iterator[Fault]:
    """Those of older releases have been reported."""
    for fault in found:
        if fault.outcome.broken and not fault.fixed_in:
            remedy = fault.remedy or remedies.requantizing_remedy(op, form, target)
            yield fault._replace(remedy=remedy)


def operand_faults(op: Operator, site: Site) -> list[Fault]:
    """What is wrong with an operator whichever kernel takes it."""
    form = Form.of(op)
    if form.missing_operand:
        return list(count_faults(form))
    return [*count_faults(form), *COMMON_LIMITS.faults(op, site), *sparse_faults(op, site)]


def _lacking_custom(op: Operator, target: Capabilities) -> Fault:
    naming = option("custom_ops")
    if is_flex(op):
        return Fault(
            "flex-operator",
            f"{op.name} is a TensorFlow operator, and {target.title} has no Flex delegate. "
            f"If your application links one, name the operator with {naming}",
        )
    if chip := compiled_for(op.code):
        return Fault(
            "custom-operator",
            f"the model is compiled for {chip}, and runs only there. Its layers and weights are "
            f"sealed in {op.name}: to change them, or to run it elsewhere, start from the file "
            f"that was compiled. If your application has that chip's delegate, add {naming}",
        )
    return Fault(
        "custom-operator",
        f"{target.title} does not come with the custom operator {op.name}. "
        f"If your application registers it, name it with {naming}",
    )


def _decoding_remedy(op: Operator, site: Site) -> Remedy | None:
    """For an operator that only decodes a constant, the remedy that does so ahead of time."""
    if not op.writes(site.decoded):
        return None
    return FIX if op.outputs[0] in site.outputs else FLOAT_WEIGHTS


def unverified_types(op: Operator, form: Form, target: Capabilities) -> Fault:
    types = "" if form.key.empty else f" with {form.key.words}"
    message = f"{op.name}{types} has not been probed on {target.title}"
    return Fault("unverified", message, Outcome.UNVERIFIED, variant=form.key)


def broken_types(op: Operator, form: Form, site: Site) -> Fault:
    target, remedy = site.target, _decoding_remedy(op, site)
    code, remedy = ("no-kernel", remedy) if remedy else remedies.diagnose(op, form, target)
    message = f"{remedies.cause(code, op, form.key)}; {target.effect(target.outcome(form))}"
    return Fault(code, message, target.outcome(form), remedy, form.key)


def one_channel_as_per_axis(op: Operator, form: Form) -> Form:
    """With one channel, a single scale is per-axis too."""
    weight, axis = operands.first(op, Role.WEIGHT), operands.weight_axis(op)
    if not weight or axis is None or weight.shape[axis : axis + 1] != (1,):
        return form
    present = type_of(weight)
    if not present.quantized or present.spread:
        return form
    return form.swapped(present, quantized(weight.type, Spread.AXIS), Role.WEIGHT)


def index_faults(op: Operator, form: Form, target: Capabilities) -> Iterator[Fault]:
    """Index operands have types that the kernel takes, and are constants if it needs that."""
    if form.index_key.empty:
        return
    outcome, kernel = target.index_outcome(form), target.kernel(form.definition)
    if outcome.broken:
        int32_runs = not target.index_outcome(form.swapped(I64, I32, Role.INDEX)).broken
        message = f"{op.name} has the index types {form.index_key.words}; {target.effect(outcome)}"
        remedy = remedies.CASTS[I64].remedy if int32_runs else None
        yield Fault("index-type", message, outcome, remedy, form.index_key)
    if kernel and kernel.runtime_indices.broken:
        for tensor in operands.inputs(op, Role.INDEX):
            if not tensor.constant:
                effect = target.effect(kernel.runtime_indices)
                message = f"{named(tensor)} is not a constant; {effect}"
                yield Fault("dynamic-operand", message, kernel.runtime_indices)
    yield from _type_option_faults(op, target)


def _type_option_faults(op: Operator, target: Capabilities) -> Iterator[Fault]:
    if (type_option := op_def(op).type_option) is None:
        return
    name, position = type_option
    tensor = op.outputs[position]
    if (stated := op.option(name, tensor.type)) != tensor.type:
        message = (
            f"its option {name} is {label(stated)} but the tensor is {label(tensor.type)}; "
            "LiteRT follows the option and TFLite Micro the tensor"
        )
        outcome = Outcome.WRONG if target.rejects(Deviation.STALE_TYPE_OPTION) else Outcome.RUNS
        yield Fault("option-type", message, outcome, FIX)


def sparse_faults(op: Operator, site: Site) -> Iterator[Fault]:
    """Only an input that the kernel reads as sparse is sparse."""
    target = site.target
    understood = target.sparse_inputs.get(op_def(op))
    for position, tensor in enumerate(op.inputs):
        if tensor and tensor.sparsity and position != understood:
            message = f"{named(tensor)} is sparse, and {target.title} reads it here as dense"
            remedy = FLOAT_WEIGHTS if operands.gives_float32(op) else FIX
            yield Fault("sparse", message, Outcome.WRONG, remedy)
