"""TFLite Micro with its reference kernels, which its builds for devices start from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import ClassVar

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError
from tflite_types.graph.model import Model, reachable
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import CUSTOM_DEFINITIONS, Role, all_definitions, op_def
from tflite_types.ops.families.activation import LOG_SOFTMAX, LOGISTIC, SOFTMAX, TANH
from tflite_types.ops.families.arithmetic import ADD_N
from tflite_types.ops.families.convolution import DEPTHWISE_CONV_2D
from tflite_types.ops.families.creation import ZEROS_LIKE
from tflite_types.ops.families.movement import RESHAPE
from tflite_types.ops.families.reduction import CUMSUM
from tflite_types.ops.families.spatial import SPACE_TO_BATCH_ND
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import QI8, Spread
from tflite_types.targets.base import builds
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.builds import Build
from tflite_types.targets.base.capabilities import INT16_INPUT_SCALES
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release
from tflite_types.targets.base.kernels import KernelTable, losses_since
from tflite_types.targets.base.months import micro_gains, month_named
from tflite_types.targets.base.remedies import float_remedy, with_bias
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, FormLimits, Outcome, Verdict
from tflite_types.targets.limits import (
    custom_kernels,
    micro_options,
    micro_ranks,
    micro_recurrent,
    micro_releases,
    micro_slices,
)
from tflite_types.targets.target import Engine, Target

_LIMITS = Limits(
    micro_ranks.LIMITS, micro_options.LIMITS, micro_slices.LIMITS, micro_recurrent.LIMITS
)

_EXTRA = "the `micro` extra (in a clone: pip install '.[micro]')"


class Micro(Target):
    name, title = "tflm-reference", "TFLite Micro with reference kernels"
    part_of: ClassVar[str | None] = "tflm"
    kernels = KernelTable("tflm")
    engines = (Engine("micro", "TFLite Micro", "tflite_micro", _EXTRA, flexible=False),)
    builds: ClassVar[Sequence[Build]] = (builds.REFERENCE,)
    limits = _LIMITS
    custom_limits = custom_kernels.MICRO
    rejected = (
        Deviation.DATA_BY_OFFSET,
        Deviation.ACTIVATION_IN_BUFFER_ZERO,
        Deviation.INVALID_MEMORY_PLAN,
        Deviation.UINT8_ARITHMETIC,
    )
    # Its int8 kernels make a 32-bit fixed-point multiplier of the scale, where LiteRT has tables.
    input_scales: ClassVar = INT16_INPUT_SCALES | {
        **{(d, TensorType.INT8): (2.0**-26, math.inf) for d in (SOFTMAX, LOG_SOFTMAX)},
        **{(d, TensorType.INT8): (2.0**-28, 7.9) for d in (LOGISTIC, TANH)},
    }
    unknown_types = (TensorType.INT2, TensorType.UINT4)
    unknown_spreads = (Spread.BLOCK, Spread.TILE, Spread.MULTI)
    computes_shapes = False
    invalid_outcome = Outcome.WRONG

    @property
    def stand_in(self) -> Target:
        return REFERENCE_KERNELS

    def release_named(self, text: str) -> Release:
        return month_named(text)

    @cache  # noqa: B019 - targets live as long as the process.
    def at(self, release: Release) -> Target:
        older = super().at(release)
        older.title = self.title.replace("Micro", f"Micro {release.name}")
        older.kernels = self.kernels.less(losses_since(release, micro_gains))
        older.form_limits = FormLimits(micro_releases.FORM_LIMITS, self.form_limits)
        return older

    def arena(self, model: Model) -> Arena | None:
        from tflite_types.targets.micro_memory.usage import arena_on

        try:
            return arena_on(self.builds, model)
        except ModelError:
            return None

    def special_case(self, op: Operator, form: Form, site: Site) -> Verdict | None:
        if form.definition is DEPTHWISE_CONV_2D and len(op.inputs) == 2:
            # It is an index of -1 that crashes, not the lack of a bias.
            return Verdict(form=biased) if self.runs(biased := with_bias(op, form)) else None
        centred = _needing_zero_point_0(op) if form.key == TypeKey((QI8,), outputs=(QI8,)) else None
        if centred is None:
            return None
        return Verdict(list(self._zero_point_faults(op, form, centred)))

    def _zero_point_faults(
        self, op: Operator, form: Form, tensors: list[Tensor]
    ) -> Iterator[Fault]:
        for tensor in tensors:
            if tensor.quantization and (zero_point := tensor.quantization.first[1]):
                message = (
                    f"{named(tensor)} has zero point {zero_point}, but this kernel is right only "
                    f"with 0; {self.effect(Outcome.WRONG)}"
                )
                yield Fault("data-zero-point", message, Outcome.WRONG, float_remedy(op, form, self))


def _needing_zero_point_0(op: Operator) -> list[Tensor] | None:
    """The operands whose zero point has to be 0, if that is all that an int8 kernel needs."""
    definition, source, result = op_def(op), op.input(0), op.outputs[0]
    if definition in (ADD_N, CUMSUM):
        return operands.inputs(op, Role.DATA)
    if definition is ZEROS_LIKE:
        return op.outputs
    if definition is SPACE_TO_BATCH_ND and source and source.quantization == result.quantization:
        padded = source.size != result.size
        return op.outputs if padded else []
    return None


@_LIMITS.on(RESHAPE)
def stored_sizes_agree(op: Operator, site: Site) -> Iterator[Fault]:
    """Where a shape is known only at run time, the stored ones have as many elements."""
    source, result = (site.shape(t) or () for t in (op.operands()[0], op.outputs[0]))
    if math.prod(source) != math.prod(result) and not site.inference.needs_resizing:
        message = f"it reshapes {list(source)} to {list(result)}, and TFLite Micro cannot resize"
        yield Fault("operand-shape", message)


@_LIMITS.on(*all_definitions(), *CUSTOM_DEFINITIONS.values())
def no_scratch_outside_the_main_subgraph(op: Operator, site: Site) -> Iterator[Fault]:
    """In a subgraph that the first never calls, it needs no scratch buffer."""
    if site.once(_is_reached):
        return
    from tflite_types.targets.micro_memory.head import needs_scratch

    if any(needs_scratch(op, build) for build in site.target.builds):
        message = (
            f"{op.name} needs a scratch buffer in a subgraph that the first never calls, and "
            "TFLite Micro takes that buffer's size from memory that it has not set. "
            "Export one model for each signature"
        )
        yield Fault("arena", message)


def _is_reached(site: Site) -> bool:
    return site.graph in reachable(site.model.subgraphs[:1])


REFERENCE_KERNELS = Micro()
