"""Accuracy of narrow weights and of transformers, beside litert-quantizer. Linux only.

    python -m benchmarks.narrow FOLDER [--peer-python PYTHON] [--only TEXT]

FOLDER holds what ../shared/cases/export_text_models.py writes, and gets the results. PYTHON is as
for benchmarks.goals. Every figure is from data that calibration did not see, on LiteRT with
XNNPACK. Of the peer's recipes, the best counts. Exits 1 if a goal is missed.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed import timed

MOBILENET = "support/mobilenet_v1_0.25_224_1_metadata_1"
BLOCKS = "--weights int4 --block-size 32"
DATA_FREE = ("", ":OCTAV", ":MSE")


class Race(NamedTuple):
    model: str
    measure: str
    options: str
    """Ours; `DATA` stands for the samples."""
    peers: list[str]
    goal: float
    most_mb: float = np.inf


def recipes(name, *algorithms):
    return [name + algorithm for algorithm in algorithms]


def races():
    blocks, axis = (recipes(f"dynamic_wi4{kind}_afp32", *DATA_FREE) for kind in ("b32", "c"))
    fitted_blocks, fitted_axis = ([*each, f"{each[0]}:GPTQ"] for each in (blocks, axis))
    int8, int16, data = "--activations int8", "--activations int16", "--calibration DATA"
    tables, alone = "--weights tables=int8", "--weights int8 --weight-only"
    return [
        Race("minilm", "cosine", BLOCKS, blocks, 0.962),
        Race("minilm", "cosine", f"{BLOCKS} {data}", fitted_blocks, 0.985),
        Race("minilm", "cosine", f"--weights int4 {data}", fitted_axis, 0.95),
        Race("minilm", "cosine", f"{int16} {data}", ["static_wi8_ai16"], 0.999, 26),
        Race("minilm", "cosine", f"{int8} {data}", ["static_wi8_ai8"], 0.95, 26),
        Race("distilgpt2", "perplexity", f"{BLOCKS} {tables} {data}", blocks[:2], 75, 66),
        Race("mobilenet", "agreement", f"{int8} --weights int4 {data}", ["static_wi4_ai8"], 0.58),
        Race("mobilenet", "SQNR", f"{alone} {data}", ["weight_only_wi8_afp32"], 26),
        Race("mobilenet", "SQNR", f"{int8} {data}", ["static_wi8_ai8"], 16.5),
    ]


def cosine(expected, actual, _):
    lengths = np.linalg.norm(expected, axis=-1) * np.linalg.norm(actual, axis=-1)
    return np.mean(np.sum(expected * actual, -1) / lengths)


def perplexity(_, logits, samples):
    logits = logits[:, :-1] - logits[:, :-1].max(-1, keepdims=True)
    right = np.take_along_axis(logits, samples["input_ids"][:, 1:, None], -1)[..., 0]
    return np.exp(np.mean(np.log(np.exp(logits).sum(-1)) - right))


def agreement(expected, actual, _):
    return np.mean(expected.argmax(-1) == actual.argmax(-1))


def sqnr(expected, actual, _):
    return 10 * np.log10(np.sum(expected**2) / np.sum((expected - actual) ** 2))


MEASURES = {
    "cosine": (cosine, "{:.4f}", 1),
    "perplexity": (perplexity, "{:.1f}", -1),
    "agreement": (agreement, "{:.1%}", 1),
    "SQNR": (sqnr, "{:.1f} dB", 1),
}
"""The function, its format, and the direction that is better."""


def real_outputs(path, samples):
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path), num_threads=2).get_signature_runner()
    (output,) = runner.get_output_details().values()
    results = []
    for number in range(len(next(iter(samples.values())))):
        inputs = {
            name: stored(samples[name][number : number + 1], details)
            for name, details in runner.get_input_details().items()
        }
        results += runner(**inputs).values()
    scale, zero_point = output["quantization"]
    return (np.concatenate(results).astype(np.float32) - zero_point) * np.float32(scale or 1)


def stored(values, details):
    (scale, zero_point), dtype = details["quantization"], details["dtype"]
    if scale:
        values = np.rint(values / scale + zero_point).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def measured(stem, result, measure):
    samples = dict(np.load(f"{stem}.test.npz"))
    outputs = (real_outputs(path, samples) for path in (f"{stem}.tflite", result))
    return float(MEASURES[measure][0](*outputs, samples))


def with_signature(model):
    """The peer needs one, and today's operator codes."""
    from tflite_types import schema

    root = schema.read(model)
    graph = root.subgraphs[0]
    outputs = [schema.TensorMap(f"y{n}", tensor) for n, tensor in enumerate(graph.outputs)]
    inputs = [schema.TensorMap("x", graph.inputs[0])]
    root.signature_defs = [schema.SignatureDef(inputs, outputs, "serving_default")]
    return schema.write(root)


