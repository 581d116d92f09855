"""Which operators a target's accelerator takes, which stay on the CPU, and why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets.base.target import Target
from tflite_types.targets.base.verdicts import Site


@dataclass(frozen=True)
class OnHost:
    """Operators of one kind that stay on the CPU. `nodes[i]` is in subgraph `subgraphs[i]`."""

    operator: str
    count: int
    nodes: list[int]
    subgraphs: list[int]
    reason: str


@dataclass(frozen=True)
class Placement:
    """The fields are the keys of `placement` in JSON."""

    accelerated: int
    """The number of operators that the accelerator takes."""
    on_host: list[OnHost]
    partitions: int
    accelerator: str


@dataclass(frozen=True)
class Shares:
    """A placement, while its operators are still references."""

    model: Model
    accelerator: str
    on_host: Mapping[Operator, str]
    partitions: int

    @classmethod
    def of(cls, inference: Inference, target: Target) -> Shares | None:
        """None for a target without an accelerator."""
        if (accelerator := target.accelerator) is None:
            return None
        model = inference.model
        divisions = [accelerator.divide(Site(target, inference, g)) for g in model.subgraphs]
        on_host = {op: why for division in divisions for op, why in division.on_host.items()}
        return cls(model, accelerator.title, on_host, sum(d.partitions for d in divisions))

    def record(self) -> Placement:
        places: dict[tuple[str, str], list[tuple[int, int]]] = {}
        for number, graph in enumerate(self.model.subgraphs):
            for position, op in enumerate(graph.operators):
                if op in self.on_host:
                    places.setdefault((op.name, self.on_host[op]), []).append((number, position))
        on_host = [
            OnHost(name, len(found), [i for _, i in found], [n for n, _ in found], reason)
            for (name, reason), found in places.items()
        ]
        on_host.sort(key=lambda group: -group.count)
        total = sum(len(graph.operators) for graph in self.model.subgraphs)
        return Placement(total - len(self.on_host), on_host, self.partitions, self.accelerator)
