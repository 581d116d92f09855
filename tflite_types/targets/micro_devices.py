"""TFLite Micro as it is built for devices, where optimized kernels replace some of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from tflite_types.advice import FIX
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.convolution import CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from tflite_types.ops.families.recurrent import UNIDIRECTIONAL_SEQUENCE_LSTM
from tflite_types.ops.families.spatial import SPACE_TO_BATCH_ND
from tflite_types.ops.forms import Form
from tflite_types.targets.base import builds
from tflite_types.targets.base.kernels import losses_on
from tflite_types.targets.base.reading import integers_of
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome, Verdict
from tflite_types.targets.limits import cmsis_nn, esp_nn
from tflite_types.targets.target import Target
from tflite_types.targets.tflm import REFERENCE_KERNELS, Micro

LIMITS = Limits()
"""Those of the reference kernels that show only on a device."""


@LIMITS.on(SPACE_TO_BATCH_ND)
def no_padding_with_what_was_there(op: Operator, site: Site) -> Iterator[Fault]:
    """It adds no padding. The kernel fills that with a value that it has never set."""
    if any(integers_of(op.input(2), site)):
        message = (
            f"{op.name} pads with whatever the arena held before, which on a device is 0 only if "
            "the firmware has cleared it"
        )
        yield Fault("option", message, Outcome.WRONG, variant="padding")


@LIMITS.on(DEPTHWISE_CONV_2D)
def bias_is_listed(op: Operator, site: Site) -> Iterator[Fault]:
    """It has a bias."""
    if len(op.inputs) == 2:
        message = f"{op.name} has no bias; built for a device, TFLite Micro asserts that it has"
        yield Fault("missing-bias", message, remedy=FIX)


class CortexM4(Micro):
    """CMSIS-NN, with the DSP instructions."""

    name, title = "cortex-m4", "TFLite Micro on Cortex-M4"
    aliases: ClassVar[Sequence[str]] = ("cortex-m7", "cortex-m33")
    kernels = Micro.kernels.less(losses_on(name))
    builds = (builds.CORTEX_M4,)
    limits, form_limits = Limits(Micro.limits, LIMITS, cmsis_nn.LIMITS), cmsis_nn.FORM_LIMITS

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        if activations == TensorType.INT16:
            return op_def(op) is TRANSPOSE_CONV
        return op_def(op) is CONV_2D and cmsis_nn.has_groups(op)

    def is_optimized(self, op: Operator, form: Form) -> bool:
        return cmsis_nn.is_optimized(form)

    def takes_decoded_weights(self, op: Operator) -> bool:
        return op_def(op) is not UNIDIRECTIONAL_SEQUENCE_LSTM


class CortexM55(CortexM4):
    """CMSIS-NN, with the vector instructions, MVE."""

    name, title = "cortex-m55", "TFLite Micro on Cortex-M55"
    aliases: ClassVar[Sequence[str]] = ("cortex-m85",)
    kernels = Micro.kernels.less(losses_on(name))
    builds = (builds.CORTEX_M55,)
    limits = Limits(CortexM4.limits, cmsis_nn.VECTOR_LIMITS)


class Esp32(Micro):
    """ESP-NN."""

    name, title = "esp32", "TFLite Micro on ESP32"
    kernels = Micro.kernels.less(losses_on(name))
    builds = (builds.ESP32,)
    limits = Limits(Micro.limits, LIMITS, esp_nn.LIMITS)

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        return activations == TensorType.INT8 and op_def(op) is CONV_2D

    def is_optimized(self, op: Operator, form: Form) -> bool:
        return esp_nn.is_optimized(op, form)


class EveryBuild(Micro):
    """It takes only what all its `parts` get right."""

    name, title, part_of = "tflm", "TFLite Micro", None
    parts = REFERENCE_KERNELS, CortexM4(), CortexM55(), Esp32()
    kernels = Micro.kernels.less(*(losses_on(device.name) for device in parts[1:]))
    builds = builds.ALL
    limits, form_limits = Limits(CortexM55.limits, esp_nn.LIMITS), cmsis_nn.FORM_LIMITS

    def wants_bias(self, op: Operator, activations: TensorType) -> bool:
        return any(part.wants_bias(op, activations) for part in self.parts)

    def is_optimized(self, op: Operator, form: Form) -> bool:
        return any(part.is_optimized(op, form) for part in self.parts[1:])

    def takes_decoded_weights(self, op: Operator) -> bool:
        return all(part.takes_decoded_weights(op) for part in self.parts)

    def judge(self, op: Operator, site: Site) -> Verdict:
        verdict = super().judge(op, site)
        part = self._to_blame(verdict.faults, lambda part: part.judge(op, site.of(part)).faults)
        return part.judge(op, site.of(part)) if part else verdict

    def scale_faults(self, op: Operator, form: Form, site: Site) -> list[Fault]:
        faults = super().scale_faults(op, form, site)
        part = self._to_blame(faults, lambda part: part.scale_faults(op, form, site.of(part)))
        return part.scale_faults(op, form, site.of(part)) if part else faults

    def _to_blame(
        self, faults: Sequence[Fault], faults_on: Callable[[Target], Sequence[Fault]]
    ) -> Target | None:
        """The first device with an error that the reference kernels lack. Messages name it."""
        if not Verdict(faults).outcome.broken:
            return None
        parts = [part.at(self.release) if self.release else part for part in self.parts]
        first = next((part for part in parts if Verdict(faults_on(part)).outcome.broken), None)
        return None if first is parts[0] else first


MICRO = EveryBuild()
