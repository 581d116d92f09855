"""Where passes say what they did, what they left, and how close the result should be."""

from __future__ import annotations

import copy
import math

from tflite_types.rewriting.report import Change, Skip
from tflite_types.rewriting.tolerances import DECODED


class Journal:
    """Collects a report's entries, joining those with the same text."""

    def __init__(self, ceiling_db: float) -> None:
        """`ceiling_db` is the most that can be expected of this model after any inexact change."""
        self._changes: dict[tuple[str, str, bool], list[str]] = {}
        self._skips: dict[tuple[str, str, bool], list[str]] = {}
        self._ceiling_db = ceiling_db
        self.warnings: list[str] = []
        self.sqnr_db: float | None = None
        """As measured by calibration."""
        self.expected_db = math.inf
        """The output SQNR that the changes so far can be expected to keep."""
        self.releases: tuple[str | None, str | None] = None, None
        """The oldest release that the input needs, and that the result does."""
        self.lossy = False
        """Whether any of them is more than another order of the same arithmetic."""

    def copy(self) -> Journal:
        other = copy.copy(self)
        other._changes = {key: [*names] for key, names in self._changes.items()}
        other._skips = {key: [*names] for key, names in self._skips.items()}
        other.warnings = [*self.warnings]
        return other

    def take_remarks(self, other: Journal) -> None:
        """Take what another journal left as it was, and its warnings, in place of its own."""
        self._skips, self.warnings = other._skips, other.warnings

    def change(self, code: str, message: str, name: str | None, *, lossy: bool = False) -> None:
        self.lossy |= lossy
        self._changes.setdefault((code, message, lossy), []).extend([] if name is None else [name])

    def skip(self, code: str, reason: str, name: str | None, *, partial: bool = True) -> None:
        self._skips.setdefault((code, reason, partial), []).extend([] if name is None else [name])

    def unskip(self, name: str) -> None:
        """Take back the latest skip of something that has had to change after all."""
        for key in [key for key, names in self._skips.items() if names[-1:] == [name]]:
            self._skips[key].pop()
            if not self._skips[key]:
                del self._skips[key]

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def expect(self, sqnr_db: float) -> None:
        self.lossy |= sqnr_db < DECODED
        self.expected_db = min(self.expected_db, sqnr_db, self._ceiling_db)

    @property
    def changes(self) -> list[Change]:
        return [
            Change(code, message, len(names) or 1, names, lossy)
            for (code, message, lossy), names in self._changes.items()
        ]

    @property
    def skipped(self) -> list[Skip]:
        return [
            Skip(code, reason, len(names) or 1, names, partial)
            for (code, reason, partial), names in self._skips.items()
        ]
