"""Turn the .fbs files into the typed classes and field tables in tflite_types/format/_generated.

flatc parses the schema; this script reads its reflection output. `--check` writes nothing and
fails if the committed code is stale.
"""

import argparse
import sys
import textwrap
from graphlib import TopologicalSorter
from pathlib import Path

from reflection import BaseType, reflect

HERE = Path(__file__).parent
OUTPUT = HERE.parent / "tflite_types" / "format" / "_generated"

SCALARS = {
    BaseType.Bool: ("?", "bool"),
    BaseType.Byte: ("i1", "int"),
    BaseType.UByte: ("u1", "int"),
    BaseType.Short: ("<i2", "int"),
    BaseType.UShort: ("<u2", "int"),
    BaseType.Int: ("<i4", "int"),
    BaseType.UInt: ("<u4", "int"),
    BaseType.Long: ("<i8", "int"),
    BaseType.ULong: ("<u8", "int"),
    BaseType.Float: ("<f4", "float"),
    BaseType.Double: ("<f8", "float"),
}


def members(enum):
    return {member.value: member.name for member in enum.values}


def describe(schema, field):
    """Return a field's annotation, default, kind, further Field arguments and the tables used."""
    type_ = field.type
    vector = type_.base == BaseType.Vector
    base = type_.element if vector else type_.base
    if base == BaseType.String:
        if vector:
            return "Sequence[str]", "NO_ITEMS", "STRINGS", "", []
        return "str", "NO_TEXT", "STRING", "", []
    if base == BaseType.Obj:
        table = schema.tables[type_.index].name
        if vector:
            return f"Sequence[{table}]", "NO_ITEMS", "TABLES", f", tables=({table},)", [table]
        return f"{table} | None", "None", "TABLE", f", tables=({table},)", [table]
    if base == BaseType.Union:
        tables = list(members(schema.enums[type_.index]).values())[1:]
        return "Table | None", "None", "UNION", f", tables=({', '.join(tables)},)", tables
    return describe_numbers(schema, field, base, vector)


def describe_numbers(schema, field, base, vector):
    """`describe`, for a number or a vector of numbers."""
    type_ = field.type
    attributes = {attribute.name: attribute.value for attribute in field.attributes}
    dtype, annotation = SCALARS[base]
    extra = f', dtype="{dtype}"'
    value = field.default_real if annotation == "float" else field.default_integer
    default = repr(bool(value) if annotation == "bool" else value)
    if type_.index >= 0:
        enum = schema.enums[type_.index]
        annotation = enum.name
        default = f"{annotation}.{members(enum)[value]}"
        extra += f", enum={annotation}"
    if not vector:
        return annotation, default, "SCALAR", extra, []
    if "force_align" in attributes:
        extra += f", align={int(attributes['force_align'])}"
    if "lazy" in attributes:
        return "bytes | None", "None", "BLOB", extra, []
    if "array" in attributes:
        return "Array", "NO_ARRAY", "ARRAY", extra, []
    if base == BaseType.UByte:
        return "bytes | None", "None", "BYTES", extra, []
    return f"tuple[{annotation}, ...]", "NO_ITEMS", "TUPLE", extra, []


def table_source(schema, table):
    """Return the lines of a table's class, and the tables that must be defined before it."""
    fields = sorted(table.fields, key=lambda field: field.slot)
    # A union's tag is not a field of the class: it follows from the type of the value.
    fields = [field for field in fields if field.type.base != BaseType.UType]
    names = [field.name for field in fields]
    specs, parameters, needs = [], [], []
    for name, field in zip(names, fields, strict=True):
        annotation, default, kind, extra, tables = describe(schema, field)
        specs.append(f'        Field("{name}", {field.slot}, Kind.{kind}, {default}{extra}),')
        parameters.append(f"        {name}: {annotation} = {default},")
        needs += tables
    lines = [f"class {table.name}(Table):", f"    __slots__ = {tuple(sorted(names))!r}"]
    if fields:
        lines += ["    FIELDS = (", *specs, "    )", ""]
        lines += ["    def __init__(", "        self,", *parameters, "    ) -> None:"]
        lines += [f"        self.{name} = {name}" for name in names]
    return lines, needs


def module_source(path):
    schema = reflect(path)
    blocks = [
        [
            f'"""Generated from schema/{path.name} by schema/generate.py. Do not edit."""',
            "",
            "# fmt: off",
            "from __future__ import annotations",
            "",
            "from collections.abc import Sequence",
            "",
            "from tflite_types.format.table import (",
            "    NO_ARRAY, NO_ITEMS, NO_TEXT, Array, Field, Kind, OpenEnum, Table,",
            ")",
            "",
            f"IDENTIFIER = {schema.identifier.encode()!r}",
        ]
    ]
    for enum in schema.enums:
        if not enum.is_union:
            values = [f"    {name} = {value}" for value, name in members(enum).items()]
            blocks.append([f"class {enum.name}(OpenEnum):", *values])
    tables = {table.name: table_source(schema, table) for table in schema.tables}
    order = TopologicalSorter({name: needs for name, (_, needs) in tables.items()})
    blocks += [tables[name][0] for name in order.static_order()]
    names = [enum.name for enum in schema.enums if not enum.is_union] + list(tables)
    lines = textwrap.wrap(", ".join(f'"{name}"' for name in sorted(names)), 96)
    blocks.append(["__all__ = [", *(f"    {line}" for line in lines), "]"])
    return "\n\n\n".join("\n".join(block) for block in blocks) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    for path in sorted(HERE.glob("*.fbs")):
        source, target = module_source(path), OUTPUT / f"{path.stem}.py"
        if not check:
            target.write_text(source, encoding="utf-8", newline="\n")
        elif target.read_text(encoding="utf-8") != source:
            sys.exit(f"{target} is stale: run python schema/generate.py")


if __name__ == "__main__":
    main()
