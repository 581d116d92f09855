"""Guards: unused operator codes, which make older releases refuse a file that they miscompute.

Kernels gained forms and lost bugs without a new operator version. But a release looks up every
code that a file lists, and refuses a version that it lacks. TFLite Micro looks up only used ones.
"""

from __future__ import annotations

from collections.abc import Container

from tflite_types.graph.operator import OpCode
from tflite_types.ops.definition import defined
from tflite_types.targets.base.history import Release, new_codes
from tflite_types.targets.tflm import Micro


def guard_for(
    needed: Release, oldest: Release | None, kinds: Container[str]
) -> tuple[OpCode, Release]:
    """A code that keeps out the releases before `needed` but not `oldest`, and its first release.

    Other tools go through a file's codes too, and generate resolvers from them. So it prefers an
    operator that TFLite Micro has, and then one of the `kinds` that the model uses anyway.
    """
    loading = {c: first for c, first in new_codes().items() if not (oldest and oldest.lacks(first))}
    # A few releases brought no new version, and cannot be told from the one before them.
    reachable = min(needed, max(loading.values()))

    def cost(code: OpCode) -> tuple[bool, Release, bool]:
        return Micro.kernels.get(defined(code.kind)) is None, loading[code], code.kind not in kinds

    best = min((code for code in loading if not loading[code].lacks(reachable)), key=cost)
    return best, loading[best]
