"""Seeds Hypothesis, and lets CI run the tests that use ../shared once more without that folder."""

import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import ROOT, SHARED

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

LIST = os.environ.get("SHARED_TESTS")
"""A file. With ../shared, it gets the tests that read from there; without, only those run."""

_opened = []


def _note_shared_file(event, arguments):
    if event == "open" and str(arguments[0]).startswith(str(SHARED)):
        _opened.append(arguments[0])


if LIST and SHARED.is_dir():
    sys.addaudithook(_note_shared_file)


@pytest.fixture(autouse=True)
def _list_if_it_reads_shared_files(request):
    _opened.clear()
    yield
    if _opened:
        with open(LIST, "a", encoding="utf-8") as file:
            print(request.node.nodeid, file=file)


def pytest_collection_modifyitems(items):
    if LIST and not SHARED.is_dir():
        with open(LIST, encoding="utf-8") as file:
            listed = set(file.read().splitlines())
        items[:] = [item for item in items if item.nodeid in listed]


@pytest.fixture(scope="session")
def wheel_site(tmp_path_factory):
    """A folder in which a wheel of the checkout is installed."""
    folder, pip = tmp_path_factory.mktemp("wheel"), [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", wheel], check=True)
    return folder / "site"
