"""What the probes saw a runtime do: its data file, as records."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, TypeVar

from tflite_types.ops.definition import OpDef
from tflite_types.ops.forms import TypeKey
from tflite_types.ops.operand_type import OperandType
from tflite_types.targets.base.history import Release, gains
from tflite_types.targets.base.verdicts import Outcome

_Key = TypeVar("_Key")


class Outcomes(dict[_Key, Outcome]):
    def __missing__(self, key: _Key) -> Outcome:
        return Outcome.UNVERIFIED

    def running(self) -> list[_Key]:
        return [key for key, outcome in self.items() if outcome is Outcome.RUNS]


_parsed = cache(TypeKey.parse)
"""Most operators list the same few keys."""


def _by_key(lists: Mapping[str, list[str]]) -> Outcomes[TypeKey]:
    return Outcomes(
        {_parsed(key): Outcome(outcome) for outcome, keys in lists.items() for key in keys}
    )


class Kernel:
    """What one runtime was seen to do with one operator."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self._entry = entry
        self.versions: list[int] | None = entry.get("versions")
        """The lowest and the highest operator version that it registers, if it checks versions."""
        self.probed = "forms" in entry
        self.runtime_indices = Outcome(entry.get("runtime_indices", Outcome.UNVERIFIED))
        """The outcome with index operands that are not constant."""

    @cached_property
    def forms(self) -> Outcomes[TypeKey]:
        return _by_key(self._entry.get("forms", {}))

    @cached_property
    def indices(self) -> Outcomes[TypeKey]:
        return _by_key(self._entry.get("indices", {}))

    @cached_property
    def weight_zero_point(self) -> Outcomes[TypeKey]:
        """The outcomes with signed weights whose zero point is not 0."""
        return _by_key(self._entry.get("weight_zero_point", {}))

    @cached_property
    def scale_change(self) -> Outcomes[OperandType]:
        """The outcomes with output parameters other than the input's, or than the fixed ones."""
        listed = self._entry.get("scale_change", {})
        return Outcomes({OperandType.parse(text): Outcome(seen) for text, seen in listed.items()})

    def int16_zero_point(self, key: TypeKey) -> Outcome | None:
        """The outcome with an int16 zero point other than 0. None if the form may have one."""
        if key in map(TypeKey.parse, self._entry.get("int16_zero_point_runs", [])):
            return None
        return Outcome(self._entry.get("int16_zero_point", Outcome.UNVERIFIED))


def _without(entry: Mapping[str, Any], gains: list[Mapping[str, Any]]) -> dict[str, Any]:
    """A kernel's entry, with what later releases gained listed as failing."""
    older = dict(entry)
    for gain in gains:
        for kind in gain.keys() & {"forms", "indices", "weight_zero_point"}:
            lists = older[kind]
            running = [key for key in lists["runs"] if key not in gain[kind]]
            older[kind] = lists | {"runs": running, "fails": lists.get("fails", []) + gain[kind]}
        if "scale_change" in gain:
            older["scale_change"] = older["scale_change"] | dict.fromkeys(
                gain["scale_change"], "fails"
            )
        if "runtime_indices" in gain:
            older["runtime_indices"] = "fails"
    return older


class KernelTable:
    """A runtime's kernels, read from its data file when first asked for."""

    def __init__(self, path: str | os.PathLike[str], release: Release | None = None) -> None:
        self._path, self._release = path, release
        self._kernels: dict[OpDef, Kernel | None] = {}

    @cached_property
    def _content(self) -> dict[str, Any]:
        with open(self._path, encoding="utf-8") as file:
            return dict(json.load(file))

    @property
    def custom(self) -> list[str]:
        """The custom operators that the runtime comes with."""
        return list(self._content["custom"])

    def get(self, definition: OpDef) -> Kernel | None:
        if definition not in self._kernels:
            entry = self._content["operators"].get(definition.name)
            if entry is not None and (release := self._release):
                history = gains(definition.name)
                later = [
                    gain
                    for first, gain in history.items()
                    if first.position and release.lacks(first)
                ]
                entry = None if len(later) == len(history) else _without(entry, later)
            self._kernels[definition] = None if entry is None else Kernel(entry)
        return self._kernels[definition]

    def at(self, release: Release) -> KernelTable:
        """LiteRT's table as it was at an older release."""
        return KernelTable(self._path, release)


def table_beside(module: str) -> KernelTable:
    """The table in the data file that has a module's name."""
    return KernelTable(os.path.splitext(module)[0] + ".json")
