"""Small models with TFLITE_METADATA, one for each kind of MediaPipe task."""

import io
import zipfile

import numpy as np

from tests.builder import Builder, normal, options
from tflite_types.format import writer
from tflite_types.format._generated import metadata as md

SIDE, CLASSES = 16, 4
IMAGENET = {"mean": (123.7, 116.3, 103.5), "std": (58.4, 57.1, 57.4)}


def image(mean=(127.5,), std=(127.5,)):
    content = md.Content(content_properties=md.ImageProperties(color_space=md.ColorSpaceType.RGB))
    unit = md.ProcessUnit(options=md.NormalizationOptions(mean=mean, std=std))
    return md.TensorMetadata("image", content=content, process_units=[unit])


def labelled():
    labels = md.AssociatedFile("labels.txt", type=md.AssociatedFileType.TENSOR_AXIS_LABELS)
    return md.TensorMetadata("scores", associated_files=[labels])


def finished(b, outputs, given, gives):
    graph = md.SubGraphMetadata(input_tensor_metadata=[given], output_tensor_metadata=gives)
    root = md.ModelMetadata(subgraph_metadata=[graph])
    b.metadata("TFLITE_METADATA", bytes(writer.encode(root, md.IDENTIFIER).head))
    file = io.BytesIO()
    file.write(b.finish(*outputs))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "".join(f"class {i}\n" for i in range(CLASSES)))
    return file.getvalue()


def feature_map(b):
    x = b.input((1, SIDE, SIDE, 3), name="image")
    weights, bias = normal(CLASSES, 3, 3, 3) / 5, np.zeros(CLASSES, np.float32)
    table = options("Conv2D", strideW=1, strideH=1, dilationWFactor=1, dilationHFactor=1)
    inputs = [x, b.constant(weights), b.constant(bias)]
    return b.op("CONV_2D", inputs, (1, SIDE, SIDE, CLASSES), table=table, name="map")


def features(b):
    return b.dense(feature_map(b), normal(CLASSES, SIDE * SIDE * CLASSES, seed=1) / 16)


def softmax(b, logits):
    return b.op("SOFTMAX", [logits], (1, CLASSES), table=options("Softmax", beta=1.0))


def classifier(**normalization):
    b = Builder()
    return finished(b, [softmax(b, features(b))], image(**normalization), [labelled()])


def two_heads():
    b = Builder()
    logits = features(b)
    return finished(b, [softmax(b, logits), logits], image(), [labelled(), labelled()])


def embedder():
    b = Builder()
    return finished(b, [features(b)], image(), [md.TensorMetadata("embedding")])


def segmenter():
    b = Builder()
    masks = b.op("LOGISTIC", [feature_map(b)], (1, SIDE, SIDE, CLASSES))
    return finished(b, [masks], image(), [labelled()])


def audio_classifier():
    b = Builder()
    logits = b.dense(b.input((1, 1600), name="clip"), normal(CLASSES, 1600) / 10)
    content = md.Content(content_properties=md.AudioProperties(sample_rate=16000, channels=1))
    clip = md.TensorMetadata("clip", content=content)
    return finished(b, [softmax(b, logits)], clip, [labelled()])


def logits_far_below_zero():
    b = Builder()
    offsets = b.constant(np.array([0, 0, -200, -400], np.float32))
    logits = b.op("ADD", [features(b), offsets], (1, CLASSES))
    return finished(b, [logits], image(), [labelled()])
