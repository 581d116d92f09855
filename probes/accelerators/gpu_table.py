"""Measures which operators, versions and types the GPU accelerator takes, and if it is right.

`python -m probes.accelerators.gpu_table [OPERATOR...]` prints where the table differs, and with
`--write` stores what it measured.
"""

import argparse
import json
from dataclasses import replace

import numpy as np

from probes import build, sweep, table
from probes.accelerators import gpu
from probes.case import Graph
from probes.operators import DEFINITIONS
from probes.worker import Worker

PATH = table.FOLDER / "accelerators" / "gpu" / "forms.json"
_RELATIVE = 2e-3
"""WebGPU asks only 11 bits of functions such as sine, as a share of the largest result."""
_FED_INDICES = {"DYNAMIC_UPDATE_SLICE": 2, "EMBEDDING_LOOKUP": 0, "ONE_HOT": 0}
"""The inputs that the probes make constants, and that the accelerator wants computed."""
_RECENTRED = {
    "REVERSE_V2": lambda axes: axes + 1,
    "DYNAMIC_UPDATE_SLICE": lambda start: np.pad(start, 1),
}
"""Those whose probes have shapes that the GPU gets wrong, with the index for other shapes."""


def _recentre(case, moved):
    """Put the matrices of a probe between two axes of size 1."""
    *data, index = case.node.inputs
    for tensor in (*data, *case.node.outputs):
        tensor.values = tensor.values[None, ..., None]
    index.values = moved(index.values)
    case.expected = [values[None, ..., None] for values in case.expected]


def _model(case, version=None):
    """It has no canary, for the accelerator never fills in an output that is also an input."""
    made = {id(tensor) for node in case.nodes for tensor in node.outputs}
    operands = {id(tensor): tensor for node in case.nodes for tensor in node.inputs if tensor}
    fed = [t for key, t in operands.items() if not (t.constant or t.variable or key in made)]
    model = build.serialize([Graph(case.nodes, fed, case.results), *case.subgraphs])

    def edit(tree):
        for index, tensor in enumerate(tree.subgraphs[0].tensors):
            tensor.name = f"t{index}"  # Without a signature, buffers are found by name.
        if version:
            tree.operatorCodes[len(case.before)].version = version

    return gpu.edited(model, edit), [tensor.values for tensor in fed]


def _is_taken(case, version=None):
    return len(case.before) in (gpu.chosen(_model(case, version)[0]) or ())


def _outcome(case):
    """None if the accelerator does not get as far as to take it."""
    model, inputs = _model(case)
    if not (gpu.crashes_on(model) or _is_taken(case)):
        return None
    reply = gpu.run(model, inputs, case.invocations)
    if reply.outputs is None:
        return sweep.FAILS
    lenient = replace(case, relative=max(case.relative, _RELATIVE))
    return sweep.RUNS if lenient.matches(reply.outputs) else sweep.WRONG


def measure(worker, operator):
    """None if it takes no form. Forms that LiteRT itself fails on are not tried."""
    host = table.load("litert")["operators"].get(operator, {})
    if "forms" not in host:
        return None
    cases = sweep.Cases(DEFINITIONS[operator])
    usual = sweep.Sweep(worker, "litert", cases).usual
    tried = [
        cases[usual(variant)]
        for variant in cases.definition.variants
        if cases[variant].form not in host["forms"].get(sweep.FAILS, ())
        and not variant.consumer  # What decodes a constant goes by that reader, not by types.
    ]
    for case in tried if operator in _FED_INDICES else ():
        case.node.inputs[_FED_INDICES[operator]].constant = False
    for case in tried if operator in _RECENTRED else ():
        _recentre(case, _RECENTRED[operator])
    taken = [(case, outcome) for case in tried if (outcome := _outcome(case))]
    if not taken:
        return None
    example, _ = min(taken, key=lambda pair: sweep.SEVERITY.index(pair[1]))
    lowest, highest = host["versions"]
    versions = [n for n in range(lowest, highest + 1) if _is_taken(example, n)]
    forms = sweep._grouped((case.form, outcome) for case, outcome in taken)
    return {"versions": [versions[0], versions[-1]], "forms": forms}


def recorded():
    return json.loads(PATH.read_text(encoding="utf-8"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=sorted(DEFINITIONS))
    parser.add_argument("--write", action="store_true")
    arguments, content = parser.parse_args(), recorded()
    sections = content["operators"]
    with Worker() as worker:
        for operator in arguments.operators:
            section = measure(worker, operator)
            for line in table.differences(sections.pop(operator, None), section):
                print(f"{operator} {line}", flush=True)
            sections |= {operator: section} if section else {}
    if arguments.write:
        content["operators"] = dict(sorted(sections.items()))
        PATH.write_text(table.formatted(content) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
