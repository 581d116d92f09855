"""What both sweeps do with a case: rewrite it, put it before the judges, and count the verdicts."""

import math
import sys
import traceback
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import tflite_types as tt
from tests import judges
from tests.rewriting import interface_judge, output_judge, pins
from tests.rewriting.helpers import rewritten

OUTCOMES = ("usual", "lossy", "unchanged", "refused", "fault")


@dataclass
class Verdict:
    outcome: str
    faults: list
    """Each starts with what is at fault and a colon, such as "weights:" or "output:"."""
    figures: dict = field(default_factory=dict)
    """The SQNR of each output, by engine."""


def rewrite_and_judge(case, passes, judge_written, **options):
    """The verdict on a refusal, or that of `judge_written(case, written, report)`."""
    try:
        written, report = rewritten(case.path, *passes, target=case.target, **options)
    except (tt.RewriteError, tt.UsageError) as error:
        return Verdict("refused", pins.refusal_faults(case, str(error)))
    verdict = judge_written(case, written, report)
    verdict.faults += pins.refusal_faults(case, None)
    return verdict


def on_unchanged(case, written):
    faults = []
    if written != rewritten(case.path, target=case.target)[0]:
        faults.append("report: it says that nothing changed, but the model did")
    if pins.is_lossy(case):
        faults.append("pin: the rewrite changes nothing. Remove it from pinned_losses.toml.")
    return Verdict("unchanged", faults)


def on_changed(case, written, samples, expected):
    """Judges interface and outputs. `expected` has the original's outputs by engine."""
    outcome = "lossy" if pins.is_lossy(case) else "usual"
    faults = interface_judge.faults(case.path, written)
    try:
        figures = output_judge.measure(expected, written, samples)
    except judges.RuntimeFailure as error:
        return Verdict(outcome, [*faults, f"run: {error}"])
    if pins.is_ruined(case) and passes_verification(case, written, samples):
        faults.append("judging: it is ruined, but passes")
    return Verdict(outcome, faults + output_judge.faults(case, figures), figures)


def passes_verification(case, written, samples):
    data = [[np.asarray(values)[None] for values in sample] for sample in samples]
    with tt.load(case.path) as before, tt.load(written) as after:
        return tt.verify(before, after, data, case.target).ok


def judge_and_complain(judge, case):
    """The verdict of `judge`, with any fault or exception printed so that a sweep can go on."""
    try:
        verdict = judge(*case)
    except Exception:
        verdict = Verdict("fault", [traceback.format_exc()])
    for fault in verdict.faults:
        print(*case.key, fault, sep=" | ", file=sys.stderr)
    return verdict


def tabulate(judge, cases):
    """Print a row for each rewrite and target, and the totals. Returns whether any is at fault."""
    rows = {}
    for case in cases:
        rows.setdefault((case.rewrite, case.target), []).append(case)
    print_row("rewrite", "target", *OUTCOMES, "lowest usual SQNR")
    print_row(*["---"] * (len(OUTCOMES) + 3))
    totals = Counter()
    for heading, row in rows.items():
        verdicts = [judge_and_complain(judge, case) for case in row]
        counts = Counter("fault" if verdict.faults else verdict.outcome for verdict in verdicts)
        print_row(*heading, *(counts[key] for key in OUTCOMES), f"{lowest_usual(verdicts):.1f}")
        totals += counts
    print_row("total", "", *(totals[key] for key in OUTCOMES), "")
    return totals["fault"] > 0


def lowest_usual(verdicts):
    usual = [verdict.figures for verdict in verdicts if verdict.outcome == "usual"]
    return min((min(sqnrs) for figures in usual for sqnrs in figures.values()), default=math.inf)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
