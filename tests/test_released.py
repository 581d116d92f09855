"""Whatever worked with a release, as recorded in tests/released/, still works. More may be added.

A failure here is a break in compatibility: mend the product, not the record.
"""

import json
import shlex
from collections import defaultdict

import pytest

import tflite_types as tt
from tests.released import command_line, library
from tests.support import CLASSIFIER, ROOT

RECORDS = {
    path.stem: json.loads(path.read_text("utf-8"))
    for path in sorted((ROOT / "tests" / "released").glob("*.json"))
}
every_release = pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)


def every(section):
    """Parametrizes a test with each name in a section of each record, and what is recorded."""
    cases = [
        pytest.param(name, recorded, id=f"{version} {name}")
        for version, record in RECORDS.items()
        for name, recorded in record[section].items()
    ]
    return pytest.mark.parametrize(("name", "recorded"), cases)


def broken_entries(recorded, present):
    """The recorded entries that are gone or differ. One recorded as "" has only to exist."""
    return {
        key: f"was {was!r}, is {present.get(key, 'gone')!r}"
        for key, was in recorded.items()
        if key not in present or was not in ("", present[key])
    }


def broken_parameters(recorded, present):
    """The parameters for which a call that fitted the recorded signature fails or changes."""
    broken = [name for name in recorded if not still_takes(name, recorded, present)]
    for name, parameter in present.items():
        optional = "default" in parameter or parameter["kind"].startswith("VAR_")
        if name not in recorded and not optional:
            broken.append(name)
    return broken


def still_takes(name, recorded, present):
    if name not in present:
        return False
    was, now = recorded[name], present[name]
    if (name, was.get("default"), now.get("default")) == ("min_elements", "1024", "None"):
        was = was | {"default": "None"}  # That means 1024, but for a weight asked for by name.
    if was.get("default") == "<factory>":  # A dataclass does not show that default's value.
        was = was | {"default": now.get("default", "<factory>")}
    if was["kind"] == "KEYWORD_ONLY":
        return now in (was, was | {"kind": "POSITIONAL_OR_KEYWORD"})
    return now == was and list(present).index(name) == list(recorded).index(name)


def kinds(value, names):
    return {name: library.kind_of(getattr(value, name)) for name in names if hasattr(value, name)}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    command_line.write_inputs(folder)
    return folder


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return library.results(tmp_path_factory.mktemp("results"))


def test_the_first_release_is_on_record():
    assert "0.1.0" in RECORDS


@every("flags")
def test_flags_take_as_many_values(name, recorded):
    assert broken_entries(recorded, command_line.flags(name)) == {}


@every("runs")
def test_command_lines(name, recorded, inputs, tmp_path):
    outcome = command_line.run(name, recorded["exit"], inputs, tmp_path)
    assert (outcome["files"], outcome["prints"]) == (recorded["files"], recorded["prints"])
    assert broken_entries(recorded.get("json", {}), outcome.get("json", {})) == {}
    assert set(recorded.get("findings", [])) <= set(outcome.get("findings", []))


@every_release
def test_the_record_has_a_command_line_for_every_flag(record):
    used = defaultdict(set)
    for line in record["runs"]:
        words = shlex.split(line)
        used[words[0] if words[0] in record["flags"] else ""].update(words)
    for command, flags in record["flags"].items():
        assert set(flags) - used[command] <= {"-h", "--help"}, command


@every_release
def test_finding_codes(record):
    assert set(record["finding_codes"]) <= set(command_line.documented_finding_codes())


@every_release
def test_public_names(record):
    assert set(record["names"]) <= {name for name in tt.__all__ if hasattr(tt, name)}


@every_release
def test_tensor_types(record):
    present = {member.name: member.value for member in tt.TensorType}
    assert broken_entries(record["tensor_types"], present) == {}


@every("exceptions")
def test_exceptions_are_caught_by_the_same_classes(name, recorded):
    assert set(recorded) <= set(library.bases(getattr(tt, name)))


@every("signatures")
def test_signatures(name, recorded):
    assert broken_parameters(recorded, library.parameters(getattr(tt, name))) == []


@every("methods")
def test_methods(name, recorded):
    part = library.model_parts()[name]
    for method, parameters in recorded.items():
        present = library.parameters(getattr(part, method))
        assert broken_parameters(parameters, present) == [], method


@every("attributes")
def test_attributes(name, recorded):
    assert broken_entries(recorded, kinds(library.model_parts()[name], recorded)) == {}


@every("results")
def test_results_keep_their_fields(name, recorded, results):
    assert broken_entries(recorded, kinds(results[name], recorded)) == {}


@every_release
def test_results_stay_frozen(record, results):
    for name in record["frozen"]:
        with pytest.raises(AttributeError):
            setattr(results[name], next(iter(record["results"][name])), None)


def test_verdicts_are_true_when_ok():
    with tt.load(CLASSIFIER) as model:
        assert tt.check(model) and tt.requirements(model, "int8")
    with tt.load(command_line.custom_model()) as model:
        assert not tt.check(model) and not tt.requirements(model, "int8")


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (lambda a, b=1, new=0, *, newer=0, c=2: None, []),
        (lambda a, b=1, c=2: None, []),
        (lambda a, *, c=2: None, ["b"]),
        (lambda a, new=0, b=1, *, c=2: None, ["b"]),
        (lambda a, *, b=1, c=2: None, ["b"]),
        (lambda a, b=1, *, c=3: None, ["c"]),
        (lambda a, b=1, *, c: None, ["c"]),
        (lambda a, b=1, *, c=2, new: None, ["new"]),
        (lambda renamed, b=1, *, c=2: None, ["a", "renamed"]),
    ],
)
def test_which_changes_break_a_signature(later, broken):
    recorded = library.parameters(lambda a, b=1, *, c=2: None)
    assert broken_parameters(recorded, library.parameters(later)) == broken


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        ({"rows": [{"n": 2, "new": 1}], "note": "text", "new": 1}, []),
        ({"rows": [{"n": 2}]}, ["$.note"]),
        ({"rows": [{"m": 2}], "note": None}, ["$.rows[].n"]),
        ({"rows": [{"n": 2}, {"n": "2"}], "note": None}, ["$.rows[].n"]),
        ({"rows": [{"n": None}], "note": None}, ["$.rows[].n"]),
    ],
)
def test_which_changes_break_json(later, broken):
    recorded = command_line.json_types({"rows": [{"n": 1}], "note": None})
    assert list(broken_entries(recorded, command_line.json_types(later))) == broken
