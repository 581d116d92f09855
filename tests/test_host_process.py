"""A library call leaves its process as it found it. Each test runs in a process of its own."""

import platform
import subprocess
import sys

import pytest

from tests.support import ROOT

PRELUDE = """
import threading, warnings
import numpy as np
import tflite_types as tt
from benchmarks.models import chain

def work():
    with tt.load("testdata/classifier.tflite") as model:
        tt.rewrite(model, tt.Activations("int8", "testdata/recipes/photos"), effort="fast")
    tt.to_bytes(tt.rewrite(chain(1, 1024, 2304), tt.Weights("float16"))[0])
"""


def run(code):
    subprocess.run([sys.executable, "-c", PRELUDE + code], cwd=ROOT, check=True)


def test_no_thread_or_warning_filter_is_left():
    run("""
work()  # Libraries may add filters of their own as they load.
filters, seen = list(warnings.filters), []
threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    seen.append(warnings.filters == filters)
    threads[0].join(0.0005)
assert all(seen) and warnings.filters == filters
assert threading.enumerate() == [threading.main_thread()]
""")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_memory_that_the_caller_frees_goes_back():
    run("""
def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096

work()
before, arrays = resident(), [np.ones(24 << 20, np.uint8) for _ in range(9)]
del arrays[:-1]
assert resident() - before < 100 << 20
""")
