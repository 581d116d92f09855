"""Output SQNR and top-1 agreement of calibrated models, beside LiteRT's own calibrator.

    python -m benchmarks.accuracy [--ablations | --counts] [MODEL...]

Both tools calibrate on the same samples and are judged on others, with float32 inputs and outputs,
on LiteRT's built-in kernels. The model `converted` stands for the cases that TensorFlow's converter
quantized too. Needs ../shared and the `test` extra. Exits 1 if a lead is under -0.3 dB, or
with --counts if more samples give a model that is over 1 dB worse.
"""

import argparse
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflite_types as tt
from benchmarks.peer_calibrator import calibrated
from tests.builder import normal
from tests.photos import crops
from tests.support import SHARED
from tests.verifying.support import case, data, kept_db
from tflite_types.rewriting.effort import Effort

CALIBRATION, UNSEEN = 100, 200
LEAST_LEAD = -0.3
COUNTS, SEEDS, MOST_LOSS = (16, 32, 50, 80, 100, 200, 400), range(2, 8), 1.0


def photographs(size, mean, std):
    return lambda count, seed: (crops(count, size, seed).astype(np.float32) - mean) / std


def spectra(shape, first, rest):
    """Synthetic features, smooth in time: no recordings come with the audio models.

    `first` and `rest` are the (mean, deviation) of the first coefficient and of the others.
    """

    def make(count, seed):
        rng = np.random.default_rng(seed)
        frames, bins = shape[:2]
        noise = 0.8 * rng.standard_normal((count, 1, bins)) + 0.6 * rng.standard_normal(
            (count, frames, bins)
        )
        mean, deviation = (
            np.where(np.arange(bins) == 0, a, b) for a, b in zip(first, rest, strict=True)
        )
        return (mean + deviation * noise).astype(np.float32)

    return make


MODELS = {
    "pretrainedResnet": ("mlperf-tiny/pretrainedResnet", photographs(32, 0, 1)),
    "mobilenet_v1_0.25": (
        "support/mobilenet_v1_0.25_224_1_metadata_1",
        photographs(224, 127.5, 127.5),
    ),
    "face_detection_front": ("mediapipe/face_detection_front", photographs(128, 127.5, 127.5)),
    "kws_ref_model_float32": (
        "mlperf-tiny/kws_ref_model_float32",
        spectra((49, 10), (-20, 10), (0, 2)),
    ),
    "ad01_fp32": ("mlperf-tiny/ad01_fp32", spectra((5, 128), (-25, 6), (-25, 6))),
}
ABLATIONS = {
    "min/max": Effort(stages=()),
    "+ clipping": Effort(stages=(("clipping",),)),
    "+ bias": Effort(stages=(("bias_correction",),)),
    "+ equalizing": Effort(stages=(("equalization",),)),
    "+ fit": Effort(stages=(("error_feedback",),)),
    "fast": "fast",
    "best": "best",
}


