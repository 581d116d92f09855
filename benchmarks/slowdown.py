"""A rewritten model's processor time over its original's, on LiteRT with XNNPACK and one thread.

    python -m benchmarks.slowdown MODEL... [--only TEXT]

The two take turns, and the figure is the median ratio of their turns. Beside it are the operators
that the rewrite took away from XNNPACK. Calibration is on noise, which is enough for timing.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from statistics import median

from ai_edge_litert.interpreter import Interpreter

import tflite_types as tt
from tests import judges
from tests.rewriting.plain_sweep import result

COMMANDS = ("weights int8", "activations int8", "weights int4")
TURNS, SECONDS_PER_TURN = 15, 0.02


def started(model, inputs):
    interpreter = Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()
    stored = judges.stored_inputs(model, inputs)
    for detail, values in zip(interpreter.get_input_details(), stored, strict=True):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return interpreter


def seconds_per_run(interpreter):
    start, runs = time.process_time(), 0
    while (spent := time.process_time() - start) < SECONDS_PER_TURN:
        interpreter.invoke()
        runs += 1
    return spent / runs


def timed(before, after):
    """The original's seconds, and the ratio."""
    inputs = judges.random_inputs(before)
    old, new = started(before, inputs), started(after, inputs)
    turns = [(seconds_per_run(old), seconds_per_run(new)) for _ in range(TURNS)]
    return median(a for a, _ in turns), median(b / a for a, b in turns)


def on_host(model):
    with tt.load(model) as loaded:
        return Counter({g.operator: g.count for g in tt.check(loaded).placement.on_host})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="only the commands whose name has this text")
    arguments = parser.parse_args()
    for path in arguments.models:
        for name in (name for name in COMMANDS if arguments.only in name):
            if written := result(path, name):
                seconds, ratio = timed(path.read_bytes(), written)
                left = ", ".join(
                    f"{n} {op}" for op, n in (on_host(written) - on_host(path)).items()
                )
                row = path.stem, f"{seconds * 1e3:.3f} ms", name, f"{ratio:.2f}", left
                print(*row, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
