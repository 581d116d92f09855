"""`extract`."""

from __future__ import annotations

import click

from tflite_types.cli import options, output
from tflite_types.cli.options import open_model
from tflite_types.errors import UsageError
from tflite_types.text import counted, size


@click.command("extract", epilog=options.MODEL_HELP)
@options.model
@options.out(
    required=True,
    help="An .npz or .safetensors for the weights, a .tflite, .json or C file for the model, "
    "or a folder for its associated files. - is the model on standard output.",
)
@options.flag("--dequantize", "Write real values, not integers with scales.")
@options.flag("--no-weights", "Leave the data out of a .json, which is then only for reading.")
@options.header
@options.member
@options.json
def command(
    path: str,
    out: str,
    dequantize: bool,
    no_weights: bool,
    header: bool,
    member: str | None,
    json: bool,
) -> None:
    """Take out the weights, the label files, or the model itself.

    \b
    Examples:
      tflite-types extract model.tflite -o weights.npz --dequantize
      tflite-types extract model.tflite -o labels/
      tflite-types extract model.tflite -o model.json
      tflite-types extract bundle.task --member detector.tflite -o detector.tflite
      tflite-types extract model_data.cc -o model.tflite
    """
    from tflite_types.exporting.extract import extract, write_alone

    if not out or (out == "-" and (dequantize or no_weights)):
        raise UsageError("name a file or a folder with -o OUT")
    if out == "-":
        with options.destination(out, json) as stream, open_model(path, member) as model:
            assert stream
            write_alone(model, stream, header)
        return
    with open_model(path, member) as model, output.showing_progress():
        found = extract(model, out, dequantize=dequantize, header=header, weights=not no_weights)
    for reason in found.skipped:
        output.complain("warning", f"{model.name}: left out: {reason}")
    if json:
        output.emit_json(vars(found))
        return
    output.lines(
        f"  {file['file']}" + f"  (from {file['name']})" * (file["file"] != file["name"])
        for file in found.files
    )
    what = {
        "weights": counted(len(found.tensors), "tensor"),
        "files": counted(len(found.files), "file"),
        "model": "the model",
    }
    output.say(f"Wrote {out}: {what[found.kind]}, {size(found.size)}", style="bold")
