"""Writing a rewritten model, and saying what was done to it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tflite_types.cli import output
from tflite_types.text import quantization_text, short, size, some

if TYPE_CHECKING:
    from tflite_types.graph.model import Model
    from tflite_types.io.save import Destination
    from tflite_types.rewriting.attempt import Rewritten
    from tflite_types.rewriting.report import Report
    from tflite_types.targets.target import Target

_HOST_GROUPS_SHOWN, _BOUNDARY_SHOWN = 3, 10


class Written(NamedTuple):
    name: str
    size: int

    @classmethod
    def to(cls, out: Destination, size: int) -> Written:
        return cls(out if isinstance(out, str) else "to standard output", size)


def write(result: Rewritten, target: Target, out: Destination, header: bool) -> Written:
    from tflite_types.checking.examining import runs_on
    from tflite_types.exporting.save import header_of
    from tflite_types.io.save import write_model
    from tflite_types.targets import target_named

    model = result.model
    stated = header_of(model, target.name) if header else None
    with output.showing_progress():
        written = Written.to(out, write_model(model, result.layout.write, out, stated))
    if header and not target.builds and not runs_on(model, target_named("tflm")):
        output.complain(
            "warning",
            "it does not pass `check` for TFLite Micro. For a device, add --target and --fix.",
        )
    return written


def sizes(before: int, after: int) -> str:
    return f"{size(before)} -> {size(after)} ({after / before:.0%})"


def show_outcome(before: int, after: int, written: Written | None) -> None:
    if written is None:
        output.say(f"Nothing written. It would be {sizes(before, after)}.", style="bold")
        return
    around = f", in a file of {size(written.size)}" * (written.size != after)
    output.say(f"Wrote {written.name}: {sizes(before, after)}{around}", style="bold")


def show_verdict(report: Report) -> None:
    if report.rescue:
        output.say(f"Rescued. {report.rescue}")
    if (verification := report.verification) is not None:
        output.say(
            f"{'Verified' if verification else 'Failed'}: {verification.message.rstrip('.')}."
        )
    elif report.not_run:
        output.say(f"Not run: {report.not_run.rstrip('.')}.")
    for each in report.latency:
        name = (
            f" of {short(each.signature)!r}" if len(report.latency) > 1 and each.signature else ""
        )
        output.say(f"Time{name} on {each.engine}: {each.a_ms:.3g} ms -> {each.b_ms:.3g} ms.")
    if report.runtime_rose:
        output.say(
            f"It needs release {report.runtime_after} or later, and older ones refuse it. "
            f"--runtime {report.runtime_before} keeps to what the input needs."
        )


def show_header(model: Model, out: Path, header: bool) -> None:
    """Say where the header of a C source file is, or offer one unless the project has its own."""
    from tflite_types.io.containers.c_array import has_header
    from tflite_types.io.save import symbols_for

    if not has_header(out):
        return
    symbols, beside = symbols_for(model, out), out.with_suffix(".h")
    if header:
        output.say(f"Wrote {beside}, which declares {' and '.join(symbols)}.")
    elif symbols == symbols.after(out) and not beside.exists():
        output.say(f"It defines {' and '.join(symbols)}. --header declares them in {beside.name}.")


def warn_of_length(model: Model, out: Path, length: int) -> None:
    from tflite_types.io.containers.base import nesting
    from tflite_types.io.containers.c_array import language

    levels = nesting(model.source) if language(out) else []
    if any(level.container.length_is_elsewhere(level.index) for level in levels):
        output.complain(
            "warning",
            f"{out}: the model now has {length} bytes. The source did not give its length; "
            "if a header does, change it there.",
        )


def show_changes(report: Report, asked: bool) -> None:
    def entry(text: str, names: list[str]) -> None:
        output.say(f"{len(names):,}x {text}" if names else text, indent=2)
        if names:
            output.say(some(list(dict.fromkeys(names))), indent=6, style="dim")

    nothing = "Nothing changed." if asked else "Nothing changed: the model was only repacked."
    output.say("Changed" if report.changed else nothing, style="bold")
    for change in report.changes:
        entry(change.message + " (lossy)" * change.lossy, change.names)
    _show_boundary(report)
    if report.skipped:
        output.say("Left as it was", style="bold")
    for skip in report.skipped:
        entry(skip.reason, skip.names)
    _show_fit(report)


def show_interface(report: Report) -> None:
    """Only what the user's program has to know."""
    _show_boundary(report)
    _show_fit(report)


def _show_fit(report: Report) -> None:
    if report.placement:
        output.say(f"{report.placement}.")
        for group in report.placement.on_host[:_HOST_GROUPS_SHOWN]:
            output.say(f"It leaves {group.count}x {group.operator}: {group.reason}.", indent=2)
    if report.arena_before or report.arena_after:
        arenas = report.arena_before, report.arena_after
        before, after = (size(arena.needed) if arena else "unknown" for arena in arenas)
        output.say(f"Arena on TFLite Micro: {before} -> {after}.")


def _show_boundary(report: Report) -> None:
    for record in report.boundary[:_BOUNDARY_SHOWN]:
        shape = str(list(record["shape"])) if record["reshaped"] else None
        now = ", ".join(filter(None, [record["type"].lower(), shape, quantization_text(record)]))
        output.say(f"{record['side']} {short(record['name'], 64)} is now {now}", indent=2)
    if more := len(report.boundary[_BOUNDARY_SHOWN:]):
        output.say(f"and {more:,} more inputs and outputs; --json lists all", indent=2)
