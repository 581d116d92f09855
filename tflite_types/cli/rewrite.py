"""`rewrite`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from tflite_types.advice import UNNAMED_TARGET
from tflite_types.cli import options, output, rewrite_report, sample_data
from tflite_types.cli.rewrite_report import Written, write
from tflite_types.errors import QualityError, UsageError

if TYPE_CHECKING:
    from tflite_types.graph.model import Model
    from tflite_types.io.save import Destination
    from tflite_types.rewriting.attempt import Rewritten
    from tflite_types.rewriting.options import Options
    from tflite_types.rewriting.report import Report
    from tflite_types.rewriting.settings import Settings


_WEIGHTS = ("float32", "float16", "bfloat16", "int8", "int4", "int2")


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
@options.type_("--activations", "Compute in", "float32", "int8", "int16")
@options.value("--cast", "FROM:TO", "Retype every tensor of one type. Repeatable.", multiple=True)
@options.value("--only", "REGEX", "Change only matching tensors or operators.", multiple=True)
@options.value("--skip", "REGEX", "Leave matching tensors or operators.", multiple=True)
@options.heading("Inputs and outputs")
@options.boundary
@options.value(
    "--range",
    "NAME=MIN:MAX",
    "The real range of a float input or output that becomes an integer. Repeatable.",
    multiple=True,
)
@options.shape
@options.heading("Samples")
@options.calibration
@sample_data.flags
@options.heading("Accuracy")
@options.effort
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
    from tflite_types.io.save import header_beside, require_whole_container
    from tflite_types.language.backends import target_for
    from tflite_types.rewriting.effort import effort_named
    from tflite_types.rewriting.settings import Settings
    from tflite_types.targets import target_named

    if not out and not dry_run:
        raise UsageError("name the output file with -o OUT, or use --dry-run")
    if out:
        options.require_not_samples(out, changes["calibration"], verify)
    if header:
        header_beside(Path(out or "-"))
    asked = replace(_options(changes, min_sqnr, verify), pixels=sample_flags.pixels)
    target_named(target, runtime)  # A mistake in the options comes before one in the files.
    spent, changing = effort_named(effort), bool(asked.passes() or metadata_from)
    calibration, judged = _samples(asked, verify, no_verify, sample_flags)
    named, pixels = target is not UNNAMED_TARGET, sample_flags.pixels
    asked = replace(asked, calibration=calibration)

    def settings(model: Model) -> Settings:
        own = target_for(model, target, runtime)
        return Settings(own, strict, spent, judged, min_sqnr, pixels, named, custom_op)

    with (
        options.destination(None if dry_run else out, json) as destination,
        options.open_rewritten(path, metadata_from, member) as (models, original),
    ):
        asked, model = replace(asked, metadata_from=original), next(iter(models.values()))
        if len(models) > 1:
            require_whole_container(model, destination)
            with output.showing_progress():
                by_name = _rewrite_members(models, asked, settings)
            by_name = _under_strict(by_name) if strict else by_name
            outcomes = list(by_name.values())
            _finish_members(by_name, _write_members(outcomes, destination), changing, json)
        else:
            with output.showing_progress():
                outcomes = [outcome] = [_rewrite(model, asked, settings(model))]
            written = None
            if outcome.result and destination is not None:
                written = write(outcome.result, settings(model).target, destination, header)
            _finish_one(model, outcome, written, changing, header, json)
    _conclude(outcomes, asked.fix)


def _conclude(outcomes: Sequence[_Outcome], fixing: bool) -> None:
    for warning in dict.fromkeys(text for each in outcomes for text in each.report.warnings):
        output.complain("warning", warning)
    if refusal := next((each.refusal for each in outcomes if each.refusal), None):
        output.complain("error", refusal)
    sys.exit(1 if refusal or (fixing and any(each.report.errors for each in outcomes)) else 0)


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


class _Outcome(NamedTuple):
    report: Report
    result: Rewritten | None = None
    """It stays open until the command ends."""
    refusal: str | None = None


def _rewrite(model: Model, asked: Options, settings: Settings) -> _Outcome:
    from tflite_types.rewriting.pipeline import run
    from tflite_types.rewriting.report import IncompleteError

    try:
        result = run(model, asked.passes(), settings)
    except (IncompleteError, QualityError) as error:
        if error.report is None:
            raise
        return _Outcome(error.report, refusal=str(error))
    click.get_current_context().with_resource(result.model)
    return _Outcome(result.report, result)


def _finish_one(
    model: Model, outcome: _Outcome, written: Written | None, asked: bool, header: bool, json: bool
) -> None:
    from tflite_types.io.records import plain

    report = outcome.report
    if json:
        output.emit_json(plain(report) | {"written": written and written.name})
    else:
        rewrite_report.show_outcome(report.bytes_before, report.bytes_after, written)
        rewrite_report.show_verdict(report)
        rewrite_report.show_changes(report, asked)
        if written:
            rewrite_report.show_header(model, Path(written.name), header)
    if written and report.bytes_after != report.bytes_before:
        rewrite_report.warn_of_length(model, Path(written.name), report.bytes_after)


def _rewrite_members(
    models: dict[str, Model], asked: Options, settings: Callable[[Model], Settings]
) -> dict[str, _Outcome]:
    """The samples are for the language model. The others go first, since they are quick."""
    from tflite_types.language.layout import layout_of

    mains = [name for name, model in models.items() if layout_of(model)]
    if not mains and (asked.calibration or settings(next(iter(models.values()))).has_samples):
        raise UsageError("the samples can be for only one of the models. Name it with --member.")
    outcomes = {}
    for name in sorted(models, key=mains.__contains__):
        own, how = asked, settings(models[name])._replace(strict=False)
        if name not in mains:
            own, how = asked.without_samples(), how._replace(verify=how.always_runs or how.verify)
        outcomes[name] = _rewrite(models[name], own, how)
        if outcomes[name].refusal:
            break
    return outcomes


def _write_members(outcomes: Sequence[_Outcome], out: Destination | None) -> Written | None:
    from tflite_types.io.save import write_members

    results = [outcome.result for outcome in outcomes if outcome.result]
    if out is None or len(results) < len(outcomes):
        return None
    with output.showing_progress():
        return Written.to(out, write_members({r.model: r.layout.write for r in results}, out))


def _under_strict(outcomes: dict[str, _Outcome]) -> dict[str, _Outcome]:
    """It is enough that one model changes, but each has to meet the request."""
    changed = any(outcome.report.changed for outcome in outcomes.values())
    problem = "the request is met only partly" if changed else "nothing would change"
    return {
        name: outcome
        if outcome.refusal or (changed and outcome.report.complete)
        else _Outcome(outcome.report, refusal=f"{name}: --strict: {problem}")
        for name, outcome in outcomes.items()
    }


def _finish_members(
    outcomes: dict[str, _Outcome], written: Written | None, asked: bool, json: bool
) -> None:
    from tflite_types.io.records import plain

    reports = {name: outcome.report for name, outcome in outcomes.items()}
    if json:
        members = [{"member": name} | plain(report) for name, report in reports.items()]
        output.emit_json({"members": members, "written": written and written.name})
        return
    before = sum(report.bytes_before for report in reports.values())
    after = sum(report.bytes_after for report in reports.values())
    rewrite_report.show_outcome(before, after, written)
    for name, report in reports.items():
        output.heading(f"{name}: {rewrite_report.sizes(report.bytes_before, report.bytes_after)}")
        rewrite_report.show_verdict(report)
        rewrite_report.show_changes(report, asked)
