"""`annotate`."""

from __future__ import annotations

import os
import re
from typing import Any

import click

from tflite_types.cli import options, output
from tflite_types.errors import UsageError
from tflite_types.text import size, some


@click.command("annotate", epilog=options.MODEL_HELP)
@options.model
@options.out(required=True, help="Where to write; it may be MODEL. - is standard output.")
@options.value(
    "--labels",
    "[LOCALE=]FILE",
    "One label in each line. Repeat it with a locale for other languages, as in de=labels_de.txt.",
    multiple=True,
    type=options.FILE,
)
@options.value("--labels-for", "OUTPUT", "The output that they are for, if several fit.")
@options.value(
    "--pixels",
    "MIN:MAX",
    "What an image input takes for black and white, such as -1:1; or imagenet.",
)
@options.value("--sample-rate", "HZ", "The input is sound at this rate.", type=int)
@options.value("--name", "TEXT", "The model's name.")
@options.value("--description", "TEXT", "What it does.")
@options.value("--version", "TEXT", "Its version.")
@options.value("--author", "TEXT", "Who made it.")
@options.value("--license", "TEXT", "Its licence.")
@options.value(
    "--file", "FILE", "Any other file to pack. Repeatable.", multiple=True, type=options.FILE
)
@options.member
@options.json
def command(
    path: str,
    out: str,
    labels: tuple[str, ...],
    file: tuple[str, ...],
    member: str | None,
    json: bool,
    **described: Any,
) -> None:
    """Add metadata and labels, for MediaPipe Tasks, ML Kit and Android Studio.

    Of a model that has metadata, only what is named changes.

    \b
    Examples:
      tflite-types annotate model.tflite -o out.tflite --labels labels.txt --pixels -1:1
      tflite-types annotate sound.tflite -o out.tflite --labels labels.txt --sample-rate 16000
      tflite-types annotate model.tflite -o model.tflite --version 1.2
    """
    from tflite_types.exporting.save import save
    from tflite_types.io.records import plain
    from tflite_types.rewriting.passes.annotate import Annotate
    from tflite_types.rewriting.pipeline import rewrite

    by_locale = _by_locale(labels)
    step = Annotate(labels=by_locale or None, files=file, **described)
    for given in (*by_locale.values(), *file):
        if os.path.exists(out) and os.path.exists(given) and os.path.samefile(out, given):
            raise UsageError(f"{out}: cannot write it: it is one of the files to pack")
    with options.destination(out, json) as destination, options.open_model(path, member) as model:
        result, report = rewrite(model, step, verify=False)
        with result:
            written = save(result, destination or out)
        if json:
            output.emit_json(plain(report) | {"written": out})
        else:
            output.say(f"Wrote {out}: {size(written)}", style="bold")
            for change in report.changes:
                output.say(
                    change.message + f": {some(change.names)}" * bool(change.names), indent=2
                )
            if not report.changes:
                output.say("Nothing changed: the metadata already says that.", indent=2)
    for warning in report.warnings:
        output.complain("warning", warning)


def _by_locale(given: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given:
        match = (
            None
            if os.path.exists(text)
            else re.fullmatch(r"([A-Za-z]{2,3}(?:[-_]\w+)*)=(.+)", text)
        )
        locale, path = match.groups() if match else ("", text)
        if locale in found:
            raise UsageError(
                "--labels is given twice for one language. Give each other one its locale, as in "
                "de=FILE; for another output, annotate again."
            )
        found[locale] = path
    return found
