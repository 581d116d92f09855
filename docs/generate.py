"""Write the pages that come from the code's tables. A test fails when they are stale."""

from pathlib import Path

from tflite_types.checking.findings import CODES
from tflite_types.ops.definition import all_definitions
from tflite_types.ops.equivalents.draft import summary
from tflite_types.ops.equivalents.rules import REPLACEMENTS
from tflite_types.ops.operand_type import QI8
from tflite_types.reports.requirements.requirements import survey
from tflite_types.targets import all_targets, micro_devices
from tflite_types.targets.accelerators.ethos_u.aborts import ABORTS
from tflite_types.targets.accelerators.ethos_u.miscompiled import MISCOMPILED
from tflite_types.targets.accelerators.gpu import forms as gpu_forms
from tflite_types.targets.accelerators.gpu.defects import DEFECTS
from tflite_types.targets.base.site import Limits
from tflite_types.targets.limits import cmsis_nn, esp_nn, litert_releases, micro_releases
from tflite_types.targets.limits.common_operands import COMMON_LIMITS

HERE = Path(__file__).parent
NOTICE = "<!-- Written by docs/generate.py. Do not edit. -->"
NPUS = {
    "U55, U65": all_targets()["ethos-u55"].accelerator,
    "U85": all_targets()["ethos-u85"].accelerator,
}


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def findings_page():
    return f"""{NOTICE}
# Findings of `check`

An **error** means that the model fails or computes wrong numbers on the target. A **warning** is
something off-specification that the target tolerates, or something that no probe has tried. Codes
are stable; one code can be an error on one target and a warning on the other.

{table(["Code", "Meaning"], [[f"`{code}`", text] for code, text in CODES.items()])}
"""


def mode_table():
    rows = [
        [
            f"`{found.mode}`",
            ", ".join(found.required_types),
            *(type_.lower() for type_ in (found.activations, found.weights, found.bias)),
            found.zero_points,
            found.granularity,
        ]
        for found in survey(None, None, "converter")
    ]
    return table(
        ["Mode", "Requires", "Activations", "Weights", "Bias", "Zero points", "Scales"], rows
    )


def notes(entry):
    if fixed := entry.fixed_output(QI8):
        yield f"int8 output: scale 1/{1 / fixed.first[0]:g}, zero point {fixed.first[1]}"
    if entry.same_scale:
        yield "same scale in and out"
    if entry.per_axis_dim is not None:
        yield f"weight axis {entry.per_axis_dim}"


def operator_table():
    letters = {"litert": "L", "tflm": "M", "converter": "C"}
    lists = {target: {r.mode: r for r in survey(None, None, target)} for target in letters}
    names = list(lists["litert"])
    rows = []
    for entry in all_definitions():
        kernels = " ".join(
            letters[target] + "?" * (entry.name in lists[target]["int8"].unverified)
            for target in letters
            if target in all_targets() and all_targets()[target].kernel(entry)
        )
        cells = [
            " ".join(letters[t] for t in letters if entry.name in lists[t][name].operators)
            for name in names
        ]
        rows.append([entry.name, kernels, *cells, "; ".join(notes(entry))])
    return table(["Operator", "Kernel", *names, "Constraints"], rows)


def operators_page():
    return f"""{NOTICE}
# Modes and operators

`tflite-types requirements` prints these tables, and `--op NAME` one operator in detail.

## Modes

`int16` is the 16x8 scheme. `int16-mlir` is a short allowlist that only the converter has.

{mode_table()}

## Operators

**L**: runs correctly on LiteRT, with and without XNNPACK. **M**: on TFLite Micro. Both are measured
by the probes; **?** marks a kernel that no probe runs. **C**: on the converter's list, computed
from its declarations. The two differ in both directions. The per-axis and weight modes list only
operators that have weights; the others follow `int8`, `uint8`, or stay float.

{operator_table()}
"""


def operator_list(names):
    if len(names) == len(all_definitions()):
        return "Any"
    return f"{len(names)} operators" if len(names) > 32 else ", ".join(sorted(names))


def first_paragraph(rule):
    return " ".join(rule.__doc__.split("\n\n")[0].split())


