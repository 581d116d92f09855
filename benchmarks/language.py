"""A real language model in int4 and int8, beside litert-quantizer, judged by LiteRT-LM. Linux only.

    python -m benchmarks.language FOLDER [--peer-python PYTHON] [--only TEXT]

FOLDER holds the model.litertlm that ../shared/cases/export_llm.py writes, and gets the results.
PYTHON is as for benchmarks.goals. The text is Python's manual, and no paragraph that is scored is
in the text for fitting. Exits 1 if a goal is missed.
"""

import argparse
import json
import math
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

SCORED, PROMPT_WORDS, WORDS, CONTEXT, SPEED_ROUNDS = 24, 12, 110, 256, 3
COMMAND = [sys.executable, "-m", "tflite_types"]


def texts():
    """The text to fit to, and the passages to score, as pairs of a prompt and its continuation."""
    every = (" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
    prose = [part for part in dict.fromkeys(every) if len(part.split()) > 50 and part.isprintable()]
    scored = prose[:: len(prose) // SCORED][:SCORED]
    fitting = [part for part in prose if not any(part[:60] in other for other in scored)]
    words = [part.split()[:WORDS] for part in scored]
    pairs = [(" ".join(w[:PROMPT_WORDS]), " " + " ".join(w[PROMPT_WORDS:])) for w in words]
    return "\n\n".join(fitting), pairs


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


def own_perplexities(model, other, pairs, folder):
    """Both models' by `compare`, less the prompts, which LiteRT-LM does not score."""
    sums, path = [], folder / "scored.jsonl"
    for lines in ([prompt for prompt, _ in pairs], list(map("".join, pairs))):
        path.write_text("\n".join(map(json.dumps, lines)), "utf-8")
        command = [*COMMAND, "compare", model, other, "--data", path, "--json"]
        found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        [scores] = found["token_logits"]
        assert scores["tokens"] == found["sample_tokens"], "it did not read all of them"
        count = scores["tokens"] - len(pairs)
        sums.append([count, *(count * math.log(scores[f"perplexity_{x}"]) for x in "ab")])
    count, a, b = (whole - prompts for prompts, whole in zip(*sums, strict=True))
    return math.exp(a / count), math.exp(b / count)


def speeds(files, pairs):
    """Tokens per second, in turns, so that all meet the same load."""
    rounds = [
        [judge(file, pairs[:3], max_tokens=CONTEXT).tokens_per_second for file in files]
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
    folder, (fitting, pairs) = arguments.folder, texts()
    (folder / "fit.txt").write_text(fitting, "utf-8")
    model, results = folder / "model.litertlm", made(folder, arguments.peer_python, arguments.only)
    original = judge(model, pairs, max_tokens=CONTEXT)
    print(
        f"The float model has a perplexity of {original.perplexity:.3f} on {original.tokens} tokens."
    )
    print("| Rewrite | Perplexity over float | Size | Tokens per second | Time and memory | Goal |")
    print("|---" * 6 + "|")
    rates, met = speeds([file for file, _ in results.values()], pairs), True
    for (name, (file, (seconds, peak_mb))), rate in zip(results.items(), rates, strict=True):
        verdict, mb = judge(file, pairs, max_tokens=CONTEXT), file.stat().st_size / 1e6
        ratio, (goal, most_mb) = verdict.perplexity / original.perplexity, OURS.get(name, (0, 0))
        missed = name in OURS and not (
            round(ratio, 2) <= goal and mb <= most_mb and verdict.generated
        )
        cells = f"{ratio:.3f} | {mb:.1f} MB | {rate:.0f} | {seconds:.0f} s, {peak_mb:,.0f} MB"
        print(f"| `{name}` | {cells} | {goal or ''}{' (MISSED)' * missed} |", flush=True)
        met &= not missed
    first, few = next(iter(results.values()))[0], pairs[:6]
    theirs = [judge(file, few, max_tokens=CONTEXT).perplexity for file in (model, first)]
    for a, b in zip(own_perplexities(model, first, few, folder), theirs, strict=True):
        print(f"`compare` gives a perplexity of {a:.3f}, and LiteRT-LM {b:.3f}.")
        met &= abs(a / b - 1) <= 0.05
    cost = timed([*COMMAND, "compare", model, first, "--data", folder / "fit.txt"])
    print("`compare` takes {:.0f} s and {:,.0f} MB.".format(*cost))
    sys.exit(not met)


if __name__ == "__main__":
    main()
