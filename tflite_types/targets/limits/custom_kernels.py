"""What the custom kernels that come with a runtime need."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops.custom_options import custom_options
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import (
    DETECTION_POSTPROCESS,
    MAX_POOL_ARGMAX,
    MAX_UNPOOL,
    MEDIAPIPE,
)
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.xnnpack.mediapipe import left_by_xnnpack
from tflite_types.targets.base.site import Limits, Site
from tflite_types.targets.base.verdicts import Fault, Outcome

_T = TensorType
_SCALES = "y_scale", "x_scale", "h_scale", "w_scale"

_EVERYWHERE = Limits()


@_EVERYWHERE.on(DETECTION_POSTPROCESS)
def detection_options(op: Operator, site: Site) -> Iterator[Fault]:
    """The overlap threshold is over 0 and at most 1. Scales and counts are positive."""
    given = {**DETECTION_POSTPROCESS.optional_settings, **custom_options(op)}
    for name in ("nms_iou_threshold", "detections_per_class", *_SCALES):
        value = given.get(name, 0)
        if isinstance(value, str) or not value > 0 or (name.startswith("nms") and value > 1):
            yield Fault("option", f"its option {name} is {value}", variant=name)


LITERT, MICRO = Limits(_EVERYWHERE), Limits(_EVERYWHERE)


def _wrong_types(op: Operator, site: Site) -> Fault:
    effect = site.target.effect(Outcome.FAILS)
    return Fault("no-kernel", f"{op.name} has the types {Form.of(op).key.words}; {effect}")


@LITERT.on(DETECTION_POSTPROCESS)
def float_or_uint8_boxes(op: Operator, site: Site) -> Iterator[Fault]:
    """The inputs are float32 or uint8, and the anchors have the type of the boxes."""
    boxes, scores, anchors = (tensor.type for tensor in op.operands()[:3])
    if boxes != anchors or not {boxes, scores} <= {_T.FLOAT32, _T.UINT8}:
        yield _wrong_types(op, site)


@MICRO.on(DETECTION_POSTPROCESS)
def float_boxes(op: Operator, site: Site) -> Iterator[Fault]:
    """All operands are float32."""
    if any(tensor.type != _T.FLOAT32 for tensor in op.operands()):
        yield _wrong_types(op, site)


@MICRO.on(DETECTION_POSTPROCESS)
def one_class_per_box(op: Operator, site: Site) -> Iterator[Fault]:
    """max_classes_per_detection is 1, unless use_regular_nms is set."""
    given = custom_options(op)
    if given.get("max_classes_per_detection", 1) != 1 and not given.get("use_regular_nms"):
        message = (
            "with max_classes_per_detection above 1, TFLite Micro writes its results to the wrong "
            "places. Set that option to 1, or use_regular_nms to true"
        )
        yield Fault("option", message, Outcome.WRONG, variant="classes")


@LITERT.on(*MEDIAPIPE)
def only_in_xnnpack(op: Operator, site: Site) -> Iterator[Fault]:
    """XNNPACK takes it, since the built-in kernels lack it."""
    if reason := left_by_xnnpack(op, site):
        yield Fault("custom-operator", f"only XNNPACK has {op.name}, and {reason}", variant=reason)
    else:
        message = (
            f"{op.name} runs through XNNPACK, which LiteRT applies by default; "
            "the built-in kernels lack it"
        )
        yield Fault("xnnpack-only", message, Outcome.FRAGILE)


@LITERT.on(MAX_POOL_ARGMAX, MAX_UNPOOL)
def indices_stay_between_pools(op: Operator, site: Site) -> Iterator[Fault]:
    """The indices go only from pooling to unpooling, and no activation is fused."""
    indices = op.outputs[-1] if op_def(op) is MAX_POOL_ARGMAX else op.operands()[1]
    users = [site.graph.producer(indices), *site.graph.consumers(indices)]
    paired = all(user and op_def(user) in (MAX_POOL_ARGMAX, MAX_UNPOOL) for user in users)
    if indices in site.outputs or not paired:
        message = f"XNNPACK keeps the indices in {named(indices)} in a form of its own"
        yield Fault("custom-operator", message, Outcome.WRONG, variant="indices")
    if custom_options(op).get("activation"):
        yield Fault("option", "XNNPACK ignores its fused activation", Outcome.WRONG)
