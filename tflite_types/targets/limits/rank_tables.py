"""Tables of the ranks that kernels take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import named
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.targets.base.reading import operand_named
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault


class Ranks(NamedTuple):
    """A range of ranks, with both ends included."""

    lowest: int
    highest: int | None

    def allows(self, rank: int) -> bool:
        return self.lowest <= rank and (self.highest is None or rank <= self.highest)

    def __str__(self) -> str:
        if self.highest is None:
            return f"ranks from {self.lowest}"
        if self.lowest == self.highest:
            return f"rank {self.lowest}"
        return f"ranks {self.lowest or 'up'} to {self.highest}"


RankTable = Mapping[OpDef, Mapping[str, Ranks]]
"""The ranks that a kernel takes, by operator and then by the name of the operand."""


def exactly(rank: int) -> Ranks:
    return Ranks(rank, rank)


def at_most(rank: int) -> Ranks:
    return Ranks(0, rank)


def at_least(rank: int) -> Ranks:
    return Ranks(rank, None)


def rank_faults(op: Operator, site: Site, table: RankTable, taker: str = "") -> Iterator[Fault]:
    """`taker` names the kernel in the message, if the operator's name is not enough."""
    for name, ranks in table[op_def(op)].items():
        tensor = operand_named(op, name)
        if tensor and (shape := site.shape(tensor)) is not None and not ranks.allows(len(shape)):
            message = f"{named(tensor)} has rank {len(shape)}, but {taker or op.name} takes {ranks}"
            yield Fault("operand-shape", message, variant=name)
