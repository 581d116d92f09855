"""Time and peak memory of whole processes, ours beside the peers'. Linux only.

    python -m benchmarks.speed FOLDER [--only TEXT]

FOLDER keeps the models between runs and needs 13 GiB. Each figure is the median of up to 30 runs
on a warm page cache. Exits 1 if a limit is missed.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

RUNS, ENOUGH_SECONDS = 30, 15
OURS = [sys.executable, "-m", "tflite_types"]
READ_MODEL = (
    "import sys; from ai_edge_litert.tools import flatbuffer_utils as u; u.read_model(sys.argv[1])"
)
ANALYZER = (
    "import sys; from ai_edge_litert import _pywrap_analyzer_wrapper as a; "
    "print(a.ModelAnalyzer(sys.argv[1], True, False))"
)
INVOKE = (
    "import sys, numpy as np; from ai_edge_litert.interpreter import Interpreter; "
    "run = lambda path: Interpreter(path).get_signature_runner()(x=np.ones((1, 4096), 'f4'))['y']; "
    "a, b = map(run, sys.argv[1:]); print(10 * np.log10(np.sum(a**2) / np.sum((a - b) ** 2)))"
)
FLOAT16 = "rewrite --weights float16"
INT8 = "rewrite --weights int8"
INT4 = "rewrite --weights int4 --block-size 32 --no-verify"

# Work, model, our command, peer, the least speed-up, the most memory in MB.
RACES = [
    ("inspect deep", "deep", "inspect", "read_model", 5, 200),
    ("inspect deep", "deep", "inspect", "C++ analyzer", 0, 200),
    ("inspect a small model", "small", "inspect", "read_model", 0.8, 100),
    ("repack wide", "wide", "rewrite", "cp", 0.5, 150),
]
# Command, smaller model, larger model, the most growth in time and in memory.
GROWTH = [
    *((command, "wide", "huge", 5 * 1.3, 1.3) for command in (FLOAT16, INT8, INT4)),
    *((command, "wide", "tensor", 2 * 1.3, 1.3) for command in (FLOAT16, INT8, INT4)),
    *(
        (command, "deep", "deeper", 13, 11)
        for command in ("inspect", "check", "requirements --mode int8")
    ),
    # The errors of 250,000 layers add up to too much to go without a run.
    (f"{FLOAT16} --min-elements 0 --no-verify", "deep", "deeper", 13, 11),
]


def timed(command, printed=os.devnull):
    """Seconds and peak MB, or None if it fails. `printed` is a file for its standard output."""
    start = time.perf_counter()
    with open(printed, "wb") as file:
        child = subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    return None if status else (time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


class Bench:
    def __init__(self, folder, peer_python=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.peer_python = folder.resolve(), peer_python
        self.out = self.folder / "out.tflite"
        self.missed = False

    def model(self, name):
        # In a child, since a forked child's peak memory starts from its parent's.
        code = (
            "import sys, pathlib, benchmarks.models as m; "
            "m.model_file(pathlib.Path(sys.argv[1]), sys.argv[2])"
        )
        subprocess.run([sys.executable, "-c", code, self.folder, name], check=True)
        return self.folder / f"{name}.tflite"

    def measure(self, *commands, printed=os.devnull):
        """Median seconds and MB of each. They take turns, since a shared machine has slow spells.

        The best run would favour the shorter command, which more often fits between two spells.
        """
        runs = [[] for _ in commands]
        for _ in range(RUNS):
            for command, own in zip(commands, runs, strict=True):
                if sum(seconds for seconds, _ in own) < ENOUGH_SECONDS:
                    self.out.unlink(missing_ok=True)
                    os.sync()
                    own.append(timed(command, printed) or sys.exit(f"failed: {command}"))
        return [tuple(map(median, zip(*own, strict=True))) for own in runs]

    def ours(self, text, model):
        name, *options = text.split()
        return [*OURS, name, self.model(model), *options, *["-o", self.out] * (name == "rewrite")]

    def peer(self, name, model):
        path = self.model(model)
        return {
            "cp": ["cp", "--reflink=never", path, self.out],
            "read_model": [sys.executable, "-c", READ_MODEL, path],
            "C++ analyzer": [sys.executable, "-c", ANALYZER, path],
        }[name]

    def row(self, met, *cells):
        self.missed |= not met
        print("|", " | ".join(cells), "|" if met else "(MISSED) |", flush=True)

    def races(self, only):
        print(
            "| Work | tflite-types | Peer | Its time and memory | Speed-up |\n|---|---|---|---|---|"
        )
        for work, model, command, peer, least, most in (race for race in RACES if only in race[0]):
            ours, theirs = self.measure(self.ours(command, model), self.peer(peer, model))
            speed_up = theirs[0] / ours[0]
            met = ours[1] <= most and speed_up >= least
            self.row(met, work, text(ours), f"`{peer}`", text(theirs), f"{speed_up:.1f}x")

    def growth(self, only):
        print("\n| Command | From | To | Time | Memory |\n|---|---|---|---|---|")
        for command, small, large, slower, bigger in GROWTH:
            if only in f"growth {large}":
                a, b = self.measure(self.ours(command, small), self.ours(command, large))
                ratios = b[0] / a[0], b[1] / a[1]
                cells = f"{small}: {text(a)}", f"{large}: {text(b)}", *(f"{r:.2f}x" for r in ratios)
                self.row(ratios[0] <= slower and ratios[1] <= bigger, f"`{command}`", *cells)
        if only in "growth huge":
            subprocess.run(self.ours(FLOAT16, "huge"), check=True, stdout=subprocess.DEVNULL)
            sqnr = float(
                subprocess.check_output(
                    [sys.executable, "-c", INVOKE, self.model("huge"), self.out]
                )
            )
            self.missed |= not sqnr > 40
            print(
                f"\nhuge as float16 ({self.out.stat().st_size / 2**30:.1f} GiB) runs on LiteRT "
                f"at {sqnr:.0f} dB."
            )


def text(result):
    return f"{result[0]:.2f} s, {result[1]:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="text in a work's name, or 'growth MODEL'")
    arguments = parser.parse_args()
    bench = Bench(arguments.folder)
    bench.races(arguments.only)
    bench.growth(arguments.only)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
