"""`compare`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

import tflite_types as tt
from tflite_types.advice import DEFAULT_TARGET
from tflite_types.cli import options, output, sample_data
from tflite_types.cli.options import open_compared
from tflite_types.errors import UsageError
from tflite_types.text import counted, short, some

if TYPE_CHECKING:
    from tflite_types.evaluation.latency import Latency

_SHOWN = 4
"""Differences of one kind in the text view."""


@click.command("compare", epilog=options.MODEL_HELP)
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.value(
    "--data",
    "DATA",
    f"Samples: {sample_data.FORMS}. By default, made-up inputs.",
    type=options.FILE,
)
@sample_data.flags
@options.labels("Give both models' accuracy.")
@options.flag("--latency", "Also time both models on LiteRT, on this machine's CPU.")
@options.flag("--layers", "Also compare every layer's output.")
@options.value("--min-sqnr", "DB", "Exit 1 if an output is below this SQNR.", type=float)
@options.flag("--no-run", "Compare structure and weights only; needs no runtime.")
@options.html
@options.target
@options.member
@options.json
def command(
    a: str,
    b: str,
    data: str | None,
    sample_flags: sample_data.Flags,
    labels: str | None,
    latency: bool,
    layers: bool,
    min_sqnr: float | None,
    no_run: bool,
    html: str | None,
    target: str,
    member: str | None,
    json: bool,
) -> None:
    """Show how B differs from A, in content and in outputs.

    \b
    Examples:
      tflite-types compare model.tflite small.tflite --data samples.npy --min-sqnr 30
      tflite-types compare model.tflite small.tflite --data photos --labels
      tflite-types compare model.tflite small.tflite --layers --latency
    """
    from tflite_types.io.records import plain

    if no_run and (data or layers or min_sqnr is not None or target != DEFAULT_TARGET):
        raise UsageError("--no-run does not go with --data, --layers, --min-sqnr or --target")
    (samples,) = sample_data.prepare([data], sample_flags)
    with open_compared([a, b], member) as (first, second):
        with output.showing_progress():
            layers = layers or bool(html)
            found = tt.compare(
                first,
                second,
                data=samples,
                layers=layers,
                run=not no_run,
                target=target,
                labels=True if labels == "" else labels,
                latency=latency,
            )
        names = first.name, second.name
    below = [d.name for d in found.outputs if min_sqnr is not None and not d.within(min_sqnr)]
    ok = not (below or found.failures or found.not_timed) and (no_run or found.not_run is None)
    if html:
        tt.save_html(found, html)
    if json:
        output.emit_json({"ok": ok} | plain(found))
    else:
        _show(found, names)
    _complain(found, no_run)
    if below:
        output.complain("error", f"{names[1]}: below {min_sqnr:g} dB: {some(below)}")
    sys.exit(0 if ok else 1)


def _complain(found: tt.Comparison, no_run: bool) -> None:
    if found.not_run and not no_run:
        output.complain("warning", f"outputs were not compared: {found.not_run}")
    for gap in found.not_run_on:
        output.complain("warning", f"not run on {gap}")
    for failure in found.failures:
        output.complain("error", failure)
    if found.not_timed:
        output.complain("error", f"not timed: {found.not_timed}")


def _show(found: tt.Comparison, names: tuple[str, str]) -> None:
    output.say(
        f"{names[0]} -> {names[1]}: {counted(len(found.differences), 'difference')}",
        style="bold",
    )
    kinds: dict[str, list[tt.Difference]] = {}
    for difference in found.differences:
        kinds.setdefault(difference.kind, []).append(difference)
    for kind, differences in kinds.items():
        shown = differences if kind == "operators" else differences[:_SHOWN]
        more = f" ({len(shown)} of {len(differences):,}; --json lists all)"
        output.say(
            kind.capitalize() + more * (len(shown) < len(differences)), indent=2, style="bold"
        )
        for d in shown:
            change = f"{d.a or 'none'} -> {d.b or 'none'}" if d.a != d.b else "other values"
            error = "" if d.sqnr_db is None else f" ({d.sqnr_db:.1f} dB)"
            line = f"{short(d.name, 72)}: {change}{error}"
            if len(line) <= 76:
                output.say(line, indent=4)
            else:
                output.say(short(d.name, 72), indent=4)
                output.say(change + error, indent=6)
    if found.layers:
        output.heading("Layers (SQNR, largest error, name)")
        output.lines(
            f"  {_db(d):>10} {_number(d.max_abs_error, '.3g'):>10}  {short(d.name, 55)}"
            for d in found.layers
        )
    if found.outputs:
        _show_outputs(found)
    _show_scores(found)
    if found.latency:
        _show_latency(found.latency)


def _show_outputs(found: tt.Comparison) -> None:
    from tflite_types.evaluation.meters.distance import CACHES

    inputs = counted(found.samples, "made-up input" if found.random_inputs else "sample")
    if found.sample_tokens:
        read = max((scores.tokens for scores in found.token_logits), default=0)
        source = f" of the {found.sample_tokens:,}" * (read < found.sample_tokens)
        inputs = counted(read, "token") + (" that A wrote" if found.random_inputs else source)
    paired = f", paired by {found.paired_by}" if len(found.outputs) > 1 else ""
    output.heading(f"Outputs on {inputs}{paired}")
    rows = [
        [
            short(d.name, 26),
            _db(d),
            _number(d.max_abs_error, ".3g"),
            _number(d.cosine, ".6f"),
            _number(None if d.name.endswith(CACHES) else d.top1_agreement, ".1%"),
        ]
        for d in found.outputs
    ]
    output.table(["", "SQNR", "Largest error", "Cosine", "Top-1 agreement"], rows)
    for d in found.outputs:
        if d.worst_part:
            output.say(f"Worst part of {short(d.name)}: {d.worst_part}, {d.part_sqnr_db:.1f} dB.")
    lowest = "The lower of " if len(found.engines) > 1 else "On "
    output.say(f"{lowest}{' and '.join(found.engines)}.", style="dim")


def _show_scores(found: tt.Comparison) -> None:
    if accuracy := found.accuracy:
        output.heading(f"Accuracy on {counted(accuracy.count, 'label')}")
        change = f"{100 * (accuracy.b - accuracy.a):+.1f} points"
        cells = [short(accuracy.output, 26), f"{accuracy.a:.1%}", f"{accuracy.b:.1%}", change]
        output.table(["", "A", "B", "Change"], [cells])
    if found.token_logits:
        output.heading("Token logits")
        rows = [
            [
                short(scores.output, 14) if len(found.token_logits) > 1 else "logits",
                f"{scores.tokens:,}",
                f"{scores.kl_divergence:.3g} nats",
                f"{scores.top_token_agreement:.1%}",
                _number(scores.perplexity_a, ".4g"),
                _number(scores.perplexity_b, ".4g"),
            ]
            for scores in found.token_logits
        ]
        output.table(["", "Tokens", "KL divergence", "Same top", "Perplexity A", "B"], rows)
        first = found.token_logits[0]
        rates = {"A": first.tokens_per_second_a, "B": first.tokens_per_second_b}
        if said := [f"{name} {rate:,.1f}" for name, rate in rates.items() if rate]:
            output.say(f"Tokens per second, decoding on this machine: {', '.join(said)}.")
        if found.random_inputs:
            output.say("Perplexity needs real text: give it with --data.", style="dim")


def _show_latency(timings: list[Latency]) -> None:
    output.heading(f"Latency on {timings[0].engine}")
    rows = [
        [short(t.signature or "", 20), _milliseconds(t.a_ms), _milliseconds(t.b_ms), _speed(t)]
        for t in timings
    ]
    output.table(["", "A", "B", ""], rows)
    runs = min(min(t.a_runs, t.b_runs) for t in timings)
    output.say(
        f"Medians of at least {runs:,} runs, on one thread of this machine's CPU.", style="dim"
    )


def _milliseconds(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def _speed(timing: Latency) -> str:
    (a_low, a_high), (b_low, b_high) = timing.a_spread_ms, timing.b_spread_ms
    if b_high < a_low and timing.b_ms:
        return f"B is {timing.a_ms / timing.b_ms:.2f} times as fast"
    if a_high < b_low and timing.a_ms:
        return f"B takes {timing.b_ms / timing.a_ms:.2f} times as long"
    return "no clear difference"


def _db(distance: tt.Distance) -> str:
    return "identical" if distance.sqnr_db is None else f"{distance.sqnr_db:.1f} dB"


def _number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
