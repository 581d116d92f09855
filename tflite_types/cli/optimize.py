"""`optimize`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tflite_types as tt
from tflite_types.cli import options, output, rewrite_report, sample_data
from tflite_types.errors import BudgetError, Error, QualityError, UsageError
from tflite_types.text import counted, some

if TYPE_CHECKING:
    from tflite_types.optimizing.goal import Candidate, Goal
    from tflite_types.targets.target import Target


@click.command("optimize", cls=options.Grouped, epilog=options.MODEL_HELP)
@options.model
@options.member
@options.heading("Output")
@options.out(required=True, help="Where to write. A .h, .c or .cc is a C array.")
@options.header
@options.html
@options.json
@options.heading("Target")
@options.target
@options.runtime
@options.custom_op
@options.heading("Goal")
@options.choice("--prefer", ("size", "speed"), "What to save; size by default.", default="size")
@options.value("--max-size", "SIZE", "The largest model, such as 340K. It gets the most accurate.")
@options.value("--max-arena", "SIZE", "The most RAM that TFLite Micro may need.")
@options.value(
    "--max-drop",
    "POINTS",
    "The most to lose: of accuracy with labels, else of agreement.",
    type=float,
)
@options.value("--min-sqnr", "DB", "The least SQNR of any output.", type=float)
@options.effort
@options.heading("Samples")
@options.calibration
@options.labels("Count points of accuracy.")
@sample_data.flags
@options.heading("Inputs and outputs")
@options.boundary
@options.shape
def command(
    path: str,
    member: str | None,
    out: str,
    header: bool,
    html: str | None,
    json: bool,
    target: str,
    runtime: str | None,
    custom_op: tuple[str, ...],
    effort: str,
    calibration: str | None,
    labels: str | None,
    sample_flags: sample_data.Flags,
    prefer: str,
    max_size: str | None,
    max_arena: str | None,
    max_drop: float | None,
    min_sqnr: float | None,
    shape: tuple[str, ...],
    **boundary: Any,
) -> None:
    """Find the smallest, fastest or most accurate model that fits.

    Without a budget, it is the smallest that loses about one point. Exits 1, and writes no model,
    if none meets the budgets.

    \b
    Examples:
      tflite-types optimize model.tflite -o small.tflite --calibration photos
      tflite-types optimize model.tflite -o fast.tflite --calibration photos --prefer speed
      tflite-types optimize model.tflite -o model.cc --header --calibration photos \\
          --target cortex-m4 --max-size 300K --max-arena 90K
    """
    from tflite_types.io.records import plain
    from tflite_types.language.backends import target_for
    from tflite_types.optimizing.optimize import find_best, goal_of
    from tflite_types.rewriting.effort import effort_named
    from tflite_types.rewriting.settings import Settings

    _require_places(path, out, header, html, calibration, labels)
    flags = sample_flags if calibration else sample_flags._replace(pixels=None)
    (samples,) = sample_data.prepare([calibration or None], flags)
    with options.destination(out, json) as destination, options.open_model(path, member) as model:
        assert destination is not None
        chosen = target_for(model, target, runtime)
        goal = goal_of(chosen, prefer, max_size, max_arena, max_drop, min_sqnr)
        spent, base = effort_named(effort), tt.Options(shapes=shape, **boundary)
        settings = Settings(chosen, effort=spent, pixels=sample_flags.pixels, custom_ops=custom_op)
        written = refusal = None
        try:
            with _keeping_the_findings(goal, chosen) as measured, output.showing_progress():
                answers = True if labels == "" else labels
                result, found = find_best(
                    model, samples, answers, goal, base, settings, measured.append
                )
        except BudgetError as error:
            found, refusal = error.report, str(error)
        except Error as error:
            output.complain("error", _attributed(str(error)))
            sys.exit(1 if isinstance(error, QualityError | tt.IncompleteError) else 2)
        else:
            with result.model:
                written = rewrite_report.write(result, chosen, destination, header)
        if json:
            output.emit_json(plain(found) | {"written": written and written.name})
        else:
            _show(found, chosen, written)
            if written:
                rewrite_report.show_header(model, Path(written.name), header)
    if html:
        tt.save_html(found, html)
    if written and found.rewrite:
        rewrite_report.warn_of_length(model, Path(written.name), found.rewrite.bytes_after)
    for warning in found.warnings:
        output.complain("warning", _attributed(warning))
    if refusal:
        output.complain("error", _attributed(refusal))
    sys.exit(1 if refusal else 0)


def _attributed(message: str) -> str:
    """The passes give advice in the options of `rewrite`, of which this command lacks some."""
    own = {flag for parameter in command.params for flag in parameter.opts}
    others = [flag for flag in re.findall(r"(?<![\w-])--[a-z-]+[a-z]", message) if flag not in own]
    return message + f" ({some(list(dict.fromkeys(others)))}: see `rewrite`.)" * bool(others)


def _require_places(
    model: str, out: str, header: bool, html: str | None, *samples: str | None
) -> None:
    """Before a long search, whose result could otherwise not be written."""
    from tflite_types.io.save import header_beside

    for place in filter(None, (out, html)):
        options.require_not_samples(place, *samples)
        if Path(place).is_dir() or not Path(place).parent.is_dir():
            raise UsageError(f"{place}: cannot write it: name a file in a folder that exists")
    if html and Path(html).resolve() == Path(out).resolve():
        raise UsageError(f"{html}: -o and --html name the same file")
    if html:
        from tflite_types.pages.page import refuse_input

        refuse_input(html, [model])
    if header:
        header_beside(Path(out))


@contextmanager
def _keeping_the_findings(goal: Goal, target: Target) -> Iterator[list[Candidate]]:
    """After Ctrl-C, say what the search has found so far."""
    from tflite_types.optimizing.goal import unbeaten

    measured: list[Candidate] = []
    try:
        yield measured
    except SystemExit:
        with redirect_stdout(sys.stderr):
            output.say("Interrupted. Nothing was written.", style="bold")
            _show_candidates(unbeaten(measured), len(measured), target)
            for best in goal.ranked(measured)[:1]:
                output.lines([f"For the best so far, give `rewrite`: {best.rewrite_options}"])
        raise


def _show(found: tt.Optimization, target: Target, written: rewrite_report.Written | None) -> None:
    if report := found.rewrite:
        rewrite_report.show_outcome(report.bytes_before, report.bytes_after, written)
        output.say(f"Chosen: {next(each.description for each in found.candidates if each.chosen)}.")
        output.say(f"{found.verdict}.")
        rewrite_report.show_verdict(report)
        rewrite_report.show_interface(report)
    else:
        output.say("Nothing written.", style="bold")
    _show_candidates(found.candidates, found.tried, target)


def _show_candidates(candidates: Sequence[Candidate], tried: int, target: Target) -> None:
    from tflite_types.optimizing.explaining import columns, legend

    if candidates:
        output.heading(f"The best of {counted(tried, 'candidate')}")
        cells = columns(candidates)
        marks = ["*" * each.chosen for each in candidates]
        rows = zip(marks, *cells.values(), (each.description for each in candidates), strict=True)
        output.table(["", *cells, ""], rows, indent=0)
        output.say(legend(candidates, target.name), style="dim")