def write_mobilenet(stem):
    from benchmarks.accuracy import CALIBRATION, UNSEEN, photographs
    from tests.support import SHARED

    original = (SHARED / f"models/{MOBILENET}.tflite").read_bytes()
    Path(f"{stem}.tflite").write_bytes(with_signature(original))
    for seed, (part, count) in enumerate({"calibration": CALIBRATION, "test": UNSEEN}.items()):
        np.savez(f"{stem}.{part}.npz", x=photographs(224, 127.5, 127.5)(count, seed))


def in_child(function, *arguments):
    """A runtime may crash, and a forked child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Result(NamedTuple):
    figure: float
    mb: float
    seconds: float
    peak_mb: float


def attempt(command, stem, out, measure):
    """None if the tool fails, or its model does."""
    out.unlink(missing_ok=True)
    if not (cost := timed(command)):
        return None
    try:
        figure = in_child(measured, stem, out, measure)
    except (BrokenProcessPool, RuntimeError, ValueError):
        return None
    return None if np.isnan(figure) else Result(figure, out.stat().st_size / 1e6, *cost)


def run(race, folder, peer_python, known):
    """Prints a row, and returns whether the goal is met. `known` keeps the peer's results."""
    stem, out = folder / race.model, folder / "out.tflite"
    model, data = f"{stem}.tflite", f"{stem}.calibration.npz"
    _, form, better = MEASURES[race.measure]
    options = [data if word == "DATA" else word for word in race.options.split()]
    command = [sys.executable, "-m", "tflite_types", "rewrite", model, "-o", out, *options]
    command.append("--no-verify")  # The peers do just what was asked, too.
    if not (ours := attempt(command, stem, out, race.measure)):
        sys.exit(f"failed: {command}")
    theirs = {}
    for name in race.peers if peer_python else ():
        command = [peer_python, Path(__file__).with_name("peer_quantizer.py"), name, model, out]
        command += [data] * ("static" in name or "GPTQ" in name)
        if (key := (race.model, race.measure, name)) not in known:
            known[key] = attempt(command, stem, out, race.measure)
            print(key, known[key], file=sys.stderr)
        theirs |= {name: known[key]} if known[key] else {}
    best = max(theirs, key=lambda name: better * theirs[name].figure, default=None)
    met = better * ours.figure >= better * race.goal and ours.mb <= race.most_mb
    cells = [
        f"{race.model}, {race.measure}",
        f"`{race.options}`",
        f"{form.format(ours.figure)}, {ours.mb:.1f} MB",
        f"{ours.seconds:.0f} s, {ours.peak_mb:,.0f} MB",
        f"{form.format(theirs[best].figure)}, {theirs[best].mb:.1f} MB (`{best}`)" if best else "-",
        form.format(race.goal) + " (MISSED)" * (not met),
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--only", default="", help="text in a model's name or in the options")
    arguments = parser.parse_args()
    in_child(write_mobilenet, arguments.folder / "mobilenet")
    print("| Model, measure | Rewrite | tflite-types | Its time and memory | Best peer | Goal |")
    print("|---" * 6 + "|")
    chosen = [race for race in races() if arguments.only in f"{race.model} {race.options}"]
    known = {}
    met = [run(race, arguments.folder, arguments.peer_python, known) for race in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
