"""Leaving the operators alone that have a field which we do not interpret, and saying so.

Selections, drafts and remedies all pass them over. `Seals` catches a change that got past those.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from tflite_types.errors import RewriteError
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.uninterpreted import uninterpreted
from tflite_types.rewriting.journal import Journal

_CODE = "uninterpreted"


def note_sealed(journal: Journal, op: Operator, *, partial: bool) -> bool:
    """Report once that an operator is sealed, and return whether it is."""
    if (field := uninterpreted(op)) is None:
        return False
    if not any(skip.code == _CODE and op.label in skip.names for skip in journal.skipped):
        reason = f"{op.name} stays as it is: we do not interpret {field}"
        journal.skip(_CODE, reason, op.label, partial=partial)
    return True


class Seals:
    """What the sealed operators of a model are like at one moment."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._before = _sealed(model)
        graphs = model.subgraphs if self._before else ()
        self._idle = {op for g in graphs for op in g.unneeded(lambda op: op_def(op).pure)}

    def require_unbroken(self, journal: Journal, *, may_drop: bool) -> None:
        """A copy of an operator is as good as itself, since inlining makes those."""
        if not self._before:
            return
        now = _sealed(self._model)
        old, new = set(self._before.values()), set(now.values())
        changed = [(op, seal) for op, seal in now.items() if seal not in old]
        if not may_drop:
            gone = ((op, seal) for op, seal in self._before.items() if seal not in new)
            changed += [(op, seal) for op, seal in gone if op not in self._idle]
        for op, seal in changed:
            raise RewriteError(
                f"that would change {op.name} {op.label!r}, and we do not interpret {seal.field}. "
                "Rewrite the model from before it was quantized or optimized."
            )
        for op in now:
            note_sealed(journal, op, partial=False)


class _Seal(NamedTuple):
    field: str
    essence: Hashable
    """All that decides what the operator computes."""


def _sealed(model: Model) -> dict[Operator, _Seal]:
    return {
        op: _Seal(field, _essence(op)) for op in model.operators() if (field := uninterpreted(op))
    }


def _essence(op: Operator) -> Hashable:
    operands = tuple(tensor and _meaning(tensor) for tensor in op.inputs + op.outputs)
    return op.code[:3], op.options, operands


def _meaning(tensor: Tensor) -> Hashable:
    custom = tensor.annotations and tensor.annotations.details
    return tensor.type, tensor.quantization, tensor.data, custom
