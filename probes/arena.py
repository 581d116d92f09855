"""`python -m probes.arena [OP...]` measures what each of TFLite Micro's kernels keeps in the arena.

It loads a case with its operator once and many times. What each copy adds to the tail, less what
the kernel's rule gives for these shapes, is its fixed size. If that varies among cases of one
type, the rule is wrong.
"""

import argparse
import sys
from dataclasses import replace

import tflite_types as tt
from probes import boards, build, micro_custom, table
from probes.allocations import allocations
from probes.operators import DEFINITIONS
from tflite_types.targets.base.builds import REFERENCE
from tflite_types.targets.micro_memory import head, kernels

_COPIES = 16
"""So many of any size fill whole units of alignment."""


def kernel_names():
    content = table.load("tflm")
    return [*content["operators"], *content["custom"]]


def cases(name):
    """Those in forms that are not known to fail."""
    if name not in DEFINITIONS:
        return [case for custom, case in micro_custom.cases() if custom == name]
    definition = DEFINITIONS[name]
    variants = list(definition.variants)
    if table.fixed_outputs(name):
        variants = [replace(variant, rescaled=False) for variant in variants]
    failing = table.load("tflm")["operators"][name]["forms"].get("fails", [])
    return [case for case in map(definition.make, variants) if case.form not in failing]


def _fixed_size(case, micro):
    once = build.model(case)[0]
    often = build.model(replace(case, before=[*case.before, *[case.node] * _COPIES]))[0]
    allocating = allocations if micro is REFERENCE else boards.board(micro.name).allocations
    few, many = allocating(once), allocating(often)
    if not (few and many):
        return None
    with tt.load(once) as model:
        op = model.subgraphs[0].operators[len(case.before)]
        handles = micro.pointer * len(head.Head(model, micro).scratch.get(op, ()))
        size = (many.tail - few.tail) // _COPIES - sum(kernels.request(op, micro).kept) - handles
        return kernels.type_key(op), size


def measure(name, micro=REFERENCE):
    """One size, or one for each type of data.

    The rules count 64-bit pointers, so on a device the cases may differ. The largest counts.
    """
    pairs = sorted({pair for case in cases(name) if (pair := _fixed_size(case, micro))})
    sizes = dict(pairs)
    if not pairs or (micro is REFERENCE and len(sizes) < len(pairs)):
        raise ValueError(f"{name} has no single fixed size for each type: {pairs}")
    return sizes if len(set(sizes.values())) > 1 else pairs[-1][1]


def recorded():
    return table.load(REFERENCE.data_file)["arena"]


def main():
    parser = argparse.ArgumentParser(prog="python -m probes.arena", description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="OP", help="default: all")
    parser.add_argument("--write", action="store_true", help="update the table")
    arguments = parser.parse_args()
    if unknown := set(arguments.operators) - set(kernel_names()):
        parser.error(f"TFLite Micro lacks {', '.join(sorted(unknown))}")
    old = recorded()
    new = old | {name: measure(name) for name in arguments.operators or kernel_names()}
    for name, sizes in new.items():
        if sizes != old.get(name):
            print(f"{name}: table {old.get(name)}, measured {sizes}")
    if arguments.write:
        source = table.load("tflm")["source"].replace("-m probes", "-m probes.arena")
        table.save(REFERENCE.data_file, {"source": source, "arena": dict(sorted(new.items()))})
    return int(new != old and not arguments.write)


if __name__ == "__main__":
    sys.exit(main())