def outputs(model, samples):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    results = []
    for sample in samples:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
        interpreter.invoke()
        results.append(
            [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
        )
    return [np.stack(column).astype(np.float64) for column in zip(*results, strict=True)]


def ours(model, samples, activations, effort):
    passes = tt.Activations(activations, samples, keep_io=True)
    return tt.to_bytes(tt.rewrite(tt.load(model), passes, effort=effort, verify=False)[0])


def judge(expected, actual):
    """The lowest SQNR of any output, and the top-1 agreement of the last."""
    sqnr = min(
        10 * np.log10(np.sum(a**2) / np.sum((a - b) ** 2))
        for a, b in zip(expected, actual, strict=True)
    )
    a, b = (side[-1].reshape(len(side[-1]), -1).argmax(1) for side in (expected, actual))
    return sqnr, np.mean(a == b)


def beside_the_calibrator(names, efforts):
    """Prints a table, and returns each lead."""
    print(f"| Model | Mode | LiteRT calibrator | {' | '.join(efforts)} | Lead |")
    print("|---" * (len(efforts) + 4) + "|")
    leads = []
    for activations in ("int8", "int16"):
        for name in names:
            scores = scored(name, activations, efforts.values())
            leads.append(scores[-1][0] - scores[0][0])
            cells = " | ".join(f"{sqnr:.1f} dB, {top1:.1%}" for sqnr, top1 in scores)
            print(f"| {name} | {activations} | {cells} | {leads[-1]:+.1f} dB |", flush=True)
        mean = np.mean(leads[-len(names) :])
        print(f"| mean | {activations} |{' |' * (len(efforts) + 1)} {mean:+.1f} dB |")
    return leads


def float_model(name):
    """With its input's shape. The calibrator crashes on float16 and skips hybrid operators."""
    with tt.load(SHARED / f"models/{MODELS[name][0]}.tflite") as original:
        return tt.to_bytes(tt.rewrite(original, tt.Weights("float32"))[0]), original.inputs[0].shape


def scored(name, activations, efforts):
    (model, shape), make = float_model(name), MODELS[name][1]
    seen, unseen = (
        make(n, seed).reshape(n, *shape) for seed, n in enumerate((CALIBRATION, UNSEEN))
    )
    expected = outputs(model, unseen)
    candidates = [calibrated(model, seen, activations)]
    candidates += [ours(model, seen, activations, effort) for effort in efforts]
    return [judge(expected, outputs(candidate, unseen)) for candidate in candidates]


def by_count(names):
    """Prints int8's mean SQNR for each number of samples, and returns the most that more cost."""
    print(f"| Model | {' | '.join(map(str, COUNTS))} |\n{'|---' * (len(COUNTS) + 1)}|")
    losses = []
    for name in names:
        (model, shape), make = float_model(name), MODELS[name][1]
        unseen = make(UNSEEN, 1).reshape(UNSEEN, *shape)
        expected, means = outputs(model, unseen), []
        for count in COUNTS:
            sets = (make(count, seed).reshape(count, *shape) for seed in SEEDS)
            results = (ours(model, seen, "int8", "normal") for seen in sets)
            means.append(np.mean([judge(expected, outputs(x, unseen))[0] for x in results]))
        print(f"| {name} | {' | '.join(f'{db:.1f}' for db in means)} |", flush=True)
        losses.append(max(np.maximum.accumulate(means) - means))
    return max(losses)


def beside_the_converter():
    """Prints a table, and returns each lead."""
    print("\n| Case | Converter | tflite-types | Lead |\n|---|---|---|---|")
    leads = []
    for theirs in sorted((SHARED / "cases/converted").glob("*.converter-int8.tflite")):
        name = f"converted/{theirs.name.partition('.')[0]}"
        (unseen,) = np.load(data(f"{name}.test")).values()
        sized = tt.Shape(unseen.shape[1:])
        model, converted = (tt.rewrite(tt.load(p), sized)[0] for p in (case(name), theirs))
        small, _ = tt.rewrite(
            model, tt.Activations("int8", data(f"{name}.calibration")), verify=False
        )
        if name.endswith("streaming"):  # Its 24 steps give a figure that moves by a decibel.
            unseen = np.concatenate([unseen, normal(500, *unseen.shape[1:])])
        files = tt.to_bytes(converted), tt.to_bytes(small)
        scores = [kept_db(tt.to_bytes(model), file, unseen[:, None]) for file in files]
        leads.append(scores[1] - scores[0])
        cells = (f"{db:.1f} dB" for db in scores)
        print(f"| {case(name).stem} | {' | '.join(cells)} | {leads[-1]:+.1f} dB |", flush=True)
    return leads


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*MODELS, "converted"])
    parser.add_argument("--ablations", action="store_true", help="also each refinement and effort")
    parser.add_argument("--counts", action="store_true", help="by the number of samples instead")
    arguments = parser.parse_args()
    efforts = (ABLATIONS if arguments.ablations else {}) | {"normal": "normal"}
    names = [name for name in arguments.models if name != "converted"]
    if arguments.counts:
        sys.exit(int(by_count(names) > MOST_LOSS))
    leads = beside_the_calibrator(names, efforts) if names else []
    leads += beside_the_converter() if "converted" in arguments.models else []
    sys.exit(int(min(leads) < LEAST_LEAD))


if __name__ == "__main__":
    main()
