"""`max_arena`: whether a model fits the memory that a device can spare."""

from __future__ import annotations

import re
from numbers import Integral

from tflite_types.advice import CALIBRATE, PLAN_MEMORY, Remedy, option
from tflite_types.checking.findings import Findings
from tflite_types.dtypes.table import row
from tflite_types.errors import UsageError
from tflite_types.graph.model import MEMORY_PLAN_ENTRY
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.micro_memory.usage import Usage
from tflite_types.targets.target import Target
from tflite_types.text import size

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


def limit_for(target: Target, limit: object) -> int:
    if target.computes_shapes:
        raise UsageError(
            f"{option('max_arena')} goes with {option('target', 'tflm')}: "
            f"{target.title} has no arena of a fixed size"
        )
    return byte_count("max_arena", limit)


def byte_count(name: str, limit: object) -> int:
    """Parse a number, or text such as 64K, 64KB or 1.5MiB. A kilobyte has 1,024 bytes."""
    if isinstance(limit, Integral) and not isinstance(limit, bool) and int(limit) > 0:
        return int(limit)
    pattern = r"(\d{1,15}(?:\.\d{1,15})?) ?(?:([kmg])i?)?b?"
    if isinstance(limit, str) and (match := re.fullmatch(pattern, limit.strip().lower(), re.A)):
        if count := int(float(match[1]) * _UNITS[match[2] or ""]):
            return count
    raise UsageError(f"{option(name)} takes a size such as 65536 or 64K, not {limit!r}")


def check(found: Findings, limit: int) -> Arena | None:
    target = found.target
    arena = target.arena(found.model)
    if arena is None:
        message = f"its arena on {target.title} cannot be worked out, so it may not fit"
        found.add("arena", None, message)
    elif arena.needed > limit:
        message = (
            f"it needs an arena of {arena.needed:,} bytes, {size(arena.needed - limit)} over the "
            f"limit of {limit:,} ({size(arena.activations)} of activations, "
            f"{size(arena.persistent)} persistent, and {size(arena.needed - arena.total)} more "
            "while it is set up or on another build)"
        )
        found.add("arena", None, message, _remedy(found, arena.needed - limit))
    if arena and target.awaits_planner(found.model):
        message = (
            f"this arena is that of the host without the NPU. {target.planner} "
            "plans another, which may be larger or smaller: check the model that it writes"
        )
        found.add("arena", None, message, error=False)
    return arena


def _remedy(found: Findings, excess: int) -> Remedy | None:
    results = [tensor for op in found.model.operators() for tensor in op.outputs]
    if any(row(t.type).kind == "float" for t in results):
        return CALIBRATE
    return PLAN_MEMORY if not found.target.planner and _planning_saves(found) >= excess else None


def _planning_saves(found: Findings) -> int:
    """At most. Another order of the operators may keep as little live as the largest one needs."""
    usages = [Usage(found.model, build) for build in found.target.builds]
    usage = max(usages, key=lambda each: each.arena.needed)
    if found.model.entry(MEMORY_PLAN_ENTRY) is not None:
        return 0
    sizes, scratch = usage.head.sizes, usage.head.scratch
    own = (
        sum(sizes.get(tensor, 0) for tensor in set(op.operands())) + sum(scratch.get(op, ()))
        for op in found.model.operators()
    )
    return usage.arena.activations - max(own, default=0)
