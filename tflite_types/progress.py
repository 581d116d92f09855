"""Lets long work say how far it is, without the library printing anything."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")

Listener = Callable[[str, int, int | None], None]
"""Takes the name of the task, the units done, and the units in all if known."""

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(task: str, done: int, total: int | None) -> None:
    """`total` is the most steps that a task may take."""
    if listener := _listener.get():
        listener(task, done, total)


def counting(task: str, items: Iterable[_Item], total: int) -> Iterator[_Item]:
    """The items, each reported as done when the next is asked for."""
    for done, item in enumerate(items, 1):
        yield item
        report(task, done, total)


def quiet() -> AbstractContextManager[None]:
    """For the many short steps of a longer task, which does the reporting."""
    return listening(lambda *_: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
