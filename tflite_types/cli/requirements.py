"""`requirements`."""

from __future__ import annotations

import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

import tflite_types as tt
from tflite_types.cli import options, output
from tflite_types.cli.options import open_model
from tflite_types.text import counted, size, some

if TYPE_CHECKING:
    from tflite_types.checking.placement import Placement

_COLUMNS = {
    "int8": "i8",
    "int8-per-axis": "i8a",
    "uint8": "u8",
    "uint8-per-axis": "u8a",
    "int16": "i16",
    "int16-mlir": "i16m",
    "dynamic-range": "dyn",
    "weight-only": "wo",
    "float16": "f16",
    "sparse": "sp",
}
"""Headings short enough for every mode to fit 80 columns."""

_MAX_SPELLED_OUT = 3

_CELLS = {
    "swap": "swap is replaced by other operators",
    "?": "? is unverified",
    "-": "- has no weights to change",
}

_ABOUT_A_MODEL = (
    "ok",
    "blockers",
    "replaceable",
    "float_islands",
    "estimated_size",
    "rewrite_options",
    "command",
    "arena",
    "placement",
)


def _complete_operator(*arguments: Any) -> list[str]:
    from tflite_types.ops.definition import DEFINITIONS

    return options.completing(*sorted(DEFINITIONS))(*arguments)


@click.command("requirements", epilog=options.MODEL_HELP)
@click.argument("path", metavar="[MODEL]", type=options.FILE, required=False)
@options.value(
    "--mode",
    "MODE",
    f"{', '.join(_COLUMNS)}. Repeatable; by default all.",
    multiple=True,
    shell_complete=options.completing(*_COLUMNS),
)
@options.value(
    "--op",
    "OP",
    "Show one operator, operand by operand. Repeatable.",
    multiple=True,
    shell_complete=_complete_operator,
)
@options.target_or(converter="what the converter declares")
@options.member
@options.json
def command(
    path: str | None,
    mode: tuple[str, ...],
    op: tuple[str, ...],
    target: str,
    member: str | None,
    json: bool,
) -> None:
    """Say what each mode requires, and what blocks it.

    Exits 1 if a mode named by --mode is blocked.

    \b
    Examples:
      tflite-types requirements model.tflite
      tflite-types requirements model.tflite --mode int16 --target tflm
      tflite-types requirements --op CONV_2D
    """
    from tflite_types.language.backends import target_name
    from tflite_types.ops.definition import definition_named
    from tflite_types.reports.requirements.requirements import computing_operators, survey

    kinds, operators = [definition_named(name).name for name in op], list[str]()
    files = None
    if path is None:
        found = survey(None, list(mode), target)
        if member:
            output.complain("warning", "--member has no effect without a MODEL")
    else:
        with open_model(path, member) as model, output.showing_progress():
            target = target_name(model, target)
            found, operators = survey(model, list(mode), target), computing_operators(model)
            files = options.rewrite_arguments(path, member, model)
    details = {
        kind: {r.mode: vars(tt.operator_requirements(kind, r.mode, target=target)) for r in found}
        for kind in kinds
    }
    commands = {r.mode: _command(files, r) for r in found}
    if json:
        modes = {r.mode: _record(r, commands[r.mode], details) for r in found}
        output.emit_json({"target": found[0].target, "modes": modes})
    else:
        if path is not None:
            _show_model(operators, found, commands)
        elif not details:
            _show_modes(found)
        for name, by_mode in details.items():
            _show_operator(name, by_mode, target)
    sys.exit(1 if mode and any(r.ok is False for r in found) else 0)


def _record(found: tt.Requirements, command: str | None, details: dict[str, Any]) -> dict[str, Any]:
    from tflite_types.io.records import plain

    record: dict[str, Any] = plain(found) | {"command": command}
    if found.ok is None:
        record = {key: value for key, value in record.items() if key not in _ABOUT_A_MODEL}
    if details:
        record["operators"] = [kind for kind in found.operators if kind in details]
        record["operator_details"] = {
            kind: by_mode[found.mode] for kind, by_mode in details.items()
        }
    return record


def _title(target: str) -> str:
    from tflite_types.targets.modes import support_named

    return support_named(target).title


def _command(files: str | None, found: tt.Requirements) -> str | None:
    if files is None or found.rewrite_options is None:
        return None
    return f"tflite-types rewrite {files} {found.rewrite_options}"


def _show_modes(found: list[tt.Requirements]) -> None:

    output.say(f"Quantization modes on {_title(found[0].target)}", style="bold")
    for mode in found:
        output.heading(f"{mode.mode} (requires {', '.join(mode.required_types)})")
        types = f"activations {mode.activations}, weights {mode.weights}, bias {mode.bias}".lower()
        rows = [("Types", types), ("Zero points", mode.zero_points), ("Scales", mode.granularity)]
        rows.append((counted(len(mode.operators), "operator"), ", ".join(mode.operators) or "none"))
        output.table(None, rows)
    if found[0].unverified:
        output.say()
        output.say(f"Unverified, as no probe runs them: {', '.join(found[0].unverified)}")