def limit_table(*parts):
    rows = [
        [operator_list(names), first_paragraph(limit)]
        for limit, names in Limits(*parts).listing().items()
    ]
    return table(["Operators", "Limit"], sorted(rows))


def replacement_table():
    kinds = {}
    for rule, definitions in REPLACEMENTS.entries:
        kinds.setdefault(summary(rule), set()).update(d.name for d in definitions)
    rows = [[operator_list(sorted(names)), said] for said, names in kinds.items()]
    return table(["Operators", "What the report says"], rows)


def kernels_page():
    litert, micro = all_targets()["litert"], all_targets()["tflm-reference"]
    return f"""{NOTICE}
# Limits of kernels, and replacements

What `check` holds an operator to beyond its [types](operators.md). Its message gives the figures.

## Every runtime

{limit_table(COMMON_LIMITS)}

## {litert.title}

{limit_table(litert.limits, litert.scale_limits, litert.form_limits, litert.custom_limits)}

## Older releases of LiteRT

These hold with `--runtime`.

{limit_table(litert_releases.FORM_LIMITS, litert.regressions)}

## TFLite Micro

{limit_table(micro.custom_limits, micro.limits)}

## Older copies of TFLite Micro

This holds with `--runtime`.

{limit_table(micro_releases.FORM_LIMITS)}

## TFLite Micro on devices

`tflm` has the limits of all three. The types that a device lacks are in its data file.

### Every device

{limit_table(micro_devices.LIMITS)}

### `cortex-m4` and `cortex-m55`, with CMSIS-NN

These also hold on an NPU's host.

{limit_table(cmsis_nn.LIMITS, cmsis_nn.FORM_LIMITS)}

### `cortex-m55` alone

{limit_table(cmsis_nn.VECTOR_LIMITS)}

### `esp32`, with ESP-NN

{limit_table(esp_nn.LIMITS)}

## Replacements

Where a target lacks an operator, its integer kernel, or room for its operands, `--fix` and
calibration take the shortest chain of these that the target computes correctly. One that is not
exact is reported as lossy, with its error: GELU is within 3e-5 in float32. A quantized operator
that nothing else mends is computed in float32, with a warning.

{replacement_table()}
"""


def npu_table(parts_of):
    """The rules of both generations, with those that each is for."""
    found = {}
    for name, npu in NPUS.items():
        for rule, operators in Limits(*parts_of(npu)).listing().items():
            found.setdefault((operator_list(operators), first_paragraph(rule)), []).append(name)
    rows = [[*row, "all" if len(names) > 1 else names[0]] for row, names in found.items()]
    return table(["Operators", "Limit", "NPU"], sorted(rows))


def constraints_page():
    u55, u85 = ({definition.name for definition in npu.types} for npu in NPUS.values())
    on_gpu = [definition.name for definition in all_definitions() if gpu_forms.kernel(definition)]
    return f"""{NOTICE}
# What the accelerators need

Each table lists conditions beyond types. `check` names the one that an operator breaks, and
[accelerators.md](accelerators.md) says what follows.

## XNNPACK

An operator that breaks one of these runs on LiteRT's built-in kernels.

{limit_table(all_targets()["litert"].accelerator.constraints)}

## The GPU

It has {", ".join(sorted(on_gpu))}.

An operator stays on the CPU if a tensor has over four axes, or if it breaks one of these.

{limit_table(all_targets()["gpu"].accelerator.constraints)}

It takes an operator that breaks one of these, and then crashes or computes wrong numbers.

{limit_table(DEFECTS)}

## Ethos-U

All have {", ".join(sorted(u55))}.

The U85 adds {", ".join(sorted(u85 - u55))}.

An operator stays on the CPU if it breaks one of these.

{npu_table(lambda npu: [npu.constraints])}

Vela aborts on an operator that breaks one of these.

{npu_table(lambda npu: [ABORTS, npu.aborts_when_taken])}

Vela compiles an operator that breaks one of these into something else.

{limit_table(MISCOMPILED)}
"""


PAGES = {
    "findings.md": findings_page,
    "operators.md": operators_page,
    "kernels.md": kernels_page,
    "constraints.md": constraints_page,
}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (HERE / name).write_text(page(), encoding="utf-8", newline="\n")
