"""`rewrite`."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from tflite_types.advice import UNNAMED_TARGET
from tflite_types.cli import options, output, sample_data
from tflite_types.cli.options import open_models
from tflite_types.errors import QualityError, UsageError
from tflite_types.text import quantization_text, short, size, some

if TYPE_CHECKING:
    from tflite_types.graph.model import Model
    from tflite_types.io.save import Destination
    from tflite_types.rewriting.options import Options
    from tflite_types.rewriting.passes.base import Pass
    from tflite_types.rewriting.report import Report
    from tflite_types.rewriting.settings import Settings


def _type(flag: str, what: str, *choices: str) -> options.Decorator:
    text = f"{what}: {', '.join(choices)}."
    return options.value(flag, "TYPE", text, shell_complete=options.completing(*choices))


_WEIGHTS = ("float32", "float16", "bfloat16", "int8", "int4", "int2")
_HOST_GROUPS_SHOWN = 3
_BOUNDARY = ("float32", "float16", "int8", "uint8", "int16")


@click.command("rewrite", cls=options.Grouped, epilog=options.MODEL_HELP)
@options.model
@options.member
@options.heading("Output")
@options.out(
    help="Where to write; it may be MODEL. A .h, .c or .cc is a C array; - is standard output.",
)
@options.header
@options.flag("--dry-run", "Report only.")
@options.flag(
    "--strict", "Exit 1 and write nothing if the request is met only partly, or changes nothing."
)
@options.json
@options.heading("Target")
@options.target
@options.runtime
@options.custom_op
@options.flag("--fix", "Apply the remedies that `check` gives for the target.")
@options.flag("--plan-memory", "Order operators and store arena offsets, for TFLite Micro.")
@options.flag("--strip", "Drop inner names and unused fields; store equal data once.")
@options.heading("Weights")
@options.value(
    "--weights",
    "[SELECTOR=]TYPE",
    f"Store weights as: {', '.join(_WEIGHTS)}. Repeat it with `tables=` or `REGEX=` before the "
    "type to give some another.",
    multiple=True,
    shell_complete=options.completing(*_WEIGHTS),
)
@options.flag("--weight-only", "Decode integer weights and compute in float.")
@options.flag("--per-tensor", "One scale per weight tensor, not per channel.")
@options.value("--block-size", "N", "One scale per N weights.", type=int)
@options.value("--min-elements", "N", "Do not narrow smaller constants (default 1024).", type=int)
@options.heading("Activations and casts")
@_type("--activations", "Compute in", "float32", "int8", "int16")
@options.value("--cast", "FROM:TO", "Retype every tensor of one type. Repeatable.", multiple=True)
@options.value("--only", "REGEX", "Change only matching tensors or operators.", multiple=True)
@options.value("--skip", "REGEX", "Leave matching tensors or operators.", multiple=True)
@options.heading("Inputs and outputs")
@_type("--io", "Inputs and outputs", *_BOUNDARY)
@_type("--inputs", "Inputs only", *_BOUNDARY)
@_type("--outputs", "Outputs only", *_BOUNDARY)
@options.flag("--keep-io", "Leave inputs and outputs as they are.")
@options.value(
    "--range",
    "NAME=MIN:MAX",
    "The real range of a float input or output that becomes an integer. Repeatable.",
    multiple=True,
)
@options.value(
    "--shape", "[NAME=]SIZES", "Fix an input's shape, such as 1x96x96x3. Repeatable.", multiple=True
)
@options.heading("Samples")
@options.value(
    "--calibration",
    "DATA",
    "Sample inputs: arrays, images, sound, CSV or text; a file or a folder.",
    type=options.FILE,
)
@sample_data.flags
@options.heading("Accuracy")
@options.choice(
    "--effort",
    ("fast", "normal", "best"),
    "How much time to spend on accuracy; normal by default.",
    default="normal",
)
@options.value(
    "--min-sqnr",
    "DB",
    "The output SQNR that calibration must reach and --verify demands.",
    type=float,
)
@options.value(
    "--verify",
    "[DATA]",
    "The samples to judge the result on. Alone, it also runs a rewrite that needs no run.",
    is_flag=False,
    flag_value="",
    type=options.FILE,
)
@options.flag("--no-verify", "Write what was asked: no run, no rescue, no refusal for quality.")
@options.heading("Graph and metadata")
@options.flag("--simplify", "Fold, fuse and drop operators, losing nothing.")
@options.flag("--channels-last", "Simplify, and make NCHW inputs and outputs NHWC.")
@options.value("--input-tensor", "NAME", "Cut the model: a new input. Repeatable.", multiple=True)
@options.value("--output-tensor", "NAME", "Cut the model: a new output. Repeatable.", multiple=True)
@options.value(
    "--option",
    "OPERATOR.NAME=VALUE",
    "Set an option, such as TFLite_Detection_PostProcess.max_detections=50. Repeatable.",
    multiple=True,
)
@options.value(
    "--metadata-from",
    "ORIGINAL",
    "Restore metadata and label files from this model.",
    type=options.FILE,
)
def command(
    path: str,
    out: str | None,
    header: bool,
    metadata_from: str | None,
    sample_flags: sample_data.Flags,
    min_sqnr: float | None,
    verify: str | None,
    no_verify: bool,
    effort: str,
    strict: bool,
    dry_run: bool,
    target: str,
    runtime: str | None,
    custom_op: tuple[str, ...],
    member: str | None,
    json: bool,
    **changes: Any,
) -> None:
    """Change a model's types, shapes or graph. With no options, repack it.

    \b
    Examples:
      tflite-types rewrite model.tflite -o small.tflite --weights int8
      tflite-types rewrite model.tflite -o micro.cc --fix --target tflm
      tflite-types rewrite model.tflite -o int8.tflite \\
          --activations int8 --calibration samples.npy
    """
    if changes["calibration"]:
        from tflite_types.runtime.child import started_early

        click.get_current_context().with_resource(started_early())
    from tflite_types.io.records import plain
    from tflite_types.rewriting.effort import effort_named
    from tflite_types.rewriting.settings import Settings
    from tflite_types.targets import target_named

    if not out and not dry_run:
        raise UsageError("name the output file with -o OUT, or use --dry-run")
    if out:
        options.require_not_samples(out, changes["calibration"], verify)
    if header:
        from tflite_types.io.save import header_beside

        header_beside(Path(out or "-"))
    asked = replace(_options(changes, min_sqnr, verify), pixels=sample_flags.pixels)
    chosen, spent = target_named(target, runtime), effort_named(effort)
    asked.passes()  # A mistake in the options comes before one in the files.
    calibration, judged = _samples(asked, verify, no_verify, sample_flags)
    named, pixels = target is not UNNAMED_TARGET, sample_flags.pixels
    settings = Settings(chosen, strict, spent, judged, min_sqnr, pixels, named, custom_op)
    with options.destination(None if dry_run else out, json) as destination:
        paths = [path, *filter(None, [metadata_from])]
        with open_models(paths, member) as (model, *originals), output.showing_progress():
            original = originals[0] if originals else None
            passes = replace(asked, metadata_from=original, calibration=calibration).passes()
            done = _rewrite(model, passes, settings, destination, header)
        report = done.report
        if json:
            output.emit_json(plain(report) | {"written": done.written})
        else:
            _show_outcome(done)
            _show(report, bool(passes))
            if done.written:
                _show_header(model, Path(done.written), header)
    if done.written and report.bytes_after != report.bytes_before:
        _warn_of_length(model, Path(done.written), report.bytes_after)
    for warning in report.warnings:
        output.complain("warning", warning)
    if done.refusal:
        output.complain("error", done.refusal)
    sys.exit(1 if done.refusal or (asked.fix and report.errors) else 0)


def _options(changes: dict[str, Any], min_sqnr: float | None, verify: str | None) -> Options:
    from tflite_types.rewriting.options import Options

    if min_sqnr is not None and not changes["calibration"] and verify is None:
        raise UsageError("--min-sqnr goes with --calibration or --verify")
    given: dict[str, Any] = {
        name: None if value == "" else value for name, value in changes.items()
    }
    ranges = list(map(_range, given.pop("range")))
    for name in {name for name, bounds in ranges if dict(ranges)[name] != bounds}:
        output.complain("warning", f"--range is given twice for {name!r}; the last one counts")
    given |= {"cast": list(map(_cast, given["cast"])), "ranges": dict(ranges)}
    by_selector = dict(text.rpartition("=")[::2] for text in given["weights"] if text)
    given |= {"weights": by_selector.pop("", None), "overrides": by_selector}
    given["operator_options"] = list(map(_operator_option, given.pop("option")))
    for name in ("shape", "input_tensor", "output_tensor"):
        given[f"{name}s"] = given.pop(name)
    return Options(**given, min_sqnr=min_sqnr if given["calibration"] else None)


def _samples(
    asked: Options, verify: str | None, no_verify: bool, flags: sample_data.Flags
) -> tuple[Any, Any]:
    """The calibration data, and the value of the library's `verify`."""
    if no_verify and verify is not None:
        raise UsageError("--verify and --no-verify exclude each other")
    paths = [asked.calibration, verify or None]
    makes_up = not any(paths) and (asked.passes() or verify is not None)
    calibration, checked = sample_data.prepare(
        paths, flags._replace(pixels=None) if makes_up else flags
    )
    return calibration, False if no_verify else None if verify is None else checked or True


