"""LiteRT on a processor, with and without its default delegate, XNNPACK."""

from __future__ import annotations

from functools import cache
from typing import ClassVar

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.conversion import DENSIFY, DEQUANTIZE
from tflite_types.ops.families.custom import MEDIAPIPE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.forms import Form
from tflite_types.ops.operand_type import F32, Spread, quantized
from tflite_types.ops.patterns.decoding import Route
from tflite_types.targets.accelerators.xnnpack import DELEGATE
from tflite_types.targets.accelerators.xnnpack.constraints import BLOCK_MULTIPLE, fills_bytes
from tflite_types.targets.accelerators.xnnpack.forms import objection
from tflite_types.targets.accelerators.xnnpack.unpacking import unpacks
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.history import Release, gains
from tflite_types.targets.base.kernels import KernelTable, losses_since
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import FormLimits, Verdict
from tflite_types.targets.limits import (
    custom_kernels,
    litert_arm,
    litert_broadcasts,
    litert_hybrid,
    litert_indices,
    litert_options,
    litert_ranks,
    litert_recurrent,
    litert_regressions,
    litert_releases,
    litert_scales,
    litert_sums,
    xnnpack,
)
from tflite_types.targets.target import Engine, Target

_T = TensorType

_PACKAGE = "the package ai-edge-litert, on a system and a Python version that it is built for"
BUILTIN = Engine("builtin", "LiteRT", "ai_edge_litert", _PACKAGE)
XNNPACK = BUILTIN._replace(name="xnnpack", title="LiteRT with XNNPACK", delegates=True)

_DECODING_INT8_TILES = Form(DEQUANTIZE, (quantized(_T.INT8, Spread.TILE),), (F32,))


class LiteRT(Target):
    name = "litert"
    title = "LiteRT"
    kernels = KernelTable(name)
    engines = (BUILTIN, XNNPACK)
    accelerator: Accelerator | None = DELEGATE
    has_releases = has_tasks = True
    limits = Limits(
        litert_ranks.LIMITS,
        litert_broadcasts.LIMITS,
        litert_options.LIMITS,
        litert_indices.LIMITS,
        litert_recurrent.LIMITS,
        litert_scales.LIMITS,
        xnnpack.LIMITS,
    )
    scale_limits = Limits(
        litert_sums.SCALE_LIMITS,
        litert_scales.SCALE_LIMITS,
        litert_hybrid.SCALE_LIMITS,
        litert_arm.SCALE_LIMITS,
        xnnpack.SCALE_LIMITS,
    )
    form_limits = FormLimits(
        litert_hybrid.FORM_LIMITS, litert_sums.FORM_LIMITS, litert_regressions.FORM_LIMITS
    )
    custom_limits = custom_kernels.LITERT
    delegated_custom = tuple(definition.name for definition in MEDIAPIPE)
    regressions = litert_regressions.LIMITS
    rejected = (
        Deviation.COMPRESSED_TENSORS,
        Deviation.EMPTY_DATA_VECTOR,
        Deviation.CONSTANT_IN_BUFFER_ZERO,
        Deviation.VARIABLE_WITH_DATA,
        Deviation.SIGNATURE_OF_INNER_TENSOR,
        Deviation.UNREGISTERED_VERSION,
        Deviation.STALE_TYPE_OPTION,
        Deviation.STALE_BIAS_TYPE_OPTION,
        Deviation.ZERO_POINT_COUNT,
        Deviation.AXIS_BEYOND_RANK,
        Deviation.ZERO_WEIGHT_SCALE,
        Deviation.BIAS_ZERO_POINT,
    )
    block_multiple = BLOCK_MULTIPLE
    sparse_inputs: ClassVar = {DENSIFY: 0, FULLY_CONNECTED: 1}

    @cache  # noqa: B019 - targets live as long as the process.
    def at(self, release: Release) -> Target:
        older = super().at(release)
        older.title = f"{self.title} {release.name}"
        older.kernels = self.kernels.less(losses_since(release, gains))
        older.form_limits = FormLimits(litert_releases.FORM_LIMITS, self.form_limits)
        return older

    def rejects(self, deviation: Deviation, op: Operator | None = None) -> bool:
        if op is None:
            return super().rejects(deviation)
        gives_int16 = all(tensor.type == _T.INT16 for tensor in op.outputs)
        only_if = {
            Deviation.STALE_BIAS_TYPE_OPTION: gives_int16,
            Deviation.ZERO_WEIGHT_SCALE: not gives_int16,  # XNNPACK does, and has no int16 kernels.
            Deviation.BIAS_ZERO_POINT: op_def(op) is not FULLY_CONNECTED,
        }
        return only_if.get(deviation, deviation in self.rejected)

    def is_fast(self, op: Operator, form: Form) -> bool:
        return objection(form) is None and fills_bytes(op, form)

    def decodes_once(self, route: Route, stored: TensorType) -> bool:
        return unpacks(route, stored)

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        if activations == _T.INT8:
            return litert_releases.may_crash_without_bias(op)
        return activations == _T.INT16 and litert_sums.may_overflow_without_bias(op)

    def overflows_on(self, op: Operator, weight: Tensor) -> bool:
        return not weight.constant or litert_arm.has_lowest_pair(op, weight)

    def stored_bias_type(self, op: Operator, weights: TensorType, bias: TensorType) -> TensorType:
        if any(litert_regressions.mixed_float16(op, weights == _T.FLOAT16, bias == _T.FLOAT16)):
            return _T.FLOAT16 if weights == _T.FLOAT16 else _T.FLOAT32
        return bias

    def special_case(self, op: Operator, form: Form, site: Site) -> Verdict | None:
        """Only XNNPACK crashes on decoding int8 blocks, so it is right where that stays away."""
        if form != _DECODING_INT8_TILES:
            return None
        readers = site.graph.consumers(op.outputs[0])
        if readers and not any(DELEGATE.takes(reader, site) for reader in readers):
            return Verdict(form=form)
        return None

    def trusts_shapes(self, op: Operator, site: Site) -> bool:
        """XNNPACK decodes constants before any shape is worked out."""
        return op_def(op) in (DEQUANTIZE, DENSIFY) and op.operands()[0].constant
