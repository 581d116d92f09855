"""Releases of LiteRT, and what the probes saw each one gain."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from tflite_types.errors import UsageError
from tflite_types.graph.operator import OpCode
from tflite_types.ops.declared.versions import declared_release
from tflite_types.targets.base.data import data_file

_LITERT = "litert-"
_FIRST_TENSORFLOW_LITE = (1, 5)
"""A lower number can only be one of ai-edge-litert's."""


class Release(NamedTuple):
    """Releases compare by age. TensorFlow's and ai-edge-litert's are numbered apart."""

    position: int
    """The position of the newest probed release that is no newer; -1 if there is none."""
    number: tuple[int, ...]
    """Orders the releases from before the oldest probed one."""
    name: str
    is_current: bool = False

    def lacks(self, first: Release) -> bool:
        """Whether it is older than `first`, and so lacks what that brought."""
        return self[:2] < first[:2]

    @property
    def tensorflow_number(self) -> str:
        """The number of the first TensorFlow release that is no older."""
        if not self.name.startswith(_LITERT):
            return self.name
        bare = [name for name in _probed() if not name.startswith(_LITERT)]
        major, minor, _ = _number(bare[-1])
        later = (name for name in _probed()[self.position :] if name in bare)
        return next(later, f"{major}.{minor + 1}.0")


Gains = Callable[[str], Mapping[Release, Mapping[str, Any]]]
"""Gives what each release added to an operator, from the first that has it on."""


def _probed() -> list[str]:
    return list(data_file("releases")["releases"])


def _number(text: str) -> tuple[int, ...]:
    return (*map(int, text.removeprefix(_LITERT).split(".")), 0)[:3]


def oldest_probed() -> Release:
    return release_named(_probed()[0])


def newest_probed() -> Release:
    return release_named(_probed()[-1])


def release_named(text: str) -> Release:
    """Parse TensorFlow's number, such as "2.14", or ai-edge-litert's, such as "litert-2.1.0"."""
    pattern = r"(?:ai-edge-)?(litert-)?v?(\d{1,4}(?:\.\d{1,4}){1,2})"
    if not (isinstance(text, str) and (match := re.fullmatch(pattern, text))):
        raise UsageError(f"{text!r} is not a runtime version such as '2.14' or 'litert-1.2.0'")
    is_litert = bool(match[1]) or _number(match[2]) < _FIRST_TENSORFLOW_LITE
    return _release(_LITERT * is_litert + match[2])


@cache
def _release(name: str) -> Release:
    is_litert, number, probed = name.startswith(_LITERT), _number(name), _probed()
    series = {i: _number(p) for i, p in enumerate(probed) if p.startswith(_LITERT) == is_litert}
    if is_litert:
        position = max([i for i in series if series[i] <= number], default=min(series) - 1)
    elif number[:2] > max(series.values())[:2]:
        position = len(probed) - 1
    else:  # TensorFlow's patch releases add no kernels.
        position = max([i for i in series if series[i][:2] <= number[:2]], default=-1)
    return Release(position, number if position < 0 else (), name, position == len(probed) - 1)


def gains(kind: str) -> Mapping[Release, Mapping[str, Any]]:
    """What each release added to an operator, from the first that has it on."""
    return {
        _release(name): gain
        for name, gain in data_file("releases")["operators"].get(kind, {}).items()
    }


@cache
def new_codes() -> dict[OpCode, Release]:
    """The operator versions that are the highest in some release, with the first such release."""
    return {
        OpCode(kind, gain["version"]): release
        for kind in data_file("releases")["operators"]
        for release, gain in gains(kind).items()
        if release.position and "version" in gain
    }


@cache
def first_release(code: OpCode) -> Release | None:
    """The first release with an operator at this version. None if LiteRT lacks the operator."""
    if code.is_custom:
        name = data_file("releases")["custom"].get(code.name)
        return _release(name) if name and name != _probed()[0] else None
    history, declared = gains(code.kind), declared_release(code)
    having = (
        release for release, gain in history.items() if gain.get("version", 0) >= code.version
    )
    first = next(having, newest_probed() if history else None)
    if declared and (first is None or (first.position == 0 and _release(declared).position < 0)):
        return _release(declared)
    return first
