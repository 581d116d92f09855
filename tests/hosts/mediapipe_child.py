"""Runs one MediaPipe task: `mediapipe_child.py TASK MODEL INPUTS.npy RESULTS.npy [LOCALE]`.

The inputs are RGB pictures as uint8, or clips at 16 kHz. Each result is one array.
"""

import json
import sys
from pathlib import Path

import mediapipe as mp
import numpy as np
from mediapipe.tasks.python import BaseOptions, audio, vision
from mediapipe.tasks.python.components.containers import AudioData

NAMES = []
"""The label of each best result, which goes into RESULTS.json."""


def name_of(category):
    return category.display_name or category.category_name


def picture(pixels):
    return mp.Image(mp.ImageFormat.SRGB, np.ascontiguousarray(pixels))


def scores(result):
    NAMES.append(name_of(result.classifications[0].categories[0]))
    by_class = sorted(result.classifications[0].categories, key=lambda category: category.index)
    return [category.score for category in by_class]


def best_detection(result):
    best = result.detections[0]
    NAMES.append(name_of(best.categories[0]))
    box = best.bounding_box
    return [best.categories[0].score, box.origin_x, box.origin_y, box.width, box.height]


def masks(result):
    return np.stack([mask.numpy_view().copy() for mask in result.confidence_masks])


TASKS = {
    "ImageClassifier": lambda task, x: scores(task.classify(picture(x))),
    "ImageEmbedder": lambda task, x: task.embed(picture(x)).embeddings[0].embedding,
    "ImageSegmenter": lambda task, x: masks(task.segment(picture(x))),
    "ObjectDetector": lambda task, x: best_detection(task.detect(picture(x))),
    "AudioClassifier": lambda task, x: scores(
        task.classify(AudioData.create_from_array(x, 16000))[0]
    ),
}


def main(name, model, inputs, results, *locale):
    module = audio if name.startswith("Audio") else vision
    options = getattr(module, f"{name}Options")(BaseOptions(model_asset_path=model))
    if locale:
        options.display_names_locale = locale[0]
    with getattr(module, name).create_from_options(options) as task:
        np.save(results, np.array([TASKS[name](task, x) for x in np.load(inputs)], np.float64))
        NAMES.extend(task.labels if name == "ImageSegmenter" else ())
    Path(results).with_suffix(".json").write_text(json.dumps(NAMES))


if __name__ == "__main__":
    main(*sys.argv[1:])