def _show_model(
    operators: list[str], found: list[tt.Requirements], commands: dict[str, str | None]
) -> None:
    """The modes that nothing blocks come first. Among many modes, a blocked one gets one line."""
    shown: dict[str, str] = {}
    folded = [mode for mode in found if not mode.ok and len(found) > _MAX_SPELLED_OUT]
    for mode in sorted((mode for mode in found if mode not in folded), key=lambda m: not m.ok):
        output.say(f"{mode.mode}: {_outlook(mode)}", style="ok" if mode.ok else "error")
        same = shown.setdefault(repr((mode.blockers, mode.float_islands)), mode.mode)
        if same == mode.mode:
            _show_blockers(mode)
        elif mode.blockers:
            output.say(f"The same blockers as {same}.", indent=2)
        _show_way(mode, shown, commands[mode.mode])
    _show_folded(folded)
    output.say()
    _show_table(operators, found)


def _show_folded(blocked: list[tt.Requirements]) -> None:
    by_blockers: dict[str, list[str]] = {}
    for mode in blocked:
        counts = Counter[str]()
        for blocker in mode.blockers:
            counts[blocker.operator] += blocker.count
        named = some([f"{count}x {operator}" for operator, count in counts.items()])
        by_blockers.setdefault(named, []).append(mode.mode)
    for named, modes in by_blockers.items():
        output.say(f"{', '.join(modes)}: blocked by {named}", style="error")
    if blocked:
        output.say(f"For the reasons, name a mode, as in --mode {blocked[0].mode}.")


def _show_way(mode: tt.Requirements, shown: dict[str, str], command_line: str | None) -> None:
    """`shown` has the first mode with each placement."""
    for entry in mode.replaceable:
        how = ", ".join(filter(None, [entry.replacement, entry.error]))
        output.say(f"{entry.count}x {entry.operator} can be replaced: {how}", indent=2)
    if mode.placement:
        same = shown.setdefault(repr(mode.placement), mode.mode)
        _show_placement(mode.placement, as_in=None if same == mode.mode else same)
    if command_line:
        output.lines([f"  {command_line}"])


def _show_table(operators: list[str], found: list[tt.Requirements]) -> None:
    """Modes are spelled out, unless there are too many."""
    from tflite_types.reports.requirements.requirements import verdict

    output.say(f"Operators by mode on {_title(found[0].target)}", style="bold")
    modes = [mode.mode for mode in found]
    rows = [[name, *(verdict(mode, name) for mode in found)] for name in operators]
    if len(modes) > _MAX_SPELLED_OUT:
        key = ", ".join(f"{_COLUMNS[mode]}={mode}" for mode in modes)
        output.say(f"Columns: {key}", indent=2, style="dim")
        modes = [_COLUMNS[mode] for mode in modes]
    cells = {cell for row in rows for cell in row[1:]}
    if meanings := [meaning for cell, meaning in _CELLS.items() if cell in cells]:
        output.say(f"Cells: {'; '.join(meanings)}", indent=2, style="dim")
    output.table(["", *modes], rows or [["none"]])


def _outlook(mode: tt.Requirements) -> str:
    blocked = sum(blocker.count for blocker in mode.blockers)
    parts = [f"blocked by {counted(blocked, 'operator')}" if blocked else "ok"]
    if mode.estimated_size:
        parts.append(f"about {size(mode.estimated_size)}")
    if mode.arena:
        parts.append(f"arena {size(mode.arena.needed)}")
    return ", ".join(parts)


def _show_placement(placement: Placement, as_in: str | None) -> None:
    if not placement.on_host:
        output.say(f"{placement}.", indent=2)
    elif as_in:
        output.say(f"{placement}, as in {as_in}.", indent=2)
    else:
        output.say(f"{placement}. It leaves:", indent=2)
        by_reason: dict[str, list[str]] = {}
        for group in placement.on_host:
            by_reason.setdefault(group.reason, []).append(f"{group.count}x {group.operator}")
        for reason, operators in by_reason.items():
            output.say(f"{some(operators)}: {reason}", indent=4)


def _place(subgraph: int, node: int) -> str:
    return f"{subgraph}:{node}" if subgraph else str(node)


def _kinds(operators: dict[str, int]) -> str:
    few = len(operators) <= 2
    return "+".join(operators) if few else counted(sum(operators.values()), "operator")


def _show_blockers(mode: tt.Requirements) -> None:
    for blocker in mode.blockers:
        nodes = some(list(map(_place, blocker.subgraphs, blocker.nodes)), 5)
        output.say(
            f"{blocker.count}x {blocker.operator} (node {nodes}): {blocker.reason}", indent=2
        )
    islands = [
        f"{_kinds(i.operators)} at {_place(i.subgraph, i.nodes[0])}" for i in mode.float_islands
    ]
    if islands:
        output.say(
            f"{counted(len(islands), 'float island')} would remain: {some(islands)}", indent=2
        )


def _show_operator(name: str, by_mode: dict[str, dict[str, Any]], target: str) -> None:

    output.heading(f"{name} on {_title(target)}")
    rows = []
    for mode, found in by_mode.items():
        typed = [f"{o['name']} {o['types'][0].lower()}" for o in found["operands"] if o["types"]]
        state = {True: "yes", False: "no", None: "unverified"}[found["supported"]]
        rows.append(
            [mode, state, "; ".join(filter(None, [", ".join(typed), *found["constraints"]]))]
        )
    output.table(None, rows)
    operands = next(iter(by_mode.values()))["operands"]
    if operands:
        output.say()
        rows = [
            [o["side"], o["name"] + "?" * o["optional"], o["role"], " ".join(o["declared"])]
            for o in operands
        ]
        output.table(["", "Operand", "Role", "Types that the converter declares"], rows)
