"""Reads and writes the measured tables, one per runtime."""

import json
from functools import cache
from pathlib import Path

from tflite_types.ops.definition import DEFINITIONS

FOLDER = Path(__file__).resolve().parent.parent / "tflite_types" / "targets"
_WIDTH = 100


def load(runtime):
    return json.loads((FOLDER / f"{runtime}.json").read_text(encoding="utf-8"))


@cache
def lowest_version(operator):
    return load("litert")["operators"].get(operator, {}).get("versions", [1])[0]


def roles(operator, side, count):
    """The role of each of up to `count` operands on `side` ("inputs" or "outputs")."""
    declared = getattr(DEFINITIONS[operator], side)
    found = [operand.role for operand in declared]
    if declared and declared[-1].variadic:
        found += found[-1:] * count
    return found[:count]


def fixed_outputs(operator):
    """Scale and zero point, by the token of the output's type."""
    return {repr(type_): pair for type_, pair in DEFINITIONS[operator].fixed_outputs.items()}


def formatted(value, indent=0, lead=0):
    """JSON in which whatever fits a line is on one, so that a diff shows what changed."""
    flat, inner = json.dumps(value), " " * (indent + 1)
    if indent + lead + len(flat) < _WIDTH or not isinstance(value, dict | list):
        return flat
    if isinstance(value, dict):
        keys = {key: f"{json.dumps(key)}: " for key in value}
        lines = [text + formatted(value[key], indent + 1, len(text)) for key, text in keys.items()]
    else:
        lines = _filled([formatted(item, indent + 1) for item in value], _WIDTH - indent - 2)
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{' ' * indent}{flat[-1]}"


def _filled(items, width):
    lines = []
    for item in items:
        if lines and "\n" not in lines[-1] + item and len(f"{lines[-1]}, {item}") <= width:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return lines


def save(runtime, table):
    if "operators" in table:
        table = table | {"operators": dict(sorted(table["operators"].items()))}
    (FOLDER / f"{runtime}.json").write_text(formatted(table) + "\n", encoding="utf-8", newline="\n")


def facts(section):
    """A runtime's section as {subject: what was found}."""
    found = {"kernel": "absent" if section is None else "registered"}
    for key, value in (section or {}).items():
        if key == "scale_change":
            found |= {f"{key} [{token}]": outcome for token, outcome in value.items()}
        elif isinstance(value, dict):
            found |= {f"{key} [{form}]": outcome for outcome in value for form in value[outcome]}
        else:
            found[key] = value
    return found


def differences(recorded, measured):
    """One line for each fact on which two sections disagree."""
    old, new = facts(recorded), facts(measured)
    return [
        f"{subject}: table {old.get(subject)}, measured {new.get(subject)}"
        for subject in old | new
        if old.get(subject) != new.get(subject)
    ]
