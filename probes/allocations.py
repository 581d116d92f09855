"""What TFLite Micro's own allocator reports for a model. It loads in a child process."""

import multiprocessing
import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import NamedTuple

_AMPLE = 2**30
"""Pages that nothing touches cost nothing."""


class Allocations(NamedTuple):
    head: int
    tail: int


def _report(model, arena_size):
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        try:
            Interpreter.from_bytes(model, arena_size=arena_size).print_allocations()
        except Exception:
            return None
        log.seek(0)
        return Allocations(*map(int, re.findall(rb"allocation (?:head|tail) (\d+)", log.read())))


@cache
def _child():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def allocations(model, arena_size=_AMPLE):
    """None if the model does not load."""
    try:
        return _child().submit(_report, model, arena_size).result()
    except BrokenProcessPool:
        _child.cache_clear()
        return None
