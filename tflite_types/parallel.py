"""Working through large arrays in small pieces, on several threads, in bounded memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

CHUNK = 1 << 18
"""Elements converted at a time: few enough that a chunk and its temporaries stay in cache."""

BATCH = 4
"""Chunks in one job of the thread pool."""

THREADS = min(os.cpu_count() or 1, 4)
"""Each thread holds a job's output, and memory bandwidth runs out at about this many."""

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def spans(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    """Cut a range into consecutive (start, stop) pairs of at most `step`."""
    return ((at, min(at + step, stop)) for at in range(start, stop, step))


def ordered_map(work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
    """Like `map`, on a thread pool that runs only a few jobs ahead of the consumer."""
    jobs = iter(jobs)
    head = list(islice(jobs, 2))
    if len(head) < 2:
        yield from map(work, head)
        return

    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(THREADS)
    try:
        pending = deque(pool.submit(work, job) for job in head)
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > THREADS + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # Waits, so that no job outlives the file that it reads.
