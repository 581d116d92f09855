"""`check`."""

from __future__ import annotations

import sys

import click

import tflite_types as tt
from tflite_types.cli import options, output
from tflite_types.cli.options import open_model
from tflite_types.text import counted


@click.command("check", epilog=options.MODEL_HELP)
@options.model
@options.target
@options.choice(
    "--require",
    ("integer", "float", "accelerated"),
    "Also fail on any float tensor, any quantized one, or any operator that the accelerator "
    "does not take. Repeatable.",
    multiple=True,
)
@options.value("--max-arena", "SIZE", "Also fail if TFLite Micro needs more RAM, such as 64K.")
@options.runtime
@options.custom_op
@options.member
@options.json
def command(
    path: str,
    target: str,
    require: tuple[str, ...],
    max_arena: str | None,
    runtime: str | None,
    custom_op: tuple[str, ...],
    member: str | None,
    json: bool,
) -> None:
    """Say whether a model will load and compute correctly.

    Nothing is run. Exits 1 on any error; a warning is off-specification, but tolerated.

    \b
    Examples:
      tflite-types check model.tflite --target tflm --max-arena 64K
      tflite-types check model.tflite --target gpu --require accelerated
      tflite-types check model.tflite --require integer --runtime 2.14
    """
    from tflite_types.io.containers.base import nesting
    from tflite_types.io.records import plain
    from tflite_types.language.backends import target_for

    with open_model(path, member) as model:
        result = tt.check(
            model,
            target=target,
            require=require,
            runtime=runtime,
            custom_ops=custom_op,
            max_arena=max_arena,
        )
    for name in sorted(set(custom_op) - {op.name for op in model.operators() if op.is_custom}):
        output.complain("warning", f"--custom-op {name} has no effect: the model has no such one")
    if json:
        output.emit_json(plain(result))
    else:
        # A remedy's options are enough, unless the name of the output decides what is kept.
        files = options.rewrite_arguments(path, member, model)
        rewrite = f"rewrite {files}" if nesting(model.source) else "rewrite"
        _show(model.name, result, target_for(model, target, runtime).title, runtime, rewrite)
    sys.exit(0 if result.ok else 1)


def _show(name: str, result: tt.CheckResult, title: str, runtime: str | None, rewrite: str) -> None:
    causes: dict[tuple[str, str, str | None], list[tt.Finding]] = {}
    for finding in result.findings:
        causes.setdefault((finding.severity, finding.code, finding.remedy), []).append(finding)
    for (severity, code, _), findings in causes.items():
        count = sum(finding.count for finding in findings)
        others = f", and {count - 1:,} more like it" if count > 1 else ""
        output.say(f"{severity} [{code}] {findings[0].location}{others}", style=severity)
        for message in dict.fromkeys(finding.message for finding in findings):
            output.say(f"{message}.", indent=2)
        where = f"--target {result.target}" + (f" --runtime {runtime}" if runtime else "")
        for number, remedy in enumerate(findings[0].remedies):
            output.lines([f"  {'Or else' if number else 'Remedy'}: {rewrite} {remedy} {where}"])
        output.say()
    if result.placement:
        output.say(f"{result.placement}.")
    if result.arena:
        output.say(f"It needs an arena of {result.arena.needed:,} bytes.")
    errors = sum(finding.severity == "error" for finding in result.findings)
    tally = f"{counted(errors, 'error')}, {counted(len(result.findings) - errors, 'warning')}"
    verdict = "passes" if result.ok else "fails"
    output.say(
        f"{name} {verdict} for {title}: {tally}.",
        style="ok" if result.ok else "error",
    )
