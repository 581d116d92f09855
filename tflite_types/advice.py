"""How messages name the next step: as passes and arguments, or for the command as flags."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

DEFAULT_TARGET = "litert"
"""What the command assumes without `--target`."""


class _Default(str):
    """Equal to a name, but not the object that a caller would pass."""


UNNAMED_TARGET: str = _Default(DEFAULT_TARGET)

_as_flags = ContextVar("as_flags", default=False)

_FLAGS = {
    "custom_ops": "--custom-op",
    "ranges": "--range",
    "shapes": "--shape",
    "input_tensors": "--input-tensor",
    "output_tensors": "--output-tensor",
    "MetadataFrom": "--metadata-from",
    "PlanMemory": "--plan-memory",
}
"""The names that do not become a flag by lower case and hyphens alone."""


@contextmanager
def spelled_as_flags() -> Iterator[None]:
    """Within this block, new messages speak of the command's flags."""
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)


def spell(python: str, command: str) -> str:
    """Whichever of two wordings suits the caller."""
    return command if _as_flags.get() else python


class _Placeholder:
    """Stands in advice for something that only the user has."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> str:
        return self._name


DATA, SIZES = _Placeholder("DATA"), _Placeholder("SIZES")


def _flag(name: str, value: object = True) -> str:
    flag = _FLAGS.get(name) or "--" + name.lower().replace("_", "-")
    return flag if value is True else f"{flag} {value}"


def option(name: str, value: object = None) -> str:
    """A keyword argument or its flag: `skip=` or `--skip`, `min_sqnr=30` or `--min-sqnr 30`."""
    if value is None:
        return spell(f"{name}=", _flag(name))
    return spell(f"{name}={value!r}", _flag(name, value))


def quoted(word: str) -> str:
    """One argument of a suggested command, for this system's shell."""
    import re
    import shlex

    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # cmd.exe knows only double quotes. A backslash before one would escape it.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def cutting_at(outputs: list[str]) -> str:
    flags = " ".join(_flag("output_tensors", quoted(name)) for name in outputs)
    return spell(f"Cut(output_tensors={outputs!r})", flags)


def ranging(name: str, low: float, high: float) -> str:
    flag = _flag("ranges", quoted(f"{name}={low:.6g}:{high:.6g}"))
    return spell(f"ranges={{{name!r}: ({low:.6g}, {high:.6g})}}", flag)


def verifying() -> str:
    return spell("verify(data=DATA)", "--verify DATA")


class Step:
    """A pass by name, for the layers that advise one without knowing it. `rewrite` takes these."""

    def __init__(self, name: str, *arguments: object, **options: object) -> None:
        self.name, self.arguments, self.options = name, arguments, options

    @property
    def flags(self) -> str:
        joint = "=" if self.name == "Option" else ":"
        main = _flag(self.name, joint.join(map(str, self.arguments)) or True)
        # Double quotes mean the same in every shell, and a bar would start a pipe.
        values = (f'"{x}"' if "|" in str(x) else x for x in self.options.values())
        return " ".join([main, *map(_flag, self.options, values)])

    def __repr__(self) -> str:
        keywords = [f"{name}={value!r}" for name, value in self.options.items()]
        return f"{self.name}({', '.join([*map(repr, self.arguments), *keywords])})"

    def __str__(self) -> str:
        return spell(repr(self), self.flags)


def _target_flags(target: str | None) -> list[str]:
    return [] if target in (None, DEFAULT_TARGET) else [_flag("target", target)]


class Remedy(str):
    """Passes that mend something. As text, it is the options that make the command run them."""

    passes: tuple[Step, ...]
    target: str | None

    def __new__(cls, *passes: Step, target: str | None = None) -> Self:
        flags = [step.flags for step in passes] + _target_flags(target)
        remedy = super().__new__(cls, " ".join(flags))
        remedy.passes, remedy.target = passes, target
        return remedy

    def __getnewargs_ex__(self) -> tuple[tuple[Step, ...], dict[str, Any]]:
        return self.passes, {"target": self.target}

    def __repr__(self) -> str:
        return f"Remedy({', '.join(map(repr, self.passes))})"

    @property
    def spelled(self) -> str:
        return spell(", ".join(map(repr, self.passes)), self)


FIX = Remedy(Step("Fix"))
FLOAT_WEIGHTS = Remedy(Step("Weights", "float32"))
PER_TENSOR_WEIGHTS = Remedy(Step("Weights", "int8", per_tensor=True))
DIRECT_WEIGHTS = Remedy(Step("Weights", "int8"))
DECODED_WEIGHTS = Remedy(Step("Weights", "int8", weight_only=True))
FLOAT_ACTIVATIONS = Remedy(Step("Activations", "float32"))
CALIBRATE = Remedy(Step("Activations", "int8", calibration=DATA))
SIMPLIFY = Remedy(Step("Simplify"))
PLAN_MEMORY = Remedy(Step("PlanMemory"))
FIXED_SHAPE = Remedy(Step("Shape", SIZES))


def casting(source: str, to: str) -> Remedy:
    return Remedy(Step("Cast", source, to))
