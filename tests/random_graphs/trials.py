"""Verdicts and chains of rewrites on random graphs, judged by the real runtimes and NumPy.

`python -m tests.random_graphs.trials FIRST COUNT` runs as many seeds as are wanted.
"""

import argparse
import traceback
from collections import Counter
from typing import NamedTuple

import numpy as np

import tflite_types as tt
from probes import boards, months, wheels
from probes.worker import ENGINES, installed
from tests import judges
from tests.random_graphs.generator import generate
from tflite_types.ops.shape_rules.sizes import differ
from tflite_types.ops.shapes.inference import Inference

CALIBRATION_SAMPLES = 2

EXACT_DB = 80
"""Float32 rounding, which the generator lets grow at most 40 times, stays far above this."""

LOSSY_DB = {"approximated": 50, "float16": 40, "int16": 15, "int8": 6}
"""Rounding noise of about 66, 42 and 38 dB, less what the generator's graphs can make of it."""


class Expected(NamedTuple):
    """What a model should give for some inputs. A floor of None asks only for the shape."""

    inputs: list
    outputs: list
    floors: list


def resized(model, inputs):
    """The model with these input sizes stored, which is how LiteRT's own resizing starts."""
    tree = judges.read(model)
    graph = tree.subgraphs[0]
    for index, values in zip(graph.inputs, inputs, strict=True):
        graph.tensors[index].shape = list(values.shape)
    return judges.pack(tree)


def without_shapes(model):
    """LiteRT believes the file about decoded constants, and about choosing single elements."""
    tree = judges.read(model)
    for number, graph in enumerate(tree.subgraphs):
        for op, name in zip(
            graph.operators or (), judges.operator_names(model, number), strict=True
        ):
            for tensor in (graph.tensors[index] for index in op.outputs):
                single = name.startswith("SELECT") and np.prod(tensor.shape) == 1
                if not (single or name == "DEQUANTIZE"):
                    tensor.shape, tensor.shapeSignature, tensor.hasRank = None, None, False
    return judges.pack(tree)


class Place(NamedTuple):
    """A target, its oldest release, and the engines that stand for both."""

    target: str
    engines: tuple
    runtime: str | None = None
    strict: bool = True
    """Whether its engines show every fault that `check` knows of for it."""


def places(judge=None):
    """`judge` is "boards", or a release that probes/wheels.py has installed."""
    if judge is None:
        micro = (
            Place("tflm-reference", ENGINES["tflm"]),
            Place("tflm", ENGINES["tflm"], strict=False),
        )
        return [Place("litert", ENGINES["litert"]), *micro * installed("tflm")]
    if judge == "boards":
        devices = [Place(device, (device,), strict=False) for device in boards.BOARDS]
        return [*devices, Place("tflm", (*ENGINES["tflm"], *boards.BOARDS), strict=False)]
    if month := next((m for m, wheel in months.RELEASES.items() if wheel == judge), None):
        return [Place("tflm-reference", (f"micro {judge}",), month, strict=False)]
    engines = tuple(f"{engine} {judge}" for engine in ENGINES["litert"])
    return [Place("litert", engines, wheels.number(judge), strict=judge in wheels.RELEASES)]


def fault_on(place, model, expected):
    """How the target fails or miscomputes, or None."""
    for engine in place.engines:
        try:
            outputs = judges.run(model, expected.inputs, engine)
        except judges.RuntimeFailure as error:
            return str(error)[:200]
        for i, (wanted, got, floor) in enumerate(
            zip(expected.outputs, outputs, expected.floors, strict=True)
        ):
            # Micro reports the stored shape, so there only the elements and their order count.
            if got.size != wanted.size or (place.target == "litert" and got.shape != wanted.shape):
                return f"{engine}: output {i} has the shape {got.shape}, not {wanted.shape}"
            if floor is not None and (found := judges.sqnr([wanted], [got])) < floor:
                return f"{engine}: output {i} has {found:.1f} dB, not {floor}"
    return None


