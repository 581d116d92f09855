"""`optimize` beside a grid of hand-picked rewrites, and litert-quantizer's recipes. Linux only.

    python -m benchmarks.optimize FOLDER [--photos FOLDER] [--peer-python PYTHON] [--only TEXT]

All get the same 100 samples, and are judged on 900 others, on LiteRT with XNNPACK. The photos are
one of each ImageNet class; without them, crops of scikit-image's stand in. A result counts as worse
if it is so by more than twice the standard error of the difference. Exits 1 if a goal is missed.
"""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from scipy.special import expit

import tflite_types as tt
from benchmarks import accuracy, slowdown
from benchmarks.narrow import in_child, stored, with_signature
from benchmarks.speed import timed

GIVEN, UNSEEN = 100, 900
CLASSIFIERS = "pretrainedResnet", "mobilenet_v1_0.25", "kws_ref_model_float32"
PHOTOS = {
    "pretrainedResnet": (32, 0, 1),
    "mobilenet_v1_0.25": (224, 127.5, 127.5),
    "face_detection_front": (128, 127.5, 127.5),
}
"""The side of the input, and the mean and deviation of its pixels."""

SHARES = 0.7, 0.85, 1.15
"""The ceilings, as shares of the size with int8 activations."""
DROPS = 1, 10

PEERS = [
    f"{kind}_wi{bits}_afp32" for kind in ("dynamic", "weight_only") for bits in ("8", "4c", "4b32")
]
PEERS += ["static_wi8_ai8", "static_wi4_ai8"]


def grid():
    """By name, the options that a user might try."""
    found = {"float": {}, "float16": {"weights": "float16"}}
    forms = {
        "": {},
        "weight-only ": {"weight_only": True},
        "int8 activations, ": {"activations": "int8", "keep_io": True},
    }
    for form, options in forms.items():
        found[f"{form}int8"] = options | {"weights": "int8"}
        for least in (1024, 4000, 16000, 60000):
            found[f"{form}int4 from {least}"] = options | {"weights": "int4", "min_elements": least}
            if "activations" not in options:
                found[f"{form}int4 blocks from {least}"] = found[f"{form}int4 from {least}"] | {
                    "block_size": 32
                }
    found["int8 activations, per-tensor"] = found["int8 activations, int8"] | {"per_tensor": True}
    return found


def samples(name, shape, photos):
    if photos and name in PHOTOS:
        side, mean, deviation = PHOTOS[name]
        files = np.random.default_rng(0).permutation(sorted(photos.glob("*.JPEG")))
        pixels = [Image.open(f).convert("RGB").resize((side, side), Image.BILINEAR) for f in files]
        every = (np.stack(pixels).astype(np.float32) - mean) / deviation
    else:
        every = accuracy.MODELS[name][1](GIVEN + UNSEEN, 0)
    every = every.reshape(-1, *shape[1:])
    return every[:GIVEN], every[GIVEN:]


def outputs(model, data):
    interpreter = Interpreter(model_content=model, num_threads=2)
    interpreter.allocate_tensors()
    [taken], rows = interpreter.get_input_details(), []
    details = interpreter.get_output_details()
    for sample in np.load(data, mmap_mode="r"):
        interpreter.set_tensor(taken["index"], stored(sample[None], taken))
        interpreter.invoke()
        rows.append([interpreter.get_tensor(each["index"]).ravel() for each in details])
    columns = (np.stack(column).astype(np.float32) for column in zip(*rows, strict=True))
    pairs = zip(columns, (each["quantization"] for each in details), strict=True)
    return [(column - zero_point) * (scale or 1) for column, (scale, zero_point) in pairs]


class Result(NamedTuple):
    name: str
    model: bytes
    losses: np.ndarray
    """In points, for each unseen sample: of agreement, or of the worst output's signal power."""

    @property
    def loss(self):
        return float(self.losses.mean())

    def __str__(self):
        return f"{self.loss:.2g}, {len(self.model) / 1024:.0f} KiB ({self.name})"


