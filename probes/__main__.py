"""`python -m probes [OP...]` compares the operator table with the installed runtimes."""

import argparse
import sys
from dataclasses import fields

from probes import sweep, table
from probes.worker import ENGINES, Worker, installed


def _trace(engine, variant, case, outcome, reply):
    changes = [
        f"{field.name}={getattr(variant, field.name)}"
        for field in fields(variant)[4:]
        if getattr(variant, field.name) != field.default
    ]
    message = " ".join(reply.message.split()) if outcome == sweep.FAILS else ""
    print(case.node.operator, engine, f"[{case.form}]", *changes, outcome, message[:300])


def main():
    parser = argparse.ArgumentParser(prog="python -m probes", description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="OP", help="default: all")
    parser.add_argument("--write", action="store_true", help="update the table")
    parser.add_argument("--verbose", action="store_true", help="print every case and its error")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.operators if name not in table.DEFINITIONS]:
        parser.error(f"unknown operators: {', '.join(unknown)}")
    tables = {runtime: table.load(runtime) for runtime in ENGINES if installed(runtime)}
    for runtime in ENGINES.keys() - tables.keys():
        print(f"{runtime} is not installed; its table is left alone", file=sys.stderr)

    differs = False
    with Worker() as worker:
        for name in arguments.operators or table.DEFINITIONS:
            measured = sweep.measure(worker, name, tables, _trace if arguments.verbose else None)
            for runtime, section in measured.items():
                differs |= _record(tables[runtime]["operators"], runtime, name, section)
    if arguments.write:
        for runtime, content in tables.items():
            table.save(runtime, content)
    return int(differs and not arguments.write)


def _record(operators, runtime, name, section):
    """Put what was measured in a table; print how that differs, and return whether it does."""
    lines = table.differences(operators.pop(name, None), section)
    for line in lines:
        print(name, runtime, line)
    if section is not None:
        operators[name] = section
    return bool(lines)


if __name__ == "__main__":
    sys.exit(main())
