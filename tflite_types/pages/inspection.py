"""The page of `inspect --html`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tflite_types.analysis import requirements
from tflite_types.analysis.check import CheckResult, check
from tflite_types.analysis.requirements import Blocker, Requirements
from tflite_types.analysis.summary import inspect
from tflite_types.graph.model import Model
from tflite_types.pages import page, rows
from tflite_types.targets import TARGETS
from tflite_types.targets.base.target import Target
from tflite_types.text import some


@dataclass(frozen=True)
class _Target:
    """What the analyses say about one runtime."""

    name: str
    checked: CheckResult
    modes: list[Requirements]

    @property
    def blockers(self) -> list[tuple[list[str], list[Blocker]]]:
        """Modes that have the same blockers, and those."""
        groups: list[tuple[list[str], list[Blocker]]] = []
        for mode in self.modes:
            if same := next((names for names, found in groups if found == mode.blockers), None):
                same.append(mode.mode)
            elif mode.blockers:
                groups.append(([mode.mode], mode.blockers))
        return groups


def write_inspection(path: page.Destination, model: Model) -> None:
    page.refuse_input(path, [model.name])
    summary = inspect(model)
    page.write(
        path,
        "inspection",
        {
            "boundary": rows.boundary(summary),
            "layers": rows.layers(model),
            "tensors": rows.tensors(model),
        },
        title=os.path.basename(model.name),
        summary=summary,
        described=list(_flattened(summary.model_metadata or {})),
        parts=summary.byte_shares,
        operators=requirements.computing_operators(model),
        targets=[_target(model, target) for target in TARGETS.values()],
        verdict=requirements.verdict,
        nodes=_nodes,
    )


def _target(model: Model, target: Target) -> _Target:
    modes = requirements.survey(model, None, target.name)
    return _Target(target.title, check(model, target=target.name), modes)


def _nodes(blocker: Blocker) -> str:
    places = zip(blocker.subgraphs, blocker.nodes, strict=True)
    return some([f"{subgraph}:{node}" for subgraph, node in places], 5)


def _flattened(record: dict[str, Any], depth: int = 0) -> Iterator[tuple[int, str, str]]:
    """Decoded metadata as an outline: depth, label and text. Plain fields precede tables."""
    tables: list[tuple[str, dict[str, Any]]] = []
    for key, value in record.items():
        label = key.removesuffix("_metadata").replace("_", " ")
        items = value if isinstance(value, list) else [value]
        if items and isinstance(items[0], dict):
            tables += [(label, item) for item in items if item]
        elif items:
            yield depth, label, some(items, 16) if isinstance(value, list) else str(value)
    for label, table in tables:
        yield depth, label, table.get("name", "")
        yield from _flattened({k: v for k, v in table.items() if k != "name"}, depth + 1)
