"""Writes recipes/, the small stand-ins that docs/recipes.md works on.

python -m testdata.make_recipes
"""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.builder import Builder, normal, options

HERE = Path(__file__).parent
FOLDER = HERE / "recipes"
CLASSES = "disc", "frame", "cross", "triangle"
PHOTOS = 32
VOCABULARY, WIDTH, TOKENS = 256, 64, 16


def write_photos():
    """The classifier's first samples, at another size than its input's."""
    for number, sample in enumerate(np.load(HERE / "samples.npy")[:PHOTOS]):
        path = FOLDER / "photos" / CLASSES[number % len(CLASSES)] / f"{number:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(np.round(sample * 255.0).astype(np.uint8))
        image.resize((32, 32), Image.Resampling.NEAREST).save(path, quality=90)


def detector():
    """For each of 16 cells, a box in pixels, joined with four scores."""
    b = Builder()

    def convolution(x, weights, name, stride=1, activation=0):
        table = options(
            "Conv2D", strideH=stride, strideW=stride, fusedActivationFunction=activation
        )
        inputs = [x, b.constant(weights), b.constant(normal(len(weights)) / 10)]
        return b.op("CONV_2D", inputs, (1, 4, 4, len(weights)), name=name, table=table)

    image = b.input((1, 16, 16, 3), name="image")
    features = convolution(image, normal(16, 4, 4, 3) / 4, "features", stride=4, activation=1)
    boxes = convolution(features, normal(4, 1, 1, 16, seed=1) * 40, "boxes")
    logits = convolution(features, normal(4, 1, 1, 16, seed=2) / 2, "logits")
    scores = b.op("LOGISTIC", [logits], (1, 4, 4, 4), name="scores")
    table = options("Concatenation", axis=3)
    return b.finish(
        b.op("CONCATENATION", [boxes, scores], (1, 4, 4, 8), name="detections", table=table)
    )


TABLE = normal(VOCABULARY, WIDTH)
LAYERS = [normal(WIDTH, WIDTH, seed=seed) / 16 for seed in (1, 2)]


def language_model():
    """Each token foretells the next, through two layers. The table is also the output head."""
    b = Builder()

    def dense(x, weights, name, width=WIDTH):
        table = options("FullyConnected", keepNumDims=True)
        shape = (1, TOKENS, width)
        return b.op("FULLY_CONNECTED", [x, weights, -1], shape, name=name, table=table, version=5)

    table, ids = (
        b.constant(TABLE, name="embedding"),
        b.input((1, TOKENS), "int32", name="input_ids"),
    )
    x = b.op("GATHER", [table, ids], (1, TOKENS, WIDTH), name="rows", table=options("Gather"))
    for number, weights in enumerate(LAYERS):
        x = dense(x, b.constant(weights, name=f"layer{number}/weights"), f"layer{number}")
    return b.finish(dense(x, table, "logits", VOCABULARY))


def text(count, seed):
    """Tokens that the model itself draws."""
    rng, logits = np.random.default_rng(seed), TABLE @ LAYERS[0].T @ LAYERS[1].T @ TABLE.T
    columns = [rng.integers(VOCABULARY, size=count)]
    while len(columns) < TOKENS:
        columns.append(np.argmax(logits[columns[-1]] + rng.gumbel(size=(count, VOCABULARY)), 1))
    return np.stack(columns, 1).astype(np.int32)


if __name__ == "__main__":
    write_photos()
    (FOLDER / "detector.tflite").write_bytes(detector())
    (FOLDER / "lm.tflite").write_bytes(language_model())
    np.save(FOLDER / "text.npy", text(64, seed=0))
    np.save(FOLDER / "other_text.npy", text(32, seed=1))
