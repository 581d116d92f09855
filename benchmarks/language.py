"""A real language model in int4 and int8, beside litert-quantizer, judged by LiteRT-LM. Linux only.

    python -m benchmarks.language FOLDER [--peer-python PYTHON] [--only TEXT]

FOLDER holds the model.litertlm that ../shared/cases/export_llm.py writes, and gets the results.
PYTHON is as for benchmarks.goals. The text is Python's manual, and no paragraph that is scored is
in the text for fitting. Exits 1 if a goal is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.speed import timed
from probes.litert_lm import judge

OURS = {
    "--weights int4": (1.18, 95),
    "--weights int4 --calibration TEXT": (1.08, 95),
    "--weights int8": (1.02, 140),
}
"""For each request, the most perplexity over the float model's, and the most megabytes."""

PEERS = "dynamic_wi4b32_afp32", "dynamic_wi4c_hr_afp32", "dynamic_wi8_afp32"

SCORED, WORDS, CONTEXT, SPEED_ROUNDS = 24, 110, 256, 7
COMMAND = [sys.executable, "-m", "tflite_types"]


def texts():
    """The text to fit to, and the passages to score."""
    every = (" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
    prose = [part for part in dict.fromkeys(every) if len(part.split()) > 50 and part.isprintable()]
    scored = prose[:: len(prose) // SCORED][:SCORED]
    fitting = [part for part in prose if not any(part[:60] in other for other in scored)]
    return "\n\n".join(fitting), [" ".join(part.split()[:WORDS]) for part in scored]


def by_peer(python, recipe, model, out):
    """The peer quantizes the bare model, which then goes back into the container."""
    from tflite_types.format.source import Source, Storage
    from tflite_types.io.containers.litertlm import LiteRtLm
    from tflite_types.io.load import load

    bare, result = model.with_suffix(".tflite"), out.with_suffix(".tflite")
    subprocess.run([*COMMAND, "extract", model, "-o", bare], capture_output=True, check=True)
    result.unlink(missing_ok=True)
    cost = timed([python, Path(__file__).with_name("peer_quantizer.py"), recipe, bare, result])
    if cost:
        with load(model) as opened, open(result, "rb") as content, open(out, "wb") as file:
            container = opened.source.container
            assert isinstance(container, LiteRtLm)
            container.write(file, opened.source.index, Source(Storage(content), ""))
    return cost


def own_perplexities(model, other, passages, folder):
    """Both models' by `compare`. It gets the very tokens, since text would get a start token."""
    import numpy as np

    from tflite_types.io.load import load
    from tflite_types.language.tokenizer import own_tokenizer

    with load(model) as opened:
        rows = list(map(own_tokenizer(opened).encoder().tokens, passages))
    ids, mask = np.zeros((2, len(rows), CONTEXT), int)
    for number, row in enumerate(rows):
        ids[number, : len(row)], mask[number, : len(row)] = row, 1
    np.savez(path := folder / "scored.npz", input_ids=ids, attention_mask=mask)
    command = [*COMMAND, "compare", model, other, "--data", path, "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    [scores] = found["token_logits"]
    assert scores["tokens"] == mask.sum(), "it did not read all of them"
    return scores["perplexity_a"], scores["perplexity_b"]


def speeds(files, passages):
    """Tokens per second, in turns, so that all meet the same load."""
    rounds = [
        [judge(file, passages[:3], max_tokens=CONTEXT).tokens_per_second for file in files]
        for _ in range(SPEED_ROUNDS)
    ]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def made(folder, peer_python, only):
    """By the name of its row, each file with the time and the memory that it took."""
    model, found = folder / "model.litertlm", {}
    for number, options in enumerate(each for each in OURS if only in each):
        words = [folder / "fit.txt" if word == "TEXT" else word for word in options.split()]
        out = folder / f"ours{number}.litertlm"
        cost = timed([*COMMAND, "rewrite", model, "-o", out, *words])
        found[options] = out, cost or sys.exit(f"failed: {options}")
    for recipe in PEERS if peer_python else ():
        if cost := by_peer(peer_python, recipe, model, out := folder / f"{recipe}.litertlm"):
            found[recipe] = out, cost
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--only", default="", help="text in our options")
    arguments = parser.parse_args()
    folder, (fitting, passages) = arguments.folder, texts()
    (folder / "fit.txt").write_text(fitting, "utf-8")
    model, results = folder / "model.litertlm", made(folder, arguments.peer_python, arguments.only)
    original = judge(model, passages, max_tokens=CONTEXT)
    print(f"In float, the perplexity is {original.perplexity:.3f} on {original.tokens} tokens.")
    print("| Rewrite | Perplexity over float | Size | Tokens per second | Time and memory | Goal |")
    print("|---" * 6 + "|")
    rates, met = speeds([file for file, _ in results.values()], passages), True
    for (name, (file, (seconds, peak_mb))), rate in zip(results.items(), rates, strict=True):
        verdict, mb = judge(file, passages, max_tokens=CONTEXT), file.stat().st_size / 1e6
        ratio, (goal, most_mb) = verdict.perplexity / original.perplexity, OURS.get(name, (0, 0))
        missed = name in OURS and not (
            round(ratio, 2) <= goal and mb <= most_mb and verdict.generated
        )
        cells = f"{ratio:.3f} | {mb:.1f} MB | {rate:.0f} | {seconds:.0f} s, {peak_mb:,.0f} MB"
        print(f"| `{name}` | {cells} | {goal or ''}{' (MISSED)' * missed} |", flush=True)
        met &= not missed
    first, few = next(iter(results.values()))[0], passages[:6]
    theirs = [judge(file, few, max_tokens=CONTEXT).perplexity for file in (model, first)]
    for a, b in zip(own_perplexities(model, first, few, folder), theirs, strict=True):
        print(f"`compare` gives a perplexity of {a:.3f}, and LiteRT-LM {b:.3f}.")
        met &= abs(a / b - 1) <= 0.05
    cost = timed([*COMMAND, "compare", model, first, "--data", folder / "fit.txt"])
    print("`compare` takes {:.0f} s and {:,.0f} MB.".format(*cost))
    sys.exit(not met)


if __name__ == "__main__":
    main()
