import json

import pytest

import tflite_types as tt
from tests import judges
from tests.support import OWN_MODELS, cli_json, shared
from tflite_types.format._generated.tflite import BuiltinOperator
from tflite_types.ops.declared.converter import declared_table
from tflite_types.ops.definition import all_definitions
from tflite_types.targets import versions

LISTS = {
    "int8": "int8_per_tensor",
    "int8-per-axis": "int8_per_axis",
    "uint8": "uint8_per_tensor",
    "uint8-per-axis": "uint8_per_axis",
    "int16": "int16x8_toco",
    "int16-mlir": "int16x8_mlir",
    "dynamic-range": "dynamic_range",
    "weight-only": "weight_only",
    "sparse": "sparsity",
}


def test_every_builtin_has_a_definition():
    assert {entry.name for entry in all_definitions()} == {
        member.name for member in BuiltinOperator
    }
    assert len(all_definitions()) == 210


def test_converter_lists_equal_the_published_ones():
    facts = json.loads(shared("facts/coverage-lists.json").read_text())
    modes = cli_json("requirements", "--target", "converter")["modes"]
    for mode, name in LISTS.items():
        assert modes[mode]["operators"] == facts["lists"][name]
        if name in facts["required_types"]:
            assert modes[mode]["required_types"] == [
                t.upper() for t in facts["required_types"][name]
            ]


def test_version_rules_equal_the_facts():
    facts = json.loads(shared("facts/versions.json").read_text())
    for name, rules in facts["rules"].items():
        assert declared_table("versions")[name].get("rules", []) == [
            [r["version"], r["when"]] for r in rules
        ]
    for name, first in facts["min_runtime"].items():
        assert declared_table("versions")[name]["releases"] == first


LATER_THAN_STATED = {"classifier_int8": "2.10.0", "float64": "2.13.0"}
"""Per-axis FULLY_CONNECTED came without a new version, and CAST's fifth later than declared."""


@pytest.mark.parametrize(
    "path", [p for p in OWN_MODELS if "int16" not in p.name], ids=lambda p: p.stem
)
def test_versions_equal_those_that_the_converter_wrote(path):
    """It stores, per operator kind, the highest version needed. Its 16x8 path does not."""
    tree = judges.read(path)
    with tt.load(path) as model:
        for kind, stored in {op.name: op.version for op in model.operators()}.items():
            assert (
                max(versions.needed_version(op) for op in model.operators() if op.name == kind)
                == stored
            )
        entry = next(entry for entry in tree.metadata if entry.name == b"min_runtime_version")
        stated = tree.buffers[entry.buffer].data.tobytes().strip(b"\0").decode()
        assert versions.min_runtime(model) == LATER_THAN_STATED.get(path.stem, stated)
