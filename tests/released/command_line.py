"""Observes the command line from outside: its help, exit codes, files, JSON and finding codes."""

import json
import re
import shlex
import shutil
import zipfile
from collections import defaultdict

import numpy as np

from tests.builder import Builder, normal
from tests.support import CLASSIFIER, ROOT, TESTDATA, cli, own_model

JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "list",
    dict: "object",
}

FLAG_IN_HELP = re.compile(r"^ {1,4}(-[\w-]+(?:, -[\w-]+)*)(?: (\S+))?", re.MULTILINE)


def flags(command):
    """How many values each flag of a command takes. The program itself is the command ""."""
    found = {}
    for spellings, value in FLAG_IN_HELP.findall(cli(*command.split(), "--help").stdout):
        found |= dict.fromkeys(spellings.split(", "), arity(value))
    return found


def arity(placeholder):
    if not placeholder:
        return "no value"
    # Brackets also go around a choice, as in [bash|zsh].
    return "optional value" if re.fullmatch(r"\[\w+\]", placeholder) else "one value"


def documented_finding_codes():
    """The codes in docs/findings.md, which tests/test_docs.py holds to those of `check`."""
    page = (ROOT / "docs" / "findings.md").read_text("utf-8")
    return re.findall(r"^\| `([\w-]+)` \|", page, re.MULTILINE)


def custom_model():
    """A dense layer and two custom operators, which will always block quantization."""
    builder = Builder()
    x = builder.dense(builder.input((1, 64), name="x"), normal(32, 64), name="weights")
    x = builder.op("First", [x], (1, 32))
    return builder.finish(builder.op("Second", [x], (1, 32), name="y"))


def dense_model():
    builder = Builder()
    y = builder.dense(builder.input((1, 64), name="x"), normal(32, 64), name="weights")
    builder.graph.tensors[y].name = "y"
    return builder.finish(y)


def write_inputs(folder):
    """Fill a folder with the files that the recorded command lines read."""
    shutil.copytree(TESTDATA, folder, dirs_exist_ok=True)
    (folder / "custom.tflite").write_bytes(custom_model())
    (folder / "dense.tflite").write_bytes(dense_model())
    np.save(folder / "dense.npy", normal(8, 64))
    (folder / "garbage.tflite").write_bytes(b"This is not a model.")
    with zipfile.ZipFile(folder / "bundle.task", "w") as bundle:
        bundle.write(CLASSIFIER, "a.tflite")
        bundle.write(own_model("classifier_int8"), "b.tflite")
    blocks = ["--weights", "int4", "--block-size", "32"]
    cli("rewrite", "dense.tflite", "-o", "blocks.tflite", *blocks, cwd=folder)


def run(line, status, inputs, folder):
    """Run a command line on a copy of the inputs, and describe what came of it.

    It must exit with `status`. Standard input holds a model.
    """
    shutil.copytree(inputs, folder, dirs_exist_ok=True)
    before = set(folder.rglob("*"))
    arguments = shlex.split(line)
    done = cli(*arguments, status=status, cwd=folder, stdin=CLASSIFIER.read_bytes())
    written = sorted(p.relative_to(folder).as_posix() for p in set(folder.rglob("*")) - before)
    outcome = {"exit": status, "files": written, "prints": bool(done.stdout)}
    if "--json" in arguments:
        document = json.loads(done.stdout)
        outcome["json"] = json_types(document)
        if arguments[0] == "check":
            outcome["findings"] = sorted({finding["code"] for finding in document["findings"]})
    return outcome


def json_types(document):
    """The type at each path, such as {"$.inputs[].name": "string"}. It is "" if only ever null."""
    found = defaultdict(set)
    for path, value in walk("$", document):
        found[path].add(JSON_TYPES.get(type(value)))
    return {path: " or ".join(sorted(types - {None})) for path, types in found.items()}


def walk(path, value):
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from walk(f"{path}[]", item)
