"""Why no model fits, and what a user has to know about the one that does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tflite_types.advice import DATA, option, spell
from tflite_types.evaluation.drop import Drop
from tflite_types.optimizing.goal import USUAL_DROP, Candidate
from tflite_types.optimizing.recipes import Recipe
from tflite_types.optimizing.trials import Outcome, Trials
from tflite_types.reports.inspect.cost import cost
from tflite_types.rewriting.report import Report, Verification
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
    if nearest._fault and len(list(trials.goal.misses(nearest))) == 1 and not trials.goal.max_size:
        return f"{trials.model.name}: no model is usable. The nearest {missed}."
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
        good = (each for each in trials.candidates if each._recipe != nearest._recipe)
        if larger := [x for x in good if goal._replace(max_size=None, max_arena=None).admits(x)]:
            least = min(larger, key=lambda each: each.size)
            yield f"The quality is met at {size(least.size)} ({least.description})"
        else:
            yield "Allow more memory, or more loss"


def is_identical(verification: Verification) -> bool:
    return all(distance.sqnr_db is None for distance in verification.outputs)


def remarks(
    trials: Trials, chosen: Candidate, outcome: Outcome, drop: Drop, rejected: int
) -> Iterator[str]:
    report, goal = outcome.result.report, trials.goal
    if not trials.has_samples or not (report.verification and is_identical(report.verification)):
        yield from _on_trust(trials, drop)
    if rejected:
        yield (
            f"{counted(rejected, 'model')} that the search preferred fell short when judged, "
            "and gave way to this one. So its figure may be a little too good."
        )
    if goal.max_drop is not None and drop.points > goal.max_drop:
        yield (
            f"The {drop.points:.1f} points are over {option('max_drop')}, but by no more than "
            f"chance explains on so few samples. Its error suggests {drop.estimate:.1f}."
        )
    elif max(chosen.drop or 0, drop.least) > goal.allowed_drop:
        which = "that fits" if chosen.on_host is None else "of which the accelerator takes as much"
        yield (
            f"No model {which} loses under {USUAL_DROP:g} point, and this is the most accurate. "
            f"{option('max_drop')} sets a firm limit."
        )
    for recipe, error in list(trials.failed.items())[:1]:
        cause = str(error).removeprefix(f"{trials.model.name}: ").rstrip(".")
        yield f"Some candidates could not be made, such as {recipe or 'the plainest'}: {cause}."
    yield from _on_use(trials, chosen, report)


def _on_use(trials: Trials, chosen: Candidate, report: Report) -> Iterator[str]:
    if chosen._recipe.changes_io and report.boundary:
        why = "the NPU takes no float" if trials.settings.target.planner else "no other model fits"
        yield (
            f"Inputs or outputs are now integers, since {why}. Your program has to convert its "
            f"values. {option('keep_io', True)} rules that out."
        )
    if chosen.on_host and report.placement and not report.placement.accelerated:
        yield f"{report.placement}: no model that it would take is good enough, or can be made."
    plain, factor = trials.sketch(Recipe()), max((x.factor for x in report.latency), default=0)
    if chosen.instructions and plain and plain.instructions:
        factor = chosen.instructions / plain.instructions
    if factor > _NOTICEABLY_SLOWER:
        cause = "No faster model meets the budgets"
        advice = cause if trials.goal.prefers_speed else f"See {option('prefer', 'speed')}"
        yield f"It takes about {factor:.1f} times as long as the input. {advice}."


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
