"""LiteRT on a processor, with and without its default delegate, XNNPACK."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import ClassVar

from tflite_types.advice import FIX, FLOAT_WEIGHTS
from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.conversion import DENSIFY, DEQUANTIZE
from tflite_types.ops.families.convolution import CONV_2D
from tflite_types.ops.families.creation import FILL
from tflite_types.ops.families.dense import BATCH_MATMUL, EMBEDDING_LOOKUP, FULLY_CONNECTED
from tflite_types.ops.families.movement import EXPAND_DIMS, PACK, UNPACK
from tflite_types.ops.families.recurrent import BIDIRECTIONAL_SEQUENCE_RNN
from tflite_types.ops.families.reduction import REDUCE_PROD
from tflite_types.ops.forms import Form, TypeKey
from tflite_types.ops.operand_type import F32, OperandType, Spread, quantized
from tflite_types.targets.accelerators.xnnpack import DELEGATE
from tflite_types.targets.accelerators.xnnpack.unpacking import is_unpacked
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release, gains, release_named
from tflite_types.targets.base.kernels import table_beside
from tflite_types.targets.base.known import shape_of
from tflite_types.targets.base.remedies import float_remedy, requantizing_remedy
from tflite_types.targets.base.target import Engine, Target
from tflite_types.targets.base.verdicts import Fault, Limits, Need, Outcome, Placement, Site
from tflite_types.targets.limits import (
    litert_broadcasts,
    litert_indices,
    litert_options,
    litert_ranks,
    litert_recurrent,
    litert_releases,
    litert_shifts,
    litert_sums,
    xnnpack,
)

_T = TensorType

BUILTIN = Engine("builtin", "LiteRT", "ai_edge_litert", "runtime")
XNNPACK = BUILTIN._replace(name="xnnpack", title="LiteRT with XNNPACK", delegates=True)

_LIMITS = Limits(
    litert_ranks.LIMITS,
    litert_broadcasts.LIMITS,
    litert_options.LIMITS,
    litert_indices.LIMITS,
    litert_recurrent.LIMITS,
    xnnpack.LIMITS,
)
_SCALE_LIMITS = Limits(litert_sums.LIMITS, litert_shifts.LIMITS)

_DECODING_INT8_TILES = Form(DEQUANTIZE, (quantized(_T.INT8, Spread.TILE),), (F32,))


def _gives_int16(op: Operator) -> bool:
    return all(tensor.type == _T.INT16 for tensor in op.outputs)


@cache
def _needs_of(form: Form) -> list[Need]:
    found = []
    for number, (release, gain) in enumerate(gains(form.definition.name).items()):
        if number == 0 and release.rung:
            found.append(Need(release, "the operator itself"))
        for kind, key in (("forms", form.key), ("indices", form.index_key)):
            if key in map(TypeKey.parse, gain.get(kind, ())):
                found.append(Need(release, key.words))
    return found


class LiteRT(Target):
    name = "litert"
    title = "LiteRT"
    kernels = table_beside(__file__)
    engines = (BUILTIN, XNNPACK)
    accelerator: Accelerator | None = DELEGATE
    limits, scale_limits = _LIMITS, _SCALE_LIMITS
    minded: ClassVar = {
        Deviation.COMPRESSED_TENSORS: None,
        Deviation.EMPTY_DATA_VECTOR: None,
        Deviation.CONSTANT_IN_BUFFER_ZERO: None,
        Deviation.VARIABLE_WITH_DATA: None,
        Deviation.SIGNATURE_OF_INNER_TENSOR: None,
        Deviation.UNREGISTERED_VERSION: None,
        Deviation.STALE_TYPE_OPTION: None,
        Deviation.STALE_BIAS_TYPE_OPTION: _gives_int16,
        Deviation.ZERO_POINT_COUNT: None,
        Deviation.AXIS_BEYOND_RANK: None,
        # These two are XNNPACK's, which has no int16 kernels.
        Deviation.ZERO_WEIGHT_SCALE: lambda op: not _gives_int16(op),
        Deviation.LARGE_WEIGHT_MULTIPLIER: None,
        Deviation.BIAS_ZERO_POINT: lambda op: op_def(op) is not FULLY_CONNECTED,
    }
    sparse_inputs: ClassVar = {DENSIFY: 0, FULLY_CONNECTED: 1}

    @cache  # noqa: B019 - targets live as long as the process.
    def at(self, release: Release) -> Target:
        older = super().at(release)
        older.title, older.kernels = f"{self.title} {release.name}", self.kernels.at(release)
        return older

    @classmethod
    def needs(cls, op: Operator, form: Form) -> Iterator[Need]:
        yield from _needs_of(form)
        for name, feature, _ in litert_releases.applying(op, form):
            yield Need(release_named(name), feature)

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        return activations == _T.INT16 and litert_sums.may_overflow_without_bias(op)

    def sum_hazard(self, op: Operator, weight: Tensor, stored: OperandType) -> str | None:
        return litert_sums.hybrid_overflow(op, weight, stored)

    def exception(self, op: Operator, form: Form, site: Site) -> Placement | None:
        """Only XNNPACK crashes on decoding int8 blocks, so it is right where that stays away."""
        if form != _DECODING_INT8_TILES:
            return None
        readers = site.graph.consumers(op.outputs[0])
        if readers and not any(DELEGATE.takes(reader, site) for reader in readers):
            return Placement(form=form)
        return None

    def trusts_shapes(self, op: Operator, site: Site) -> bool:
        """XNNPACK decodes constants before any shape is worked out."""
        return op_def(op) in (DEQUANTIZE, DENSIFY) and op.operands()[0].constant

    def weight_hazard(
        self, op: Operator, weights: OperandType, shape: tuple[int, ...], *, resizable: bool = False
    ) -> Fault | None:
        data = op.input(0)
        if not (operands.gives_float32(op) and data and op.input(1) and shape):
            return None
        message = _hybrid_hazard(op, data, weights, shape, resizable)
        return Fault("weight-layout", message, Outcome.WRONG) if message else None


def _hybrid_hazard(
    op: Operator, data: Tensor, weights: OperandType, shape: tuple[int, ...], resizable: bool
) -> str | None:
    definition, per_byte = op_def(op), {_T.INT4: 2, _T.INT2: 4}.get(weights.type, 1)
    if definition is EMBEDDING_LOOKUP and shape[-1] % per_byte:
        return f"rows of {shape[-1]} packed elements do not fill whole bytes and are misread"
    if definition is CONV_2D and not weights.spread and data.shape[3:] != shape[3:]:
        return "a grouped hybrid convolution needs per-axis scales"
    if definition is BATCH_MATMUL and _has_several_batch_axes(op, data, shape, resizable):
        return "the hybrid kernel mixes up its input scales over several batch axes"
    if definition is BIDIRECTIONAL_SEQUENCE_RNN and op.option("time_major"):
        return "the hybrid kernel miscomputes time-major sequences"
    return None


def _has_several_batch_axes(
    op: Operator, data: Tensor, weights: tuple[int, ...], resizable: bool
) -> bool:
    batch = (data.shape_signature if resizable and data.shape_signature else data.shape)[:-2]
    if weights[-3:-2] == (1,) and not op.option("adj_x"):
        batch = batch[:-1]  # The kernel folds the innermost batch axis away.
    return sum(size != 1 for size in batch) > 1


@_LIMITS.on(CONV_2D, FULLY_CONNECTED)
def plain_bias_if_hybrid(op: Operator, site: Site) -> Iterator[Fault]:
    """XNNPACK takes a hybrid operator on, and then fails if its bias comes from DEQUANTIZE."""
    bias = op.input(operands.BIAS)
    if bias is None or bias.constant or not operands.is_hybrid(op):
        return
    if bias in site.decoded and site.decoded[bias].route == (DEQUANTIZE,):
        message = (
            f"{op.name} is hybrid (dynamic-range) and its bias has to be decoded; "
            "LiteRT's default delegate, XNNPACK, fails on that"
        )
        yield Fault("hybrid", message, Outcome.FAILS, FLOAT_WEIGHTS, "bias")


@_LIMITS.on(DEQUANTIZE, DENSIFY)
def decoded_constant_is_no_output(op: Operator, site: Site) -> Iterator[Fault]:
    """XNNPACK decodes constants into memory of its own, and never fills in the tensor."""
    result = op.outputs[0]
    if result not in site.outputs or not is_unpacked(result, site):
        return
    if all(DELEGATE.takes(reader, site) for reader in site.graph.consumers(result)):
        message = (
            f"{op.name} of a constant writes the output {named(result)}; "
            "LiteRT's default delegate, XNNPACK, fails on that or leaves the output unset"
        )
        yield Fault("decoded-output", message, Outcome.WRONG, FIX)


@_SCALE_LIMITS.on(BATCH_MATMUL)
def constant_weights_if_hybrid(op: Operator, site: Site) -> Iterator[Fault]:
    """The hybrid kernel takes its integer operand for a constant."""
    weight = operands.first(op, Role.WEIGHT)
    if weight and not weight.constant and operands.is_hybrid(op):
        message = (
            f"{op.name} is hybrid (dynamic-range), but its {label(weight.type)} operand "
            f"{named(weight)} is not a constant; {site.target.effect(Outcome.WRONG)}"
        )
        remedy = requantizing_remedy(op, Form.of(op), site.target)
        yield Fault("hybrid", message, Outcome.WRONG, remedy)


@_SCALE_LIMITS.on(REDUCE_PROD)
def same_scale_for_one_factor(op: Operator, site: Site) -> Iterator[Fault]:
    """A product of one factor keeps its input's scale and zero point, for it is only copied."""
    data, result = op.input(0), op.outputs[0]
    before, after = shape_of(data, site), shape_of(result, site)
    if not data or before is None or after is None or data.quantization == result.quantization:
        return
    if math.prod(before) == math.prod(after) > 0:
        message = (
            f"it has one factor for each result, so it copies {named(data)} without rescaling; "
            f"{site.target.effect(Outcome.WRONG)}"
        )
        yield Fault(
            "same-scale", message, Outcome.WRONG, float_remedy(op, Form.of(op), site.target)
        )


@_LIMITS.on(EXPAND_DIMS, FILL, PACK, UNPACK)
def same_unused_scale(op: Operator, site: Site) -> Iterator[Fault]:
    """Float and wide integer operands have the same leftover scale and zero point, or none."""
    data = operands.data_operands(op)
    if any(tensor.quantized and tensor.is_real for tensor in data):
        return
    if len({t.quantization.first if t.quantization else (0, 0) for t in data}) > 1:
        message = (
            f"its {label(data[0].type)} operands differ in a leftover scale or zero point; "
            f"{site.target.effect(Outcome.FAILS)}"
        )
        yield Fault("same-scale", message, Outcome.FAILS)