def _cast(text: str) -> tuple[str, str]:
    source, colon, to = text.partition(":")
    if not (source and colon and to):
        raise UsageError(f"--cast takes FROM:TO, such as int64:int32; got {text!r}")
    return source, to


def _operator_option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--option takes OPERATOR.NAME=VALUE; got {text!r}")
    return name, value


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, bounds = text.rpartition("=")
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        raise UsageError(f"--range takes NAME=MIN:MAX, such as image=-1:1; got {text!r}") from None
    return name, (low, high)


class _Done(NamedTuple):
    report: Report
    refusal: str | None = None
    written: str | None = None
    file_size: int | None = None


def _rewrite(
    model: Model, passes: list[Pass], settings: Settings, out: Destination | None, header: bool
) -> _Done:
    from tflite_types.checking.examining import runs_on
    from tflite_types.exporting.save import header_of
    from tflite_types.io.save import write_model
    from tflite_types.rewriting.pipeline import run
    from tflite_types.rewriting.report import IncompleteError
    from tflite_types.targets import target_named

    try:
        result, report, layout = run(model, passes, settings)
    except (IncompleteError, QualityError) as error:
        if error.report is None:
            raise
        return _Done(error.report, refusal=str(error))
    with result:
        if out is None:
            return _Done(report)
        stated = header_of(result, settings.target.name) if header else None
        file_size = write_model(result, layout.write, out, stated)
        if header and not settings.target.builds and not runs_on(result, target_named("tflm")):
            output.complain(
                "warning",
                "it does not pass `check` for TFLite Micro. For a device, add --target and --fix.",
            )
    return _Done(report, None, out if isinstance(out, str) else "to standard output", file_size)


