"""What a rewrite did, what it left, and why."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from tflite_types.checking.placement import Placement
from tflite_types.errors import RewriteError
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.history import release_named

if TYPE_CHECKING:
    from tflite_types.evaluation.half_range import Overflow
    from tflite_types.evaluation.kinds.base import Quality
    from tflite_types.evaluation.latency import Latency
    from tflite_types.evaluation.meters.distance import Distance


@dataclass(frozen=True)
class Change:
    """One thing done to the `count` tensors or operators in `names`."""

    code: str
    message: str
    count: int
    names: list[str] = field(repr=False)
    lossy: bool


@dataclass(frozen=True)
class Skip:
    """Something left as it was. `partial` is false if the request itself excluded it."""

    code: str
    reason: str
    count: int
    names: list[str] = field(repr=False)
    partial: bool


@dataclass(frozen=True)
class Verification:
    """True when `ok`. `min_sqnr` is None where the outputs had to be identical."""

    ok: bool
    message: str
    min_sqnr: float | None
    outputs: list[Distance]
    engines: list[str] = field(default_factory=list)
    """The engines that ran the result."""
    not_run_on: list[str] = field(default_factory=list)
    """The target's engines that could not be tried, each with the reason."""
    random_inputs: bool = False
    """Whether the inputs were made up."""
    overflows: list[Overflow] = field(default_factory=list)
    """The tensors beyond float16, if the target may compute in that. They leave `ok` as it is."""
    quality: list[Quality] = field(default_factory=list)
    """What each output has kept, in the terms of what it is for. The worst comes first."""

    def __bool__(self) -> bool:
        return self.ok


class Verdict(NamedTuple):
    """The fields of a report that come from running the result."""

    verification: Verification | None = None
    not_run: str | None = None
    latency: Sequence[Latency] = ()


@dataclass(frozen=True, repr=False)
class Report:
    """The outcome of a rewrite. The fields are the keys of `rewrite --json`."""

    changed: bool
    complete: bool
    """Whether the whole request was met."""
    changes: list[Change]
    skipped: list[Skip]
    warnings: list[str]
    bytes_before: int
    bytes_after: int
    boundary: list[dict[str, Any]]
    """The inputs and outputs whose shape, type or parameters changed, as they are now."""
    errors: list[str]
    """What `check` still finds wrong, all of which the input had too."""
    sqnr_db: float | None = None
    """After calibration, the lowest SQNR of any output."""
    min_sqnr: float = math.inf
    """The tolerance for `verify` that suits these changes; infinite if they are exact."""
    arena_before: Arena | None = None
    arena_after: Arena | None = None
    """On TFLite Micro, where they can be told."""
    placement: Placement | None = None
    """Where the result's operators run, on a target with an accelerator."""
    verification: Verification | None = None
    not_run: str | None = None
    """Why a lossy result has no `verification`."""
    rescue: str | None = None
    """What was wrong with the model as it was asked for, if this one differs from that."""
    latency: list[Latency] = field(default_factory=list)
    """The time of the input (`a`) and of the result (`b`) on LiteRT, if they were run there."""
    runtime_before: str | None = None
    runtime_after: str | None = None
    """The oldest release of LiteRT that runs each correctly, if the target has releases."""

    @property
    def runtime_rose(self) -> bool:
        before, after = self.runtime_before, self.runtime_after
        return bool(before and after and release_named(before).lacks(release_named(after)))

    def __repr__(self) -> str:
        return (
            f"<Report: {len(self.changes)} changes, {len(self.skipped)} skipped, "
            f"{len(self.warnings)} warnings, {self.bytes_before:,} -> {self.bytes_after:,} bytes>"
        )


class IncompleteError(RewriteError):
    """The result fails on the named target, or falls short under `strict`. `report` says how."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message)
        self.report = report

    def __reduce__(self) -> tuple[type, tuple[str, Report]]:
        return type(self), (str(self), self.report)
