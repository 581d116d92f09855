"""Writes the record of the present version, beside those of earlier releases.

Before a release, add its new command lines and documented attributes to the lists here.
"""

import dataclasses
import json
import tempfile
from pathlib import Path

import tflite_types as tt
from tests.released import command_line, library

COMMANDS = ["", "check", "compare", "extract", "inspect", "requirements", "rewrite", "types"]

# A repeatable flag is given twice, such that the outcome shows whether the first one counted.
EXIT_CODES = {
    "--version": 0,
    "--completion bash": 0,
    "-h": 0,
    "no-such-command": 2,
    "types half 9 '!quant.uniform<i8:f32, 0.5:-3>' --json": 0,
    "inspect - --tensors --ops --resolver --html page.html --json": 0,
    "inspect bundle.task --json": 0,
    "inspect bundle.task --member b.tflite --tensors --json": 0,
    "inspect blocks.tflite --tensors --json": 0,
    "inspect custom.tflite --resolver --json": 0,
    "inspect garbage.tflite": 2,
    "requirements --mode int8-per-axis --op CONV_2D --op FULLY_CONNECTED --json": 0,
    "requirements custom.tflite --mode int8 --mode float16 --json": 1,
    "requirements bundle.task --member a.tflite --mode int16 --target tflm": 0,
    "check custom.tflite --custom-op First --custom-op Second": 0,
    "check legacy_uint8.tflite --target tflm --json": 1,
    "check bundle.task --member b.tflite --require float --runtime 1.14 --json": 1,
    "rewrite classifier.tflite -o out.tflite --weights float16 --verify --json": 0,
    "rewrite dense.tflite --output out.cc --weights int8 --weight-only --per-tensor"
    " --min-elements 16 --only weights --only nothing --strict": 0,
    "rewrite dense.tflite -o out.tflite --weights int4 --block-size 32"
    " --skip weights --skip nothing --strict": 1,
    "rewrite loop_int64.tflite --dry-run --cast int64:int32 --cast float64:float32"
    " --keep-io --strict": 0,
    "rewrite dense.tflite -o out.tflite --activations int8 --calibration dense.npy"
    " --min-sqnr 10 --inputs uint8 --outputs float32 --verify dense.npy --json": 0,
    "rewrite dense.tflite -o out.tflite --weights int4 --verify --min-sqnr 90": 1,
    "rewrite dense.tflite -o out.tflite --io int8 --range x=-1:1 --range y=-9:9": 0,
    "rewrite dense.tflite -o out.tflite --cast float32:float16 --target tflm": 2,
    "rewrite custom.tflite -o out.tflite --fix --target tflm --json": 1,
    "rewrite bundle.task --member b.tflite -o out.task --metadata-from classifier.tflite": 0,
    "compare classifier.tflite classifier_int8.tflite --data samples.npy --layers"
    " --html page.html --min-sqnr 150 --json": 1,
    "compare bundle.task classifier.tflite --member b.tflite --no-run --json": 0,
    "extract dense.tflite -o weights.npz --dequantize --json": 0,
    "extract bundle.task --member a.tflite --output labels --json": 0,
}

ATTRIBUTES = {
    "Model": "inputs outputs tensor tensors operators metadata associated_files read_file close"
    " __enter__",
    "Tensor": "name type shape ir_type constant quantization numpy dequantize assign",
    "quantization": "scale zero_point axis",
    "operator": "name version inputs outputs",
    "ElementType": "tensor_type ir_type bits dtype storage_type accumulation_type",
    "ShapedType": "shape element with_element",
}
"""Those that docs/python.md shows. Of a result, every field is public."""

NOT_CALLED = {*ATTRIBUTES, "TensorType"}
"""Classes whose instances come from the library, so that their constructors are not public."""


def record_command_line(folder):
    command_line.write_inputs(folder / "inputs")
    runs = {}
    for number, (line, status) in enumerate(EXIT_CODES.items()):
        runs[line] = command_line.run(line, status, folder / "inputs", folder / str(number))
    return {
        "flags": {command: command_line.flags(command) for command in COMMANDS},
        "runs": runs,
        "finding_codes": command_line.documented_finding_codes(),
    }


def record_names():
    exceptions, signatures = {}, {}
    for name in tt.__all__:
        value = getattr(tt, name)
        if isinstance(value, type) and issubclass(value, Exception):
            exceptions[name] = library.bases(value)
        elif callable(value) and name not in NOT_CALLED:
            signatures[name] = library.parameters(value)
    return {
        "names": tt.__all__,
        "signatures": signatures,
        "exceptions": exceptions,
        "tensor_types": {member.name: member.value for member in tt.TensorType},
    }


def record_model_parts():
    attributes, methods = {}, {}
    for label, part in library.model_parts().items():
        for name in ATTRIBUTES[label].split():
            value = getattr(part, name)
            if callable(value):
                methods.setdefault(label, {})[name] = library.parameters(value)
            else:
                attributes.setdefault(label, {})[name] = library.kind_of(value)
    return {"attributes": attributes, "methods": methods}


def record_results(folder):
    fields, frozen = {}, []
    for label, result in library.results(folder).items():
        names = [f.name for f in dataclasses.fields(result) if not f.name.startswith("_")]
        fields[label] = {name: library.kind_of(getattr(result, name)) for name in names}
        if result.__dataclass_params__.frozen:
            frozen.append(label)
    return {"results": fields, "frozen": frozen}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record = record_command_line(folder) | record_names()
        record |= record_model_parts() | record_results(folder)
    path = Path(__file__).with_name(f"{tt.__version__}.json")
    with path.open("x", encoding="utf-8") as file:  # An existing record is never replaced.
        print(json.dumps(record, indent=1), file=file)


if __name__ == "__main__":
    main()
