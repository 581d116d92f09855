"""The goals for speed, each beside its peer, in about twenty minutes. Linux only.

    python -m benchmarks.goals FOLDER [--peer-python PYTHON] [--only PART]

FOLDER holds what ../shared/cases/export_text_models.py writes, and needs 3 GiB more. PYTHON is the
interpreter of an environment with litert-quantizer, which pins its own LiteRT; without it that peer
is left out. The earlier release comes from git. Exits 1 if a goal is missed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.narrow import in_child
from benchmarks.speed import FLOAT16, INT4, INT8, OURS, Bench, text

HERE = Path(__file__).resolve().parent
RELEASE = "48a789c"
IMAGE_MODELS = ("pretrainedResnet", "mobilenet_v1_0.25", "face_detection_front")
BUDGETS = {"--activations int8": 26, "--weights int4": 20}
"""In dB, each well above what MiniLM has without a budget."""
BUDGET_SAMPLES = 16
EFFORTS = {"fast": 2, "normal": 10, "best": None}
"""The most time that each may take, as a multiple of LiteRT's calibrator's."""
RECIPES = {FLOAT16: "float_casting", INT8: "dynamic_wi8_afp32", INT4: "dynamic_wi4b32_afp32"}
JUDGING_SECONDS = 2
"""The most that judging may add for a model of 2 MB."""
NO_SLOWER = 1.05
"""A median varies by this much."""


def write_image_model(name, model, samples):
    from benchmarks.accuracy import CALIBRATION, MODELS, float_model

    model.write_bytes(float_model(name)[0])
    np.save(samples, MODELS[name][1](CALIBRATION, 0))


class Goals(Bench):
    def compared(self, work, ours, peer, theirs, most=None):
        """A row. `most` is the goal for our time as a multiple of the peer's."""
        ratio = ours[0] / theirs[0]
        goal = "" if most is None else multiple(most)
        met = most is None or ratio <= most
        self.row(met, work, text(ours), peer, text(theirs), multiple(ratio), goal)

    def calibration(self):
        for name in IMAGE_MODELS:
            model, samples = self.folder / f"{name}.tflite", self.folder / f"{name}.npy"
            in_child(write_image_model, name, model, samples)
            command = [*OURS, "rewrite", model, "-o", self.out, "--activations", "int8"]
            for effort, most in EFFORTS.items():
                ours, theirs = self.measure(
                    [*command, "--calibration", samples, "--effort", effort],
                    [sys.executable, HERE / "peer_calibrator.py", model, self.out, samples],
                )
                work = f"Calibrate {name}, `--effort {effort}`"
                self.compared(work, ours, "LiteRT's calibrator", theirs, most)

    def budget(self):
        samples, report = self.folder / "minilm.few.npz", self.folder / "report.json"
        columns = np.load(self.folder / "minilm.calibration.npz")
        np.savez(samples, **{name: column[:BUDGET_SAMPLES] for name, column in columns.items()})
        for options, least_db in BUDGETS.items():
            command = [*OURS, "rewrite", self.folder / "minilm.tflite", "-o", self.out, "--json"]
            command += [*options.split(), "--calibration", samples]
            results, figures = [], []
            for more in ([], ["--min-sqnr", str(least_db)]):
                results += self.measure(command + more, printed=report)
                said = json.loads(report.read_text())
                figures.append(f"{said['sqnr_db']:.1f} dB, {said['bytes_after'] / 1e6:.1f} MB")
            self.missed |= said["sqnr_db"] < least_db
            work = f"MiniLM, `{options} --min-sqnr {least_db}` ({figures[1]})"
            self.compared(work, results[1], f"No budget ({figures[0]})", results[0], 8)

    def judging(self):
        model = self.folder / "mobilenet_v1_0.25.tflite"
        in_child(write_image_model, model.stem, model, model.with_suffix(".npy"))
        for type_ in ("float16", "int8"):
            command = [*OURS, "rewrite", model, "-o", self.out, "--weights", type_]
            ours, unjudged = self.measure(command, [*command, "--no-verify"])
            self.missed |= ours[0] - unjudged[0] > JUDGING_SECONDS
            self.compared(f"{model.stem} to {type_}", ours, "`--no-verify`", unjudged)

    def operators(self):
        ours = self.ours(f"{FLOAT16} --min-elements 0", "deep")
        self.beside_the_quantizer("deep to float16", ours, "float_casting", "deep", 1 / 10)

    def weights(self):
        release = self.folder / "release"
        release.mkdir(exist_ok=True)
        files = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
        subprocess.run(["tar", "x"], input=files, cwd=release, check=True)
        for command, recipe in RECIPES.items():
            work, arguments = f"wide, `{command.partition(' ')[2]}`", self.ours(command, "wide")
            older = [argument for argument in arguments if argument != "--no-verify"]
            ours, released = self.measure(arguments, ["env", "-C", release, *older])
            self.compared(work, ours, f"Release {RELEASE}", released, NO_SLOWER)
            ours, copying = self.measure(arguments, self.peer("cp", "wide"))
            self.compared(work, ours, "`cp`", copying)
            self.beside_the_quantizer(work, arguments, recipe, "wide")

    def beside_the_quantizer(self, work, command, recipe, model, most=None):
        if self.peer_python:
            script = HERE / "peer_quantizer.py"
            peer = [self.peer_python, script, recipe, self.model(model), self.out]
            ours, theirs = self.measure(command, peer)
            self.compared(work, ours, f"`{recipe}`", theirs, most)
        else:
            self.row(True, work, text(*self.measure(command)), f"`{recipe}`", "not run", "", "")


def multiple(ratio):
    return f"{ratio:.2f}" if ratio > 0.5 else f"1/{1 / ratio:.1f}"


def main():
    parts = Goals.calibration, Goals.budget, Goals.judging, Goals.operators, Goals.weights
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    arguments = parser.parse_args()
    goals = Goals(arguments.folder, arguments.peer_python)
    print("| Work | tflite-types | Peer | Its time and memory | Our time over its | At most |")
    print("|---" * 6 + "|")
    for part in parts:
        if arguments.only in (None, part.__name__):
            part(goals)
    sys.exit(goals.missed)


if __name__ == "__main__":
    main()
