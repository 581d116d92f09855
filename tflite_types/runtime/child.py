"""Starting the process that runs worker.py, and talking to it. This loads no NumPy."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PIPE_BYTES = 1 << 20
"""The pipes are made this large, so that an image passes in one write."""


class Crashed(Exception):
    """The child process has ended. The argument is its exit status."""


class Child:
    def __init__(self) -> None:
        # -P keeps the script's folder, with our module names, off the child's import path.
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        # The child has no use for BLAS threads, and starting them takes a third of its start.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        self._log, pipe = tempfile.TemporaryFile(), subprocess.PIPE  # noqa: SIM115
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self._log, env=environment
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.owed = 0
        """The replies that are yet to be received."""
        self._room = 0
        """The bytes that can be sent while it is not reading."""
        if sys.platform == "linux":
            import fcntl

            with contextlib.suppress(PermissionError):  # A user's pipes have a quota.
                for end in (self._requests, self._replies):
                    fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
                self._room = _PIPE_BYTES * 3 // 4

    def can_take(self, request: bytes) -> bool:
        """Whether a request can be sent now. A second must fit the pipe, or both sides block."""
        return self.owed == 0 or (self.owed == 1 and len(request) <= self._room)

    def send(self, request: bytes) -> None:
        assert self.can_take(request)
        self.owed += 1
        with contextlib.suppress(OSError):  # `receive` will tell what became of it.
            self._requests.write(request)
            self._requests.flush()

    def receive(self) -> Any:
        try:
            reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Crashed(self._process.wait()) from None
        self.owed -= 1
        return reply

    def stop(self) -> list[str]:
        """End the process, and return the lines that it has printed."""
        self._process.kill()
        with contextlib.suppress(OSError), self._process:
            pass
        with self._log:
            self._log.seek(0)
            return self._log.read().decode("utf-8", "replace").strip().splitlines()


_waiting: list[Child] = []


def new_child() -> Child:
    return _waiting.pop() if _waiting else Child()


@contextlib.contextmanager
def started_early() -> Iterator[None]:
    """Start a child ahead of its session, so that it loads while the command does its imports."""
    _waiting.append(Child())
    try:
        yield
    finally:
        while _waiting:
            _waiting.pop().stop()
