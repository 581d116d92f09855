"""The cases of the sweeps that are expected to be refused, or to lose more than usual."""

import itertools
import tomllib
from pathlib import Path
from typing import NamedTuple

from probes.worker import ENGINES
from tests.support import model_id

USUAL = "usual"
"""Stands in a pin's list for an output that is not lossy."""

UNORDERED = "unordered"
"""Stands for an output whose rows change places, so that its SQNR means nothing."""

RUINED = "ruined"
"""Stands for a whole list."""

NOISE = 3.5
"""In dB."""


class Case(NamedTuple):
    path: Path
    rewrite: str
    target: str

    @property
    def key(self):
        return model_id(self.path), self.rewrite, self.target


def read(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


def refusals_by_case():
    phrases = {}
    for group in read("pinned_refusals.toml")["refusal"]:
        for model, rewrite in itertools.product(group["models"].split(), group["rewrites"]):
            phrases[model, rewrite, group["target"]] = group["says"]
    return phrases


LOSSES = read("pinned_losses.toml")
REFUSALS = refusals_by_case()


def losses(case, engine):
    """The pinned figure of each output, or None."""
    pinned = LOSSES.get(model_id(case.path), {}).get(case.rewrite, {}).get(engine)
    return [pinned] if isinstance(pinned, int | float) else pinned


def is_lossy(case):
    return any(losses(case, engine) for engine in ENGINES[case.target])


def is_ruined(case):
    return any(losses(case, engine) == RUINED for engine in ENGINES[case.target])


def slack(case):
    """The slack of a model whose figures depend on the processor more than most, or None."""
    return LOSSES.get(model_id(case.path), {}).get("slack")


def advice(case, engine, measured, usual):
    """How to bring pinned_losses.toml into line with a measurement."""
    figures = [f"{sqnr:.0f}" if sqnr < usual else f'"{USUAL}"' for sqnr in measured]
    value = figures[0] if len(figures) == 1 else f"[{', '.join(figures)}]"
    value = f'"{RUINED}"' if min(measured) < NOISE else value
    edit = f"set {engine} = {value}" if min(measured) < usual else f"remove {engine}"
    place = f'"{case.rewrite}" under ["{model_id(case.path)}"] in pinned_losses.toml'
    return f"If that is right, {edit} for {place}."


def refusal_faults(case, reason):
    """Holds a case to pinned_refusals.toml. `reason` is None if it was not refused."""
    phrase = REFUSALS.get(case.key)
    if reason is None:
        return ["pin: no longer refused. Remove it from pinned_refusals.toml."] if phrase else []
    if phrase is None:
        return [f"refusal: not in pinned_refusals.toml: {reason}"]
    return [] if phrase in reason else [f"refusal: pinned as {phrase!r}, but is now: {reason}"]


def keys():
    """The model, rewrite and target of every pin."""
    target_of = {engine: target for target in ENGINES for engine in ENGINES[target]}
    found = set(REFUSALS)
    for model, table in LOSSES.items():
        for rewrite in table.keys() - {"cause", "slack"}:
            found.update((model, rewrite, target_of[engine]) for engine in table[rewrite])
    return found