class Trial:
    """One graph, and a chain of rewrites that its seed chooses. `faults` lists what is wrong."""

    def __init__(self, seed, counts=None, *, extreme=False, unranked=False, judge=None):
        """`extreme` graphs have values from 1e-8 to 1e6, and some reduce up to 50,000 of them.

        `unranked` graphs store no shapes, and their results are also checked with none.
        `judge` is as for `places`.
        """
        settings = {"magnitude": "random", "long_reductions": 0.3, "stale": 0} if extreme else {}
        self.graph, self.rng = (
            generate(seed, unranked=unranked, **settings),
            np.random.default_rng([seed, 2]),
        )
        self.extreme, self.unranked, self.places = extreme, unranked, places(judge)
        self.counts = Counter() if counts is None else counts
        self.model = tt.load(self.graph.model)
        self.input_names, self.output_names = self.graph.input_names, self.graph.output_names
        self.sizes, self.loss, self.turned, self.resizable = None, None, (), True
        self.calibrated = False

    def faults(self):
        faults = [*self.wrong_shapes(), *self.wrong_verdicts(), *self.wrong_results()]
        return [f"seed {self.graph.seed}: {fault}" for fault in faults]

    def values(self, sizes=None, sample=0):
        return self.graph.evaluate(self.graph.inputs(sample, sizes))

    def expected(self, sizes=None):
        values = self.values(sizes)
        smooth = {tensor.name: tensor.smooth for tensor in self.graph.program.tensors}
        inputs, outputs = (
            [self.laid_out(values, name) for name in names]
            for names in (self.input_names, self.output_names)
        )
        floors = [
            (EXACT_DB if self.loss is None else LOSSY_DB[self.loss] if smooth[name] else None)
            for name in self.output_names
        ]
        if self.calibrated:
            floors = [
                floor and floor - self.quietness(name, sizes)
                for floor, name in zip(floors, self.output_names, strict=True)
            ]
        return Expected(inputs, outputs, floors)

    def quietness(self, name, sizes):
        """In dB, how far the judged sample lies under all those that set the size of a step."""
        samples = [self.values(sizes, sample)[name] for sample in range(CALIBRATION_SAMPLES)]
        powers = [np.sum(np.square(values, dtype=np.float64)) + 1e-300 for values in samples]
        return max(10 * np.log10(np.mean(powers) / powers[0]), 0)

    def laid_out(self, values, name):
        array = np.asarray(values[name])
        return array.transpose(0, 2, 3, 1) if name in self.turned else array

    def wrong_shapes(self):
        inference, other = Inference(self.model), self.graph.other_sizes()
        trials = [(inference.at_stored_size, None), (inference.at_any_size, other)]
        for shapes, sizes in trials:
            values = self.values(sizes)
            for tensor in (t for op in self.model.subgraphs[0].operators for t in op.outputs):
                ours, true = shapes.shape(tensor), np.shape(values[tensor.name])
                self.counts["shapes"] += 1
                self.counts["shapes known"] += ours == true
                if ours is not None and (len(ours) != len(true) or any(map(differ, ours, true))):
                    yield f"{tensor.name} is inferred as {ours}, and is {true}"

    def wrong_verdicts(self):
        for place in self.places:
            target = place.target
            result = tt.check(self.model, target=target, runtime=place.runtime)
            fault = fault_on(place, self.graph.model, self.expected())
            errors = [finding for finding in result.findings if finding.severity == "error"]
            codes = {finding.code for finding in errors}
            self.counts[f"verdicts on {target}"] += 1
            if result.ok and fault:
                yield f"check passes it for {target}, but {fault}"
            elif "runtime-version" in codes and not fault:
                self.counts["errors for a release that happens to compute it"] += 1
            elif codes == {"dynamic-shape"}:
                self.counts["errors for an input size that nobody chose"] += 1
            elif "stale-shape" in codes and self.graph.stale and not fault:
                self.counts["errors for a stored shape that is wrong, but did no harm"] += 1
            elif codes and not fault and not place.strict:
                self.counts[f"false errors on {target}"] += 1
            elif codes and not fault:
                yield f"{target} computes it, but check says: {errors[0].code}: {errors[0].message}"

    def wrong_results(self):
        any_target = self.graph.micro or self.chance(0.5)
        chosen = [place for place in self.places if any_target or place.target == "litert"]
        place = (chosen or self.places)[self.rng.integers(len(chosen or self.places))]
        target = place.target
        passes = self.chain(target)
        said = f"{passes} for {target}"
        try:
            result, report = tt.rewrite(
                self.model, *passes, target=target, runtime=place.runtime, verify=False
            )
        except (tt.RewriteError, tt.RunError) as error:
            if place.runtime and "runtime-version" in str(error):
                self.counts["refusals of what the release lacks"] += 1
                return
            # Calibration has to run the graph on LiteRT, which some graphs are beyond.
            if tt.check(self.model).ok or isinstance(error, tt.RewriteError):
                yield f"{said} is refused: {error}"
            self.counts["rewrites of graphs that LiteRT cannot calibrate"] += 1
            return
        self.counts["rewrites that leave errors" if report.errors else "rewrites judged"] += 1
        if not report.errors:
            yield from (
                f"{said}: {fault}" for fault in self.judge(tt.to_bytes(result), report, place)
            )

    def judge(self, written, report, place):
        target = place.target
        self.turned = [n for c in report.changes if c.code == "channels-last" for n in c.names]
        if self.loss is None and any(change.lossy for change in report.changes):
            self.loss = "approximated"
        expected = self.expected(self.sizes)
        # Loops can amplify rounding. Under 10 dB, the default rescues or refuses the result.
        measured_db = 15 if self.extreme else 10 if self.unranked else -np.inf
        if report.sqnr_db is not None and report.sqnr_db < measured_db:
            self.counts["results whose loss the report has measured"] += 1
            expected = expected._replace(floors=[None] * len(expected.floors))
        if self.unranked and target == "litert":
            yield from self.wrong_verdict_without_shapes(without_shapes(written), expected)
        if fault := fault_on(place, written, expected):
            yield fault
        elif target == "litert" and self.resizable and (other := self.graph.other_sizes()):
            expected = self.expected(other)
            if self.loss not in (None, "approximated", "float16"):  # Calibration saw other values.
                expected = expected._replace(floors=[None] * len(expected.floors))
            if fault := fault_on(place, resized(written, expected.inputs), expected):
                yield f"resized, {fault}"

    def wrong_verdict_without_shapes(self, model, expected):
        errors = [f for f in tt.check(tt.load(model)).findings if f.severity == "error"]
        fault = fault_on(places()[0], model, expected)
        self.counts["verdicts on results without shapes"] += 1
        if fault and not errors:
            yield f"without shapes, check passes it, but {fault}"
        elif errors and not fault:
            yield f"without shapes, it is right, but check says: {errors[0].message}"

    # Choosing the rewrites

    def chance(self, share):
        return self.rng.random() < share

    def chain(self, target):
        passes = []
        if self.graph.other_sizes() and self.chance(0.3 if target == "litert" else 0.7):
            self.sizes, self.resizable = self.graph.other_sizes(), False
            passes.append(tt.Shape(self.sizes))
        if self.chance(0.2):
            passes.append(self.cut())
        if self.chance(0.6):
            passes.append(tt.Simplify(channels_last=self.chance(0.3)))
        if self.chance(1 if self.extreme else 0.6 if self.unranked else 0.35):
            passes += [tt.Fix()] * self.chance(0.5) + [self.retyping(passes)]
        return [*passes, tt.Fix()] if self.chance(0.85) else passes

    def cut(self):
        results = [
            t for node in self.graph.program.nodes for t in node.outputs if not t.quantization
        ]
        if self.sizes:  # What follows from the shapes is gone by then.
            results = list(self.graph.program.outputs)
        names = [tensor.name for tensor in results]
        self.output_names = [str(n) for n in self.rng.permutation(names)[: self.rng.integers(1, 4)]]
        inner = [
            t.name for t in results if t.dtype == np.float32 and t.name not in self.output_names
        ]
        if inner and self.chance(0.5):
            self.input_names = [str(self.rng.choice(inner)), *self.input_names[::-1]]
        return tt.Cut(input_tensors=self.input_names, output_tensors=self.output_names)

    def retyping(self, before):
        kind = self.rng.choice(["float16", "weights", "int8", "int16"])
        self.loss = "int8" if kind == "weights" else str(kind)
        if kind == "float16":
            return tt.Weights("float16", min_elements=0)
        if kind == "weights":
            return tt.Weights("int8", min_elements=0, weight_only=self.chance(0.5))
        _, report = tt.rewrite(self.model, *before, tt.Fix(), verify=False)
        self.turned = [n for c in report.changes if c.code == "channels-last" for n in c.names]
        samples = [self.values(self.sizes, sample) for sample in range(CALIBRATION_SAMPLES)]
        self.calibrated = True
        data = [
            [self.laid_out(values, name)[None] for name in self.input_names] for values in samples
        ]
        return tt.Activations(str(kind), data, keep_io=self.chance(0.5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--extreme", action="store_true")
    parser.add_argument("--unranked", action="store_true")
    parser.add_argument("--judge", help="boards, or a release that probes/wheels.py has installed")
    arguments, counts = parser.parse_args(), Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        trial = Trial(
            seed,
            counts,
            extreme=arguments.extreme,
            unranked=arguments.unranked,
            judge=arguments.judge,
        )
        try:
            faults = trial.faults()
        except Exception:
            faults = [f"seed {seed}: {traceback.format_exc()}"]
        for fault in faults:
            counts["faults"] += 1
            print(fault, flush=True)
    print(dict(counts))
    raise SystemExit(bool(counts["faults"]))


if __name__ == "__main__":
    main()
