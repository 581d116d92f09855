"""What the probes saw a runtime do: its data file, as records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, reduce
from typing import Any, NamedTuple, TypeVar

from tflite_types.ops.definition import OpDef
from tflite_types.ops.forms import TypeKey
from tflite_types.ops.operand_type import OperandType
from tflite_types.targets.base.data import data_file
from tflite_types.targets.base.history import Gains, Release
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


class Loss(NamedTuple):
    """What one build or an older release lacks of a kernel, and what it then does."""

    facts: Mapping[str, Any]
    """By the keys of a kernel's entry. The key "kernel" means that it lacks all of it."""
    outcome: Outcome = Outcome.FAILS


Losses = Callable[[str], Iterable[Loss]]
"""Gives the losses of an operator, by its name."""


def _without(entry: Mapping[str, Any], loss: Loss) -> dict[str, Any]:
    less, (facts, outcome) = dict(entry), loss
    for kind in facts.keys() & {"forms", "indices", "weight_zero_point"}:
        lists = {o: [k for k in keys if k not in facts[kind]] for o, keys in less[kind].items()}
        less[kind] = lists | {outcome: lists.get(outcome, []) + facts[kind]}
    if "scale_change" in facts:
        less["scale_change"] = less["scale_change"] | dict.fromkeys(facts["scale_change"], outcome)
    if "int16_zero_point" in facts:
        less["int16_zero_point_runs"] = []
    return less | dict.fromkeys(facts.keys() & {"runtime_indices", "int16_zero_point"}, outcome)


def losses_since(release: Release, gains: Gains) -> Losses:
    """What the releases after this one gained."""

    def losses(name: str) -> Iterator[Loss]:
        for number, (first, gain) in enumerate(gains(name).items()):
            if first.position and release.lacks(first):
                yield Loss(gain if number else {"kernel": []})

    return losses


def losses_on(device: str) -> Losses:
    """What a device's data file lists."""

    def losses(name: str) -> Iterator[Loss]:
        for outcome in (Outcome.FAILS, Outcome.WRONG):
            if facts := data_file(device)[outcome].get(name):
                yield Loss(facts, outcome)

    return losses


class KernelTable:
    """A runtime's kernels, read from its data file when first asked for."""

    def __init__(self, name: str, *losses: Losses) -> None:
        self._name, self._losses = name, losses
        self._kernels: dict[OpDef, Kernel | None] = {}

    @property
    def custom(self) -> list[str]:
        """The custom operators that the runtime comes with."""
        return list(data_file(self._name)["custom"])

    def get(self, definition: OpDef) -> Kernel | None:
        if definition not in self._kernels:
            entry = data_file(self._name)["operators"].get(definition.name)
            lost = [loss for losses in self._losses for loss in losses(definition.name)]
            absent = entry is None or any("kernel" in loss.facts for loss in lost)
            self._kernels[definition] = None if absent else Kernel(reduce(_without, lost, entry))
        return self._kernels[definition]

    def less(self, *losses: Losses) -> KernelTable:
        return KernelTable(self._name, *self._losses, *losses)
