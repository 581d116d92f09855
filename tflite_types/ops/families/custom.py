"""Custom operators: those whose meaning we know, and what can be told of others."""

from __future__ import annotations

from tflite_types.format._generated.tflite import Padding
from tflite_types.graph.constant import Constant
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.ops.custom_options import custom_integer, custom_options
from tflite_types.ops.definition import CustomDef, OpDef, op_def
from tflite_types.ops.shape_rules.node import Node, Unknowable, certain
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Size, exceeds, same, same_shape
from tflite_types.ops.shape_rules.windows import positions

CUSTOM = OpDef("CUSTOM", "input*", "output*", pure=False, fixed_types=True, in_place=True)
"""Any that is not defined below."""


def _setting(node: Node, name: str) -> int:
    try:
        value = custom_integer(node.op, name)
    except ValueError:
        raise Misfit(f"it lacks the option {name}") from None
    if value < 1:
        raise Misfit(f"its option {name} is {value}")
    return value


def _detections_shape(node: Node) -> list[Shape]:
    boxes, scores, anchors = node.shape(0, rank=3), node.shape(1, rank=3), node.shape(2, rank=2)
    same(same(boxes[0], scores[0], "its batches"), 1, "its batch and 1")
    same(boxes[1], scores[1], "the numbers of its boxes and scores")
    if isinstance(boxes[1], int) and boxes[1] != anchors[0]:
        raise Misfit(f"it gets {boxes[1]} boxes, but the model holds anchors for {anchors[0]}")
    classes = _setting(node, "num_classes")
    if exceeds(classes, scores[2]) or exceeds(scores[2], classes + 1):
        raise Misfit(f"its option num_classes is {classes}, but a box has {scores[2]} scores")
    count = _setting(node, "max_detections") * _setting(node, "max_classes_per_detection")
    return [(1, count, 4), (1, count), (1, count), (1,)]


DETECTION_POSTPROCESS = CustomDef(
    "TFLite_Detection_PostProcess",
    "box_encodings class_predictions anchors",
    "boxes classes scores count",
    shape=_detections_shape,
    optional_settings={"use_regular_nms": False, "detections_per_class": 100},
)
"""The last operator of an SSD. It writes only as many rows as its count says."""


def _spectrogram_shape(node: Node) -> Shape:
    length, channels = node.shape(0, rank=2)
    window = _setting(node, "window_size")
    frames = positions(length, window, _setting(node, "stride"), Padding.VALID)
    return channels, frames, (1 << (window - 1).bit_length()) // 2 + 1


def _cepstrum_shape(node: Node) -> Shape:
    return *node.shape(0, rank=3)[:2], _setting(node, "dct_coefficient_count")


AUDIO_SPECTROGRAM = CustomDef("AudioSpectrogram", "input", "output", shape=_spectrogram_shape)
MFCC = CustomDef("Mfcc", "spectrogram sample_rate:other", "output", shape=_cepstrum_shape)


# MediaPipe's


def padding_of(op: Operator) -> Padding | None:
    """Its C struct numbers the paddings from 1."""
    return {1: Padding.SAME, 2: Padding.VALID}.get(int(custom_options(op).get("padding", 0)))


def _window(node: Node, kind: str) -> tuple[int, int]:
    return _setting(node, f"{kind}_height"), _setting(node, f"{kind}_width")


def _upsampled_shape(node: Node) -> Shape:
    data, weights = node.shape(0, rank=4), node.shape(1, rank=4)
    same(data[3], weights[3], "the channels of its input and of its filter")
    if not all(map(isinstance, (*data[1:3], *weights[1:3]), [int] * 4)):
        raise Unknowable
    # The kernel takes the sizes from the file, and only checks that they lead back to the input's.
    sizes, padding = node.op.outputs[0].shape[1:3], certain(padding_of(node.op))
    if len(sizes) != 2:
        raise Unknowable
    axes = zip(data[1:3], sizes, weights[1:3], _window(node, "stride"), strict=True)
    fitting: list[Size] = [
        size
        if positions(size, window, stride, padding) == given
        else given * stride + (window - stride) * (padding == Padding.VALID)
        for given, size, window, stride in axes
    ]
    return data[0], *fitting, weights[0]


def _pooled_shapes(node: Node) -> list[Shape]:
    data, padding = node.shape(0, rank=4), certain(padding_of(node.op))
    axes = zip(data[1:3], _window(node, "filter"), _window(node, "stride"), strict=True)
    return [(data[0], *(positions(*axis, padding) for axis in axes), data[3])] * 2


def _unpooled_shape(node: Node) -> Shape:
    data = same_shape(node.shape(0, rank=4), node.shape(1, rank=4), "its values and indices")
    height, width = _window(node, "filter")
    return data[0], data[1] * height, data[2] * width, data[3]


_STRIDES = "padding stride_width stride_height"
_POOLING = f"{_STRIDES} filter_width filter_height activation"

TRANSPOSE_CONV_BIAS = CustomDef(
    "Convolution2DTransposeBias",
    "input filter bias",
    "output",
    shape=_upsampled_shape,
    struct_fields=_STRIDES,
)
MAX_POOL_ARGMAX = CustomDef(
    "MaxPoolingWithArgmax2D",
    "input",
    "output indices",
    shape=_pooled_shapes,
    struct_fields=_POOLING,
)
MAX_UNPOOL = CustomDef(
    "MaxUnpooling2D", "input indices", "output", shape=_unpooled_shape, struct_fields=_POOLING
)
MEDIAPIPE = TRANSPOSE_CONV_BIAS, MAX_POOL_ARGMAX, MAX_UNPOOL


# Others

_CHIPS = {"edgetpu-custom-op": "the Edge TPU", "ethos-u": "an Ethos-U", "DISPATCH_OP": "an NPU"}


def compiled_for(code: OpCode) -> str | None:
    """The chip whose compiler has put a whole network into such an operator, if one has."""
    return _CHIPS.get(code.custom) if code.is_custom else None


def has_file_offsets(custom_name: str, options: Constant) -> bool:
    """Whether an NPU's operator points into the file. If its options are unreadable, assume so."""
    if custom_name != "DISPATCH_OP" or not options.nbytes:
        return False
    op = Operator(OpCode(CUSTOM.name, custom=custom_name), [], [], custom_options=options)
    return bool(custom_options(op).get("bytecode_offset", True))


def is_flex(op: Operator) -> bool:
    """Whether it is a TensorFlow operator, which needs the Flex delegate."""
    return op.is_custom and op.name.startswith("Flex")


def holds_arena_addresses(op: Operator) -> bool:
    """Whether it is Vela's code for an Ethos-U, which has its operands' offsets built in."""
    return op.is_custom and op.name == "ethos-u"


def picks_detections(op: Operator) -> bool:
    return op_def(op) is DETECTION_POSTPROCESS and len(op.outputs) == 4
