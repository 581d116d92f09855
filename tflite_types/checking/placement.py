"""Which operators a target's accelerator takes, which stay on the CPU, and why."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from tflite_types.graph.model import Position
from tflite_types.graph.operator import Operator
from tflite_types.ops.numerics.work import multiply_accumulates
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets.base.accelerator import Accelerator
from tflite_types.targets.base.site import Site
from tflite_types.targets.target import Target
from tflite_types.text import counted


@dataclass(frozen=True)
class OperatorGroup:
    """Operators of one kind that share a reason. `nodes[i]` is in subgraph `subgraphs[i]`."""

    operator: str
    count: int
    nodes: list[int]
    subgraphs: list[int]
    reason: str

    @classmethod
    def of(cls, members: Sequence[Position], reason: str, *more: Any) -> Self:
        """`more` are the fields that a subclass adds."""
        nodes, subgraphs = [m.node for m in members], [m.subgraph for m in members]
        return cls(members[0].op.name, len(members), nodes, subgraphs, reason, *more)


@dataclass(frozen=True)
class OnHost(OperatorGroup):
    """Operators that stay on the CPU."""


@dataclass(frozen=True)
class Placement:
    """The fields are the keys of `placement` in JSON."""

    accelerated: int
    """The number of operators that the accelerator takes."""
    on_host: list[OnHost]
    partitions: int
    accelerator: str

    def __str__(self) -> str:
        total = self.accelerated + sum(group.count for group in self.on_host)
        taken = f"{self.accelerator} takes {self.accelerated:,} of {counted(total, 'operator')}"
        taken = taken[0].upper() + taken[1:]
        return f"{taken}, in {counted(self.partitions, 'partition')}" if self.partitions else taken


class Partitioning:
    """How a model is divided between accelerator and host. `record` gives its public form."""

    def __init__(self, inference: Inference, target: Target, accelerator: Accelerator) -> None:
        self.model, self.accelerator = inference.model, accelerator
        self.sites = [Site(target, inference, graph) for graph in self.model.subgraphs]
        divisions = list(map(accelerator.divide, self.sites))
        self.on_host = {op: why for division in divisions for op, why in division.on_host.items()}
        self.partitions = sum(division.partitions for division in divisions)

    @classmethod
    def of(cls, inference: Inference, target: Target) -> Partitioning | None:
        """None for a target without an accelerator."""
        return cls(inference, target, target.accelerator) if target.accelerator else None

    @cached_property
    def declined(self) -> set[Operator]:
        """The operators that it declines. Any others on the host follow their neighbours."""
        return {
            op
            for site in self.sites
            for op in filter(self.on_host.__contains__, site.graph.operators)
            if not self.accelerator.takes(op, site)
        }

    @cached_property
    def _work(self) -> dict[Operator, int]:
        return {op: multiply_accumulates(op) for op in self.model.operators()}

    @cached_property
    def host_work(self) -> int:
        """The multiply-accumulates that stay on the host."""
        return sum(self._work[op] for op in self.on_host)

    @property
    def host_share(self) -> float:
        return self.host_work / max(sum(self._work.values()), 1)

    @property
    def costliest(self) -> Operator:
        """The operator on the host that matters most."""
        return max(self.on_host, key=lambda op: (op in self.declined, self._work[op]))

    def message(self, op: Operator) -> str:
        """Why an operator stays on the host. Only a declined one is named, to stand out."""
        subject = op.name if op in self.declined else "Another operator"
        return f"{subject} stays on {self.accelerator.host}: {self.on_host[op]}"

    def causes_first(self, operators: Iterable[Operator]) -> list[Operator]:
        """The given operators that stay on the host, with the declined ones first."""
        staying = filter(self.on_host.__contains__, operators)
        return sorted(staying, key=lambda op: op not in self.declined)

    def record(self) -> Placement:
        alike: dict[tuple[str, str], list[Position]] = {}
        for at in self.model.positions() if self.on_host else ():
            if at.op in self.on_host:
                alike.setdefault((at.op.name, self.on_host[at.op]), []).append(at)
        groups = [OnHost.of(members, reason) for (_, reason), members in alike.items()]
        groups.sort(key=lambda group: -group.count)
        total = sum(len(graph.operators) for graph in self.model.subgraphs)
        return Placement(total - len(self.on_host), groups, self.partitions, self.accelerator.title)
