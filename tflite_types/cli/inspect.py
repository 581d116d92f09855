"""`inspect`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import tflite_types as tt
from tflite_types.cli import options, output
from tflite_types.cli.boundary import boundary_lines
from tflite_types.cli.cost import show_cost
from tflite_types.cli.options import open_input, take_model
from tflite_types.text import counted, quantization_text, shape_text, size, some

if TYPE_CHECKING:
    from tflite_types.io.load import Input

_FACT_WIDTH = 68
_SHOWN = 4
"""Signatures, their arguments or described tensors in the default view, which fits one screen."""


_COMPILED = (
    "for {}. It runs only there, and its layers and weights are sealed. "
    "To see or change them, use the file that was compiled."
)


@click.command("inspect", epilog=options.MODEL_HELP)
@options.model
@options.flag("--tensors", "List every tensor.")
@options.flag("--ops", "List every operator.")
@options.flag("--cost", "Count multiply-accumulates and TFLite Micro's arena, by layer.")
@options.value(
    "--target", "NAME", "With --cost, the build: tflm (all), cortex-m4, esp32 and so on."
)
@options.flag("--resolver", "Print the C++ operator resolver for TFLite Micro.")
@options.html
@options.member
@options.json
def command(
    path: str,
    tensors: bool,
    ops: bool,
    cost: bool,
    target: str | None,
    resolver: bool,
    html: str | None,
    member: str | None,
    json: bool,
) -> None:
    """Show a model's types, operators, sizes and metadata.

    \b
    Examples:
      tflite-types inspect model.tflite
      tflite-types inspect model.tflite --tensors | grep int64
      tflite-types inspect model.tflite --cost --target cortex-m4
      tflite-types inspect model.tflite --resolver > resolver.inc
      tflite-types inspect bundle.task --member detector.tflite
    """
    from tflite_types.io.listings import operator_records, tensor_records

    if target and html:
        raise tt.UsageError("--html shows every target, so it does not go with --target.")
    if target and not cost:
        raise tt.UsageError(
            "--target goes with --cost. To judge a model for a target, use `check`."
        )
    with open_input(path) as opened:
        detailed = tensors or ops or cost or resolver or html
        if len(opened.members) > 1 and member is None and not detailed:
            _list_members(opened, json)
            return
        model = take_model(opened, member)
    with model:
        found = tt.inspect(model)
        for warning in found.warnings:
            output.complain("warning", f"{model.name}: {warning}")
        details = _Details(
            tensor_records(model) if tensors else None,
            operator_records(model) if ops else None,
            _resolver(model) if resolver else None,
            tt.cost(model, target=target or "tflm") if cost else None,
        )
        if html:
            with output.showing_progress():
                tt.save_html(model, html)
        if json:
            _emit(found, details)
        else:
            _print(model.name, found, details)


class _Details(NamedTuple):
    """What the flags add to the summary. Each is None unless it was asked for."""

    tensors: Iterator[dict[str, Any]] | None
    operators: Iterator[dict[str, Any]] | None
    resolver: tt.Resolver | None
    cost: tt.Cost | None


def _resolver(model: tt.Model) -> tt.Resolver:
    setup = tt.micro_resolver(model)
    if setup.missing:
        output.complain("warning", f"{model.name}: TFLite Micro lacks {', '.join(setup.missing)}")
    return setup


def _emit(found: tt.Summary, details: _Details) -> None:
    from tflite_types.io.records import plain

    record = dict(vars(found))
    if details.tensors:
        record["tensors"] = list(details.tensors)
    if details.operators:
        record["operators"] = list(details.operators)
    if details.cost:
        record |= plain(details.cost)
    if details.resolver:
        record["resolver"] = vars(details.resolver)
    output.emit_json(record)


def _print(name: str, found: tt.Summary, details: _Details) -> None:
    if details.resolver:
        output.lines(details.resolver.code.splitlines())
    else:
        _show(name, found)
    if details.tensors:
        output.heading("Tensors (subgraph:index, type, shape, constant bytes, name, quantization)")
        output.lines(map(_tensor_line, details.tensors))
    if details.operators:
        output.heading("Operators (subgraph:index, name, version, tensor indices, types)")
        output.lines(map(_operator_line, details.operators))
    if details.cost:
        show_cost(details.cost)


def _list_members(opened: Input, json: bool) -> None:
    if json:
        output.emit_json({"members": [{"name": m.name, "size": m.size} for m in opened.members]})
        return
    output.say(f"{opened.name}: {counted(len(opened.members), 'model')}", style="bold")
    output.lines(f"  {size(m.size):>10}  {m.name}" for m in opened.members)
    output.say("Pick one with --member NAME.")


def _tensor_line(record: dict[str, Any]) -> str:
    stored = size(record["bytes"]) if record["constant"] else "-"
    notes = ", ".join(filter(None, [quantization_text(record), "sparse" * record["sparse"]]))
    place = f"{record['subgraph']}:{record['index']}"
    kind = f"{record['type'].lower():<8} {shape_text(record):<16}"
    line = f"  {place:<7} {kind} {stored:>10}  {record['name']}"
    return f"{line}  ({notes})" if notes else line


def _operator_line(record: dict[str, Any]) -> str:
    place = f"{record['subgraph']}:{record['index']}"
    wiring = f"{record['inputs']} -> {record['outputs']}"
    kind = f"{record['name']:<18} v{record['version']:<2}"
    settings = (f"{name}={_setting(value)}" for name, value in record["custom_options"].items())
    return f"  {place:<7} {kind} {wiring}  {record['types']}  {' '.join(settings)}".rstrip()


def _setting(value: object) -> str:
    return (
        f"{value:.6g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def _show(name: str, found: tt.Summary) -> None:
    operators = counted(sum(found.operator_counts.values()), "operator")
    graphs = f" in {found.subgraph_count} subgraphs" if found.subgraph_count > 1 else ""
    facts = f"{found.scheme}, {size(found.size)}"
    fits = len(f"{name}: {facts}") <= output.width()
    output.say(f"{name if fits else os.path.basename(name)}: {facts}", style="bold")
    output.say(f"{operators} and {counted(found.tensor_count, 'tensor')}{graphs}")
    output.say()
    if lines := boundary_lines(found, output.width()):
        output.lines(lines)
        output.say()
    output.labelled([row for row in _facts(found) if row[1]])


def _facts(found: tt.Summary) -> list[tuple[str, str]]:
    def versions(name: str) -> str:
        if name in found.custom_operators:
            return "custom"
        return "v" + "/".join(map(str, found.operator_versions[name]))

    operators = [f"{n}x {name} ({versions(name)})" for name, n in found.operator_counts.items()]
    parts = found.byte_shares
    runtime = found.min_runtime and f"TensorFlow Lite {found.min_runtime} or later"
    if runtime and found.declared_min_runtime not in (None, found.min_runtime):
        runtime += f" (the file says {found.declared_min_runtime})"
    return [
        *_packed("Operators", operators),
        *_packed(
            "Bytes",
            [f"{name} {size(n)} ({n / found.size:.0%})" for name, n in parts.items()],
        ),
        ("Runtime", runtime or ""),
        ("Compiled", _COMPILED.format(found.compiled_for) if found.compiled_for else ""),
        (
            "Backend",
            " or ".join(found.backend_constraint) + " only" * bool(found.backend_constraint),
        ),
        ("State", f"kept from one run to the next: {some(found.state)}" if found.state else ""),
        *_packed("Signatures", _signatures(found)),
        ("Metadata", ", ".join(found.metadata)),
        ("Files", ", ".join(found.associated_files)),
        *_described(found.model_metadata or {}),
    ]


def _signatures(found: tt.Summary) -> list[str]:
    """The names of a single one stand beside its inputs and outputs."""
    items = [
        f"{s['key']}({some(list(s['inputs']), _SHOWN)}) -> {some(list(s['outputs']), _SHOWN)}"
        if s["subgraph"] or len(found.signatures) > 1
        else s["key"]
        for s in found.signatures
    ]
    return items if len(items) <= _SHOWN else [some([s["key"] for s in found.signatures], _SHOWN)]


def _packed(title: str, items: list[str]) -> list[tuple[str, str]]:
    """A list as rows of the summary, broken between items and not inside them."""
    lines: list[str] = []
    for item in [f"{item}," for item in items[:-1]] + items[-1:]:
        if lines and len(lines[-1]) + len(item) < _FACT_WIDTH:
            lines[-1] += f" {item}"
        else:
            lines.append(item)
    return [("" if number else title, line) for number, line in enumerate(lines)]


def _described(metadata: dict[str, Any]) -> list[tuple[str, str]]:
    """TFLITE_METADATA in a few lines; --json has all of it."""
    import textwrap

    title = [metadata.get(key) for key in ("name", "version", "author")]
    rows = [
        ("Model", ", ".join(filter(None, title))),
        ("", textwrap.shorten(metadata.get("description", ""), 130)),
    ]
    for graph in metadata.get("subgraph_metadata", [])[:1]:
        for side in ("input", "output"):
            for tensor in graph.get(f"{side}_tensor_metadata", [])[:_SHOWN]:
                facts = []
                for unit in tensor.get("process_units", []):
                    settings = unit.get("options", {})
                    if "mean" in settings:
                        mean, std = _numbers(settings["mean"]), _numbers(settings.get("std", []))
                        facts.append(f"normalized with mean {mean}, std {std}")
                if (stats := tensor.get("stats", {})).get("min") and stats.get("max"):
                    facts.append(f"range {_numbers(stats['min'])} to {_numbers(stats['max'])}")
                facts += [file.get("name", "") for file in tensor.get("associated_files", [])]
                about = textwrap.shorten(tensor.get("description", ""), 48).rstrip(".")
                text = "; ".join(filter(None, facts)) or about
                rows.append((f"  {side}", text and f"{tensor.get('name', '')}: {text}"))
    return rows


def _numbers(values: list[float | None]) -> str:
    return "/".join("not finite" if value is None else f"{value:g}" for value in values)
