"""Both sweeps on other releases and on Arm: what passes `check` for one has to be right on it.

`python -m tests.rewriting.release_sweep [RELEASE...]` does all of it; the tests take a sample.
"""

import sys
from collections import Counter

import tflite_types as tt
from probes import wheels
from probes.worker import ENGINES
from tests import judges
from tests.rewriting import calibration_sweep, output_judge, sweep
from tests.support import OWN_MODELS, SHARED_MODELS

SLACK = 6
"""In dB. Older kernels round differently, and XNNPACK took on other operators."""

EXACT_ENOUGH = 60
"""Above this, figures differ by the order of summation alone."""


def cases(path):
    calibrations = calibration_sweep.cases(path) if path in calibration_sweep.MODELS else []
    return [case for case in sweep.cases(path) + calibrations if case.target == "litert"]


class Trial:
    """One case, rewritten as usual and then for each release."""

    def __init__(self, case, counts):
        self.case, self.counts = case, counts
        path, name = case.path, case.rewrite
        if name in calibration_sweep.MODES:
            self.passes = calibration_sweep.passes(path, name)
            self.samples = calibration_sweep.main_samples(path)
            self.expected = calibration_sweep.expected(path, "builtin")
        else:
            self.passes, self.samples = sweep.REWRITES[name](path), sweep.samples(path)
            self.expected = sweep.expected(path, "builtin")

    def written(self, release=None):
        """None if it is refused, or is the original, which the case "fix" stands for."""
        try:
            with tt.load(self.case.path) as model:
                result, report = tt.rewrite(model, *self.passes, runtime=release, verify=False)
                return tt.to_bytes(result) if report.changed or self.case.rewrite == "fix" else None
        except (tt.RewriteError, tt.UsageError):
            self.counts["refused", release] += 1
            return None

    def figures(self, written, engine):
        pairs = zip(self.expected, output_judge.outputs(written, self.samples, engine), strict=True)
        return [judges.sqnr([reference], [actual]) for reference, actual in pairs]

    def faults_on(self, written, release):
        """Each output has to be as close to the original's as it is on today's kernels."""
        self.counts["run", release] += 1
        usual = min(output_judge.USUAL_SQNR[self.case.rewrite], EXACT_ENOUGH)
        today = [self.figures(written, engine) for engine in ENGINES["litert"]]
        floors = [min(usual, *figures) - SLACK for figures in zip(*today, strict=True)]
        for engine in (f"{kernels} {release}" for kernels in ENGINES["litert"]):
            try:
                figures = self.figures(written, engine)
            except judges.RuntimeFailure as error:
                yield " ".join(str(error).split())[:200]
                continue
            for number, (figure, floor) in enumerate(zip(figures, floors, strict=True)):
                if figure < floor:
                    yield f"{engine}: output {number} has {figure:.1f} dB, not {floor:.1f}"

    def faults(self, releases):
        if (usual := self.written()) is None:
            return
        for release in releases:
            if tt.check(tt.load(usual), runtime=wheels.number(release)):
                yield from self.faults_on(usual, release)
                continue
            self.counts["failed by check", release] += 1
            if older := self.written(wheels.number(release)):
                yield from (f"rewritten for it, {f}" for f in self.faults_on(older, release))


def main(releases):
    counts = Counter()
    for case in (case for path in OWN_MODELS + SHARED_MODELS for case in cases(path)):
        for fault in Trial(case, counts).faults(releases or wheels.TESTED):
            counts["faults", None] += 1
            print(*case.key[:2], fault, sep=" | ", flush=True)
    for (what, release), count in sorted(counts.items(), key=str):
        print(release or "all", what, count)
    return bool(counts["faults", None])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
