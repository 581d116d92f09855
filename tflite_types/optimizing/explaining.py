"""Why no model fits, and what a user has to know about the one that does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tflite_types.advice import DATA, option, spell
from tflite_types.evaluation.drop import Drop
from tflite_types.optimizing.goal import USUAL_DROP, Candidate
from tflite_types.optimizing.recipes import Recipe
from tflite_types.optimizing.trials import Trials
from tflite_types.reports.inspect.cost import cost
from tflite_types.rewriting.weights.naming import readings
from tflite_types.targets import target_named
from tflite_types.targets.instructions import board_of
from tflite_types.text import counted, short, size

_NOTICEABLY_SLOWER = 1.3


def _giving_samples() -> str:
    return spell("samples", option("calibration", DATA))


def obstacle(trials: Trials, nearest: Candidate) -> str:
    """The message for a request that nothing meets."""
    missed = " and ".join(words for _, words in trials.goal.misses(nearest))
    said = [f"no model meets the budgets. The nearest ({nearest.description}) {missed}"]
    said += _in_the_way(trials, nearest)
    if not trials.has_samples:
        said.append(
            f"With {_giving_samples()}, activations could be integers, and weights narrower"
        )
    return f"{trials.model.name}: {'. '.join(said)}."


def _in_the_way(trials: Trials, nearest: Candidate) -> Iterator[str]:
    goal, target = trials.goal, trials.settings.target
    with trials.sketched(nearest._recipe).model as model:
        peak = cost(model, target=target.name).peak if goal.max_arena and nearest.arena else None
        stored = [reading.stored for reading in readings(model)]
    if peak and peak.activations and (nearest.arena or 0) > (goal.max_arena or 0):
        layer = f"operator {peak.index}, {peak.operator} {short(peak.name)!r}"
        yield f"While {layer} runs, {size(peak.activations)} are live; a smaller input needs less"
    if stored and goal.max_size and nearest.size > goal.max_size:
        largest = max(stored, key=lambda weight: weight.size)
        yield f"Its largest weight is {short(largest.name)!r}, with {largest.size:,} elements"
    if nearest.drop is not None:
        good = (each for each in trials.candidates if each.drop is not None and not each._fault)
        if larger := [x for x in good if goal._replace(max_size=None, max_arena=None).admits(x)]:
            least = min(larger, key=lambda each: each.size)
            yield f"The quality is met at {size(least.size)} ({least.description})"
        else:
            yield "Allow more memory, or more loss"


def remarks(trials: Trials, chosen: Candidate, drop: Drop, rejected: int) -> Iterator[str]:
    yield from _on_trust(trials, drop)
    if rejected:
        yield (
            f"{counted(rejected, 'model')} that the search preferred fell short on the samples for "
            "judging, and gave way to this one. So its figure may be a little too good."
        )
    if max(chosen.drop or 0, drop.least) > trials.goal.allowed_drop:
        yield (
            f"Nothing that suits the target and fits loses under {USUAL_DROP:g} point. This is the "
            f"most accurate. With {option('max_drop')}, it would be refused."
        )
    if chosen._recipe.io:
        why = "the NPU takes no float" if trials.settings.target.planner else "no other model fits"
        yield (
            f"The inputs and outputs are now {chosen._recipe.io}, since {why}. Your program has to "
            f"convert its values. {option('keep_io', True)} rules that out."
        )
    plain = trials.measure(Recipe())
    if plain and plain.time and chosen.time > _NOTICEABLY_SLOWER * plain.time:
        yield (
            f"It takes about {chosen.time / plain.time:.1f} times as long as with the same types. "
            f"{option('prefer', 'speed')} gives no model that is slower."
        )


def _on_trust(trials: Trials, drop: Drop) -> Iterator[str]:
    count = len(trials.data.judging.samples)
    if not trials.has_samples:
        yield (
            "The figures are from made-up inputs, and real ones may lose more. With "
            f"{_giving_samples()} they are measured, more weights can be int4, and activations "
            "can be int8, which needs less RAM and often less time."
        )
    elif not trials.data.is_unseen:
        yield (
            f"With {counted(count, 'sample')}, none could be kept for judging, so the figures are "
            "too good. Give a hundred or more."
        )
    elif drop.high - drop.points > USUAL_DROP:
        yield (
            f"{counted(count, 'sample')} for judging cannot tell one point: the loss may be as "
            f"much as {drop.high:.1f}. Four times as many samples would about halve the doubt."
        )


def columns(candidates: Sequence[Candidate]) -> dict[str, list[str]]:
    """The figures of some candidates as text, by heading. Those that none has are left out."""

    def cells(name: str, spelled: Callable[[Any], str]) -> list[str]:
        values = [getattr(each, name) for each in candidates]
        return ["-" if value is None else spelled(value) for value in values]

    found = {
        "Size": cells("size", size),
        "Drop": cells("drop", "{:.1f}".format),
        "SQNR": cells("sqnr_db", "{:.0f} dB".format),
        "Time": cells("milliseconds", "{:.3g} ms".format),
        "Instr.": cells("instructions", lambda count: f"~{count / 1e6:.3g}M"),
        "Arena": cells("arena", size),
        "On CPU": cells("on_host", str),
    }
    return {heading: texts for heading, texts in found.items() if set(texts) != {"-"}}


def legend(candidates: Sequence[Candidate], target: str) -> str:
    said = "The drop is in points, estimated on the samples for choosing."
    if any(each.milliseconds for each in candidates):
        said += " Times are from LiteRT on one thread of this machine."
    if any(each.instructions for each in candidates):
        board = board_of(target_named(target)).title()
        said += f" Instructions are estimated for a {board}, not measured."
    return said