class Contest:
    def __init__(self, name, folder, photos):
        self.name, self.folder = name, folder
        self.original, shape = accuracy.float_model(name)
        self.given, unseen = samples(name, shape, photos)
        np.save(folder / "unseen.npy", unseen)
        self.expected = in_child(outputs, self.original, folder / "unseen.npy")

    def judged(self, name, model):
        actual = in_child(outputs, model, self.folder / "unseen.npy")
        if self.name in CLASSIFIERS:
            return Result(name, model, 100.0 * (self.expected[0].argmax(1) != actual[0].argmax(1)))
        pairs = list(zip(self.expected, actual, strict=True))
        if self.name == "face_detection_front":  # Its logits reach -9,000, which means only "no".
            pairs[1] = tuple(map(expit, pairs[1]))
        each = [100 * ((a - b) ** 2).sum(1) / (a**2).sum(1).mean() for a, b in pairs]
        return Result(name, model, max(each, key=np.mean))

    def hand_picked(self):
        """Each is written as asked, ruined or not."""
        for name, options in grid().items():
            data = self.given if options.get("weights", "").startswith("int") else None
            passes = tt.Options(**options, calibration=data, simplify=True, strip=True).passes()
            result, _ = tt.rewrite(tt.load(self.original), *passes, verify=False)
            yield self.judged(name, tt.to_bytes(result))

    def by_peer(self, python):
        model, data, out = (self.folder / x for x in ("in.tflite", "given.npz", "out.tflite"))
        model.write_bytes(with_signature(self.original))
        np.savez(data, x=self.given)
        for recipe in PEERS if python else ():
            out.unlink(missing_ok=True)
            command = [python, Path(__file__).with_name("peer_quantizer.py"), recipe, model, out]
            if timed(command + [data] * ("static" in recipe)):
                with suppress(RuntimeError, ValueError):
                    yield self.judged(f"peer's {recipe}", out.read_bytes())

    def optimized(self, **goal):
        """None if it refuses."""
        with suppress(tt.BudgetError):
            model, report = tt.optimize(tt.load(self.original), self.given, **goal)
            [chosen] = (each for each in report.candidates if each.chosen)
            return self.judged(
                f"{chosen.description}; estimated {chosen.drop:.2g}", tt.to_bytes(model)
            )


def is_worse(ours, theirs):
    differences = ours.losses - theirs.losses
    return differences.mean() > 2 * differences.std() / np.sqrt(len(differences))


def row(*cells, met):
    print("|", " | ".join(map(str, cells)) + " (MISSED)" * (not met), "|", flush=True)
    return met


def by_size(contest, rivals):
    int8 = len(rivals["int8 activations, int8"].model)
    for ceiling in (int(share * int8) for share in SHARES):
        fitting = [each for each in rivals.values() if len(each.model) <= ceiling]
        best = min(fitting, key=lambda each: each.loss, default=None)
        ours = contest.optimized(max_size=ceiling)
        met = not best or (bool(ours) and not is_worse(ours, best))
        yield row(contest.name, f"{ceiling / 1024:.0f} KiB", ours or "refused", best, met=met)
    if contest.name == "mobilenet_v1_0.25":
        ends = [rivals[f"int8 activations, int4 from {least}"] for least in (16000, 60000)]
        line = np.interp(340 << 10, [len(x.model) for x in ends], [x.loss for x in ends])
        ours, between = contest.optimized(max_size="340K"), f"between {ends[0]} and {ends[1]}"
        met = bool(ours) and ours.loss < line
        yield row(contest.name, "340 KiB", ours, f"{line:.2g}, {between}", met=met)


def by_speed(contest, rivals):
    """A rival is of that quality if it meets the budget, or loses no more than our result."""

    def factor(result):
        return np.median([slowdown.timed(contest.original, result.model)[1] for _ in range(3)])

    own = [each for each in rivals.values() if not each.name.startswith("peer")]
    factors = {each.name: factor(each) for each in own if each.loss <= 2 * max(DROPS)}
    for drop in DROPS:
        ours = contest.optimized(prefer="speed", max_drop=drop)
        good = [x for x in own if x.name in factors and x.loss <= max(drop, ours.loss)]
        best = min(good, key=lambda each: factors[each.name])
        a, b = factor(ours), factor(best)
        cells = f"{a:.2f} of the time; {ours}", f"{b:.2f}; {best}"
        yield row(contest.name, f"fastest, {drop} point", *cells, met=a <= min(1.03, 1.1 * b))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--only", default="", help="text in a model's name")
    arguments, met = parser.parse_args(), []
    print("| Model | Goal | `optimize`: points lost, size | The best rival |\n" + "|---" * 4 + "|")
    for name in (name for name in accuracy.MODELS if arguments.only in name):
        contest = Contest(name, arguments.folder, arguments.photos)
        results = [*contest.hand_picked(), *contest.by_peer(arguments.peer_python)]
        print(*results, sep="\n", file=sys.stderr)
        rivals = {each.name: each for each in results}
        met += [*by_size(contest, rivals), *by_speed(contest, rivals)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
