"""Whether `check --target gpu` passes just the models that the real accelerator computes correctly.

`python -m tests.accelerators.gpu_trials FAMILY` prints each disagreement, and then the figures.
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np

import tflite_types as tt
from probes.accelerators import gpu
from tests import judges
from tests.accelerators import agreement, corpus, gpu_cases
from tests.random_graphs.generator import generate

_EXACT_DB, _SLACK_DB = 40, 6
"""The GPU is right if it is so close to the processor, or so little further from the truth."""

_RETYPINGS = agreement.SUBJECTS["gpu"].retypings


class Trial(NamedTuple):
    name: str
    model: bytes
    inputs: list
    truth: list
    """The outputs of the model that this one was made from."""


def run(model, inputs):
    """As `judges.run`, on the accelerator."""
    reply = gpu.run(model, judges.stored_inputs(model, inputs))
    if reply.outputs is None:
        raise judges.RuntimeFailure(gpu.complaint(reply))
    return judges.real_outputs(model, reply.outputs)


def _db(expected, actual):
    expected, actual = (np.asarray(x, np.float64).ravel() for x in (expected, actual))
    if expected.size != actual.size:
        return -np.inf
    if np.array_equal(expected, actual, equal_nan=True):
        return np.inf
    finite = np.isfinite(expected)
    with np.errstate(all="ignore"):
        noise = np.square(expected - actual)[finite].sum()
        return 10 * np.log10((np.square(expected[finite]).sum() + 1e-8) / noise)


def complaint(trial):
    """None if the accelerator computes the model correctly."""
    try:
        on_gpu = run(trial.model, trial.inputs)
    except judges.RuntimeFailure as error:
        return str(error) or "fails"
    if all(_db(*pair) >= _EXACT_DB for pair in zip(trial.truth, on_gpu, strict=True)):
        return None
    on_processor = judges.run(trial.model, trial.inputs, fresh=False)
    for number, (true, theirs, ours) in enumerate(
        zip(trial.truth, on_processor, on_gpu, strict=True)
    ):
        needed = min(_db(true, theirs) - _SLACK_DB, _EXACT_DB)
        if not (_db(theirs, ours) >= _EXACT_DB or _db(true, ours) >= needed):
            return f"wrong numbers in output {number}: {_db(true, ours):.0f} dB, not {needed:.0f}"
    return None


class Tally(agreement.Tally):
    def try_(self, trial):
        checked, problem = tt.check(tt.load(trial.model), target="gpu"), complaint(trial)
        self["tried"] += 1
        self["broken"] += bool(problem)
        if problem and checked.ok:
            self["broken, but passed"] += 1
            self.disagreements.append(f"{trial.name}: passes, but {problem[:600]}")
        elif not (problem or checked.ok):
            self["right, but refused"] += 1
            error = next(f for f in checked.findings if f.severity == "error")
            self.disagreements.append(f"{trial.name}: is right, despite: {error.message}")
        if not problem:
            self.judge(trial.name, trial.model, "gpu")


def _retyped(trial, retyping, target="litert"):
    """As it is, if the rewrite is refused or changes nothing."""
    model = retyping and corpus.retyped(trial.model, retyping, [trial.inputs], target)
    return trial._replace(name=f"{trial.name} as {retyping}", model=model) if model else trial


def of_case(case):
    example = gpu_cases.built(case)
    return Trial(repr(case), example.model, example.inputs, example.expected)


def single_operators(seeds, target="litert", kinds=None):
    for kind in kinds or sorted(gpu_cases.MAKERS):
        for seed in seeds:
            case = gpu_cases.case_of(kind, seed)
            trial = of_case(case)
            if all(x.size for x in trial.truth) and tt.check(tt.load(trial.model)).ok:
                retypings = (None, *_RETYPINGS) if case.type_ == "float32" else [None]
                yield _retyped(trial, retypings[seed % len(retypings)], target)


def random_graphs(seeds, target="litert"):
    """In integers, only those in which a rounding cannot flip a comparison."""
    for seed in seeds:
        graph, retyping = generate(seed), _RETYPINGS[seed % len(_RETYPINGS)]
        if tt.check(tt.load(graph.model)).ok:
            inputs = graph.inputs(0)
            truth = judges.run(graph.model, inputs, fresh=False)
            trial = Trial(f"seed {seed}", graph.model, inputs, truth)
            yield _retyped(trial, retyping if graph.smooth else None, target)


def _in_float(model):
    """The GPU computes a quantized model in floats, and so rounds otherwise than the processor."""
    try:
        return tt.to_bytes(tt.rewrite(tt.load(model), tt.Activations("float32", keep_io=True))[0])
    except tt.Error:
        return model


def public_models(seeds, target="litert"):
    """The shared models and cases that LiteRT runs on random inputs, with these numbers."""
    for number, (name, model) in enumerate([*corpus.cases(), *corpus.models()]):
        if number in seeds and tt.check(tt.load(model)).ok:
            inputs = judges.random_inputs(model)
            if not judges.failure(model, "litert", inputs):
                yield Trial(name, model, inputs, judges.run(_in_float(model), inputs, fresh=False))


def fixed(trial):
    """As it is, if the rewrite is refused."""
    try:
        result, _ = tt.rewrite(tt.load(trial.model), tt.Fix(), target="gpu", verify=False)
    except tt.RewriteError:
        return trial
    return trial._replace(name=f"{trial.name}, fixed", model=tt.to_bytes(result))


FAMILIES = {"single": single_operators, "random": random_graphs, "models": public_models}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 300), metavar=("FIRST", "COUNT"))
    parser.add_argument("--rewrite", action="store_true", help="retype for the GPU, and fix")
    arguments, tally = parser.parse_args(), Tally()
    seeds = range(arguments.seeds[0], sum(arguments.seeds))
    for trial in FAMILIES[arguments.family](seeds, "gpu" if arguments.rewrite else "litert"):
        tally.try_(fixed(trial) if arguments.rewrite else trial)
        while tally.disagreements:
            print(tally.disagreements.pop(0), flush=True)
    print(dict(Counter(tally)))


if __name__ == "__main__":
    main()
