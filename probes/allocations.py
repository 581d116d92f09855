"""What TFLite Micro's own allocator reports for a model. It loads in a child process."""

import multiprocessing
import os
import re
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

_AMPLE = 2**30
"""Pages that nothing touches cost nothing."""

_SECONDS = 1


class Allocations(NamedTuple):
    head: int
    tail: int


def _report(model, arena_size, variables):
    from tflite_micro.python.tflite_micro import runtime

    getattr(signal, "alarm", int)(_SECONDS)  # In too small an arena, Micro can loop for ever.
    count = runtime.count_resource_variables if variables is None else lambda _: variables
    with tempfile.TemporaryFile() as log, patch.object(runtime, "count_resource_variables", count):
        os.dup2(log.fileno(), 2)
        try:
            runtime.Interpreter.from_bytes(model, arena_size=arena_size).print_allocations()
        except Exception:
            return None
        finally:
            getattr(signal, "alarm", int)(0)
        log.seek(0)
        return Allocations(*map(int, re.findall(rb"allocation (?:head|tail) (\d+)", log.read())))


@cache
def _child():
    """Too small an arena often crashes it, so the next is a fork that has the package loaded."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "tflite_micro.python.tflite_micro.runtime"])
    return ProcessPoolExecutor(1, context)


def allocations(model, arena_size=_AMPLE, variables=None):
    """None if the model does not load. `variables` is the room for resource variables."""
    try:
        return _child().submit(_report, model, arena_size, variables).result()
    except BrokenProcessPool:
        _child.cache_clear()
        return None
