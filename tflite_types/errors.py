"""The exceptions that this package raises on purpose, and the refusals that it only reports."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Error(Exception):
    """Base of all our errors. The message gives the cause and, where there is one, the way out."""


class ModelError(Error):
    """The input is not a usable model."""


class UsageError(Error, ValueError):
    """An argument, or the sample data, cannot be used."""


class RewriteError(Error):
    """The model cannot be rewritten or saved without breaking it or losing something."""


class QualityError(RewriteError):
    """The result is too far from the original. `report` describes it, if it was finished."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


class BudgetError(QualityError):
    """No choice of wider layers meets the accuracy budget."""


class RunError(Error):
    """The runtime is not installed, or could not execute the model."""


class Refusal(NamedTuple):
    """Why one operator or tensor has to stay as it is. Logic reads `code`, people `reason`."""

    code: str
    reason: str


def suggest(word: str, choices: Iterable[str]) -> str:
    """A "Did you mean" sentence to append to a message, or nothing if no choice is close."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


def nearest(word: str, choices: Iterable[str]) -> str:
    """As `suggest`, but with the closest choice however far it is: tensor names are long."""
    import difflib

    names = [name for name in choices if name and not name.isdigit()]
    holding = [name for name in names if word.lower() in name.lower()]
    close = difflib.get_close_matches(word, holding or names, n=1, cutoff=0)
    return f" The nearest name is {close[0]!r}." if close else ""


def choose(what: str, text: str, choices: Sequence[str]) -> str:
    """The choice that a user's text names."""
    listed = ", ".join(choices)
    if not isinstance(text, str):
        raise UsageError(f"a {what} is given by its name, not as {text!r}. Choose from {listed}.")
    choice = text.lower().replace("_", "-")
    if choice not in choices:
        raise UsageError(f"unknown {what} {text!r}.{suggest(text, choices)} Choose from {listed}.")
    return choice
