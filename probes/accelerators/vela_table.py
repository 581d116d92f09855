"""Measures the forms on which Vela crashes, hangs or gives up, beyond those that rules foresee.

`python -m probes.accelerators.vela_table [OPERATOR...]` prints where the tables differ, and with
`--write` stores what it measured.
"""

import argparse
import json
from collections import defaultdict
from unittest import mock

import tflite_types as tt
from probes import build, sweep, table
from probes.accelerators import vela
from probes.operators import DEFINITIONS
from tflite_types.targets.accelerators.ethos_u.npu import Npu

PATHS = {
    f"ethos-{npu}": table.FOLDER / "accelerators" / "ethos_u" / f"{npu}.json"
    for npu in ("u55", "u85")
}
_SECONDS = 10


def _passes_the_rules(model, target):
    with mock.patch.object(Npu, "was_seen_to_abort", return_value=False):
        return tt.check(tt.load(model), target=target).ok


def measure(operator, target):
    """None if it aborts on no form that the rules pass."""
    definition, seen = DEFINITIONS[operator], defaultdict(dict)
    for variant in definition.variants:
        model = build.model(case := definition.make(variant))[0]
        if _passes_the_rules(model, target):
            seen[case.form][variant] = vela.observe(model, target, _SECONDS).failure
    failing = [form for form, failures in seen.items() if all(failures.values())]
    for form in seen.keys() - failing:
        for variant, failure in seen[form].items():
            if failure:
                print(f"{target} {operator} needs a rule, for {variant}: {failure}", flush=True)
    return {"forms": {sweep.FAILS: sorted(failing)}} if failing else None


def recorded(target):
    return json.loads(PATHS[target].read_text(encoding="utf-8"))["operators"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=sorted(DEFINITIONS))
    parser.add_argument("--target", action="append", choices=PATHS)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    for target in arguments.target or PATHS:
        sections = recorded(target)
        for operator in arguments.operators:
            section = measure(operator, target)
            for line in table.differences(sections.pop(operator, None), section):
                print(f"{target} {operator} {line}", flush=True)
            sections |= {operator: section} if section else {}
        if arguments.write:
            text = table.formatted({"operators": dict(sorted(sections.items()))})
            PATHS[target].write_text(text + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