def _show_outcome(done: _Done) -> None:
    before, after = done.report.bytes_before, done.report.bytes_after
    sizes = f"{size(before)} -> {size(after)} ({after / before:.0%})"
    if done.file_size is not None and done.file_size != after:
        sizes += f", in a file of {size(done.file_size)}"
    ending = (
        f"Wrote {done.written}: {sizes}"
        if done.written
        else f"Nothing written. It would be {sizes}."
    )
    output.say(ending, style="bold")
    report = done.report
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


def _show_header(model: Model, out: Path, header: bool) -> None:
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


def _warn_of_length(model: Model, out: Path, length: int) -> None:
    from tflite_types.io.containers.base import nesting
    from tflite_types.io.containers.c_array import language

    levels = nesting(model.source) if language(out) else []
    if any(level.container.length_is_elsewhere(level.index) for level in levels):
        output.complain(
            "warning",
            f"{out}: the model now has {length} bytes. The source did not give its length; "
            "if a header does, change it there.",
        )


def _show(report: Report, asked: bool) -> None:
    def entry(text: str, names: list[str]) -> None:
        output.say(f"{len(names):,}x {text}" if names else text, indent=2)
        if names:
            output.say(some(list(dict.fromkeys(names))), indent=6, style="dim")

    nothing = "Nothing changed." if asked else "Nothing changed: the model was only repacked."
    output.say("Changed" if report.changed else nothing, style="bold")
    for change in report.changes:
        entry(change.message + " (lossy)" * change.lossy, change.names)
    for record in report.boundary:
        shape = str(list(record["shape"])) if record["reshaped"] else None
        now = ", ".join(filter(None, [record["type"].lower(), shape, quantization_text(record)]))
        output.say(f"{record['side']} {short(record['name'], 64)} is now {now}", indent=2)
    if report.skipped:
        output.say("Left as it was", style="bold")
    for skip in report.skipped:
        entry(skip.reason, skip.names)
    if report.placement:
        output.say(f"{report.placement}.")
        for group in report.placement.on_host[:_HOST_GROUPS_SHOWN]:
            output.say(f"It leaves {group.count}x {group.operator}: {group.reason}.", indent=2)
    if report.arena_before or report.arena_after:
        arenas = report.arena_before, report.arena_after
        before, after = (size(arena.needed) if arena else "unknown" for arena in arenas)
        output.say(f"Arena on TFLite Micro: {before} -> {after}.")
