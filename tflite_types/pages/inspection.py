"""The page of `inspect --html`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tflite_types.checking.findings import Finding
from tflite_types.checking.placement import OperatorGroup
from tflite_types.graph.model import Model
from tflite_types.pages import page, rows
from tflite_types.reports.check.check import CheckResult, check
from tflite_types.reports.inspect.cost import cost
from tflite_types.reports.inspect.summary import inspect
from tflite_types.reports.requirements import requirements
from tflite_types.reports.requirements.requirements import Blocker, Requirements
from tflite_types.targets import all_targets
from tflite_types.text import some

_FALLBACK = "on-host"

_MOST_REWRITTEN = 2000
"""The page gives no size by mode for more operators, since each takes a rewrite."""


@dataclass(frozen=True)
class _Runtime:
    """The modes on a target that runs on the CPU."""

    name: str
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


@dataclass(frozen=True)
class _Verdict:
    """What `check` says about one target."""

    name: str
    checked: CheckResult
    findings: list[Finding]
    """Without those that the page has already shown."""


def write_inspection(path: page.Destination, model: Model) -> None:
    page.refuse_input(path, [model.name])
    summary, needs, verdicts = inspect(model), cost(model), list(_verdicts(model))
    page.write(
        path,
        "inspection",
        {
            "boundary": rows.boundary(summary),
            "layers": rows.layers(model),
            "costs": rows.costs(needs),
            "tensors": rows.tensors(model),
        },
        title=os.path.basename(model.name),
        summary=summary,
        cost=needs,
        described=list(_flattened(summary.model_metadata or {})),
        parts=summary.byte_shares,
        operators=requirements.computing_operators(model),
        runtimes=list(_runtimes(model)),
        targets=verdicts,
        placements=[found for verdict in verdicts if (found := verdict.checked.placement)],
        verdict=requirements.verdict,
        nodes=_nodes,
    )


def _runtimes(model: Model) -> Iterator[_Runtime]:
    is_small = sum(len(graph.operators) for graph in model.subgraphs) <= _MOST_REWRITTEN
    for target in all_targets().values():
        if not target.part_of and (not target.accelerator or target.accelerator.shares_processor):
            modes = requirements.survey(model, None, target.name, estimates=is_small)
            yield _Runtime(target.title, modes)


def _verdicts(model: Model) -> Iterator[_Verdict]:
    """An accelerator's target repeats most findings of its host. Fallbacks have their section."""
    shown: set[tuple[str, str, str]] = set()
    for target in (target for target in all_targets().values() if not target.part_of):
        checked = check(model, target=target.name)
        found = {(f.severity, f.location, f.message): f for f in checked.findings}
        new = [f for key, f in found.items() if key not in shown and f.code != _FALLBACK]
        shown.update(found)
        yield _Verdict(target.title, checked, new)


def _nodes(group: OperatorGroup) -> str:
    places = zip(group.subgraphs, group.nodes, strict=True)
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
