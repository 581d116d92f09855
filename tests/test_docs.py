"""The manual's examples run, from a wheel outside the checkout, and print what the manual shows."""

import doctest
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

import tflite_types as tt
from tests.support import ROOT, TESTDATA, cli

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(TESTDATA, tmp_path / "testdata")
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_commands(page, folder, wheel_site):
    """`...` stands for any text, and a command that fails is followed by `# exits N`."""
    for example in "".join(blocks(page, "console")).replace("\\\n", "").split("$ ")[1:]:
        line, _, shown = example.partition("\n")
        status = int(line.partition("# exits ")[2] or 0)
        arguments, env = shlex.split(line, comments=True)[1:], {"PYTHONPATH": str(wheel_site)}
        done = cli(*arguments, status=status, cwd=folder, env=env)
        flags, printed = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, done.stdout + done.stderr
        assert doctest.OutputChecker().check_output(shown, printed, flags), printed


@pytest.mark.parametrize("code", [code for page in PAGES for code in blocks(page, "python")])
def test_python(code, folder):
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


def test_the_examples_of_the_python_api_pass_mypy(tmp_path):
    examples = blocks(ROOT / "docs" / "python.md", "python")
    files = [tmp_path / f"example_{number}.py" for number in range(len(examples))]
    for file, code in zip(files, examples, strict=True):
        file.write_text(code, "utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *files]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_generated_pages_are_fresh():
    for name, page in runpy.run_path(ROOT / "docs" / "generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == page(), "run python docs/generate.py"


def test_links_lead_somewhere_and_public_names_are_documented():
    for page in PAGES:
        for link in re.findall(r"\]\(([\w/.-]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), (page.name, link)
    text = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in tt.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = (block for block in blocks(ROOT / "README.md", "sh") if "pytest" in block)
    assert command.strip() in (ROOT / ".ci" / "run").read_text("utf-8")
