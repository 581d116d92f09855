"""Models of one operator, with the results that it should give."""

from dataclasses import dataclass

import numpy as np

from probes.table import fixed_outputs, lowest_version
from probes.worker import ENGINES
from tests import judges
from tests.builder import Builder, options
from tests.targets.references import REFERENCES
from tflite_types.ops.definition import defined

QUANTIZED = {
    "qi8": ("int8", 1 / 32, 3),
    "qui8": ("uint8", 1 / 32, 131),
    "qi16": ("int16", 2**-12, 0),
}
WEIGHT_SCALE = 1 / 64
USUAL_OPTIONS = {
    "strideD": 1,
    "strideH": 1,
    "strideW": 1,
    "depthMultiplier": 1,
    "filterHeight": 2,
    "filterWidth": 2,
    "blockSize": 2,
    "beta": 1.0,
    "alpha": 0.25,
    "bias": 1.0,
    "rank": 1,
    "outputType": 2,
    "outType": 2,
    "potScaleInt16": False,
}


class Operand:
    """Random real values of a shape. A plain tuple stands for one that is fed."""

    def __init__(self, *shape):
        self.shape = shape


class Constant(Operand):
    pass


class Positive(Operand):
    """1, 2 or 3: a divisor, an exponent or a shift."""


class Flags(Operand):
    pass


class Weights(Operand):
    pass


class WideWeights(Weights):
    """Those that are int16 among int8 operands."""


class Bias(Operand):
    pass


class State(Operand):
    pass


class WideState(State):
    """One that is int16 among int8 operands."""


class Fed:
    """An operand that is usually a constant, as an input of the model."""

    def __init__(self, operand):
        self.operand = operand


@dataclass
class Built:
    model: bytes
    inputs: list
    expected: list
    tolerances: list

    def outcome_on(self, engine):
        try:
            results = judges.run(self.model, self.inputs, engine)
        except judges.RuntimeFailure:
            return "fails"
        rows = zip(results, self.expected, self.tolerances, strict=True)
        return "runs" if all(_close(*row) for row in rows) else "wrong"

    def outcome(self, target):
        """The worst over a target's engines."""
        return max(map(self.outcome_on, ENGINES[target]), key=["runs", "fails", "wrong"].index)


def _close(result, expected, tolerance):
    if expected.dtype.kind == "S":
        return result.tolist() == expected.tolist()
    return result.shape == expected.shape and np.allclose(result, expected, 0, tolerance)


class Case:
    """One operator. Integers and lists among its inputs are int32 constants; None is absent.

    `type_` is that of its data: a NumPy name, a key of QUANTIZED, or "hybrid". `fields` are its
    options, which with `bare` are only what it is meant to do, for it gets no table. `gives` is
    the shape of the output of an operator that has no meaning.
    """

    def __init__(
        self, kind, *inputs, type_="float32", bare=False, gives=None, output_q=None, **fields
    ):
        self.kind, self.inputs, self.type_ = kind, inputs, type_
        self.bare, self.gives, self.output_q, self.fields = bare, gives, output_q, fields

    def __repr__(self):
        fields = [f"{name}={value}" for name, value in self.fields.items()]
        words = [self.kind, self.type_, *map(_spelled, self.inputs[:5]), *fields]
        more = [f"of{len(self.inputs)}"] * (len(self.inputs) > 5) + ["bare"] * self.bare
        return "-".join(words + more).replace(" ", "")

    def table(self):
        if (table_type := defined(self.kind).options) is None:
            return None
        name = table_type.__name__.removesuffix("Options")
        usual = {k: v for k, v in USUAL_OPTIONS.items() if hasattr(options(name), k)}
        return options(name, **usual | self.fields)

    def build(self):
        return _Building(self).finish()


def _spelled(operand):
    if isinstance(operand, Fed):
        return f"fed{_spelled(operand.operand)}"
    if isinstance(operand, Operand):
        return f"{type(operand).__name__}{operand.shape}"
    return str(operand.tolist() if isinstance(operand, np.ndarray) else operand)[:40]


class _Building:
    def __init__(self, case):
        self.case, self.builder, self.fed = case, Builder(), []
        self.rng = np.random.default_rng(0)
        plain = "float32" if case.type_ == "hybrid" else case.type_
        self.type_, *parameters = QUANTIZED.get(case.type_, [plain])
        self.q = tuple(parameters) or None

    def storage(self, operand):
        """The type and the quantization of an operand."""
        if isinstance(operand, Flags):
            return "bool", None
        if isinstance(operand, WideWeights) and self.q:
            return "int16", (2**-10, 0)
        if isinstance(operand, Weights) and (self.q or self.case.type_ == "hybrid"):
            unsigned = self.type_ == "uint8"
            return ("uint8", (WEIGHT_SCALE, 128)) if unsigned else ("int8", (WEIGHT_SCALE, 0))
        if isinstance(operand, Bias) and self.q:
            scale = 2**-21 if self.case.kind == "SVDF" else self.q[0] * WEIGHT_SCALE
            return "int64" if self.type_ == "int16" else "int32", (scale, 0)
        if isinstance(operand, WideState) and self.q:
            return "int16", (2**-11, 0)
        return self.type_, self.q

    def draw(self, operand, type_, q):
        """Values that every type holds exactly."""
        if isinstance(operand, State):
            return np.zeros(operand.shape)
        if isinstance(operand, Positive):
            return self.rng.integers(1, 4, operand.shape) * 1.0
        steps = self.rng.integers(-32, 33, operand.shape)
        if type_ == "bool":
            return steps > 0
        if isinstance(operand, Weights):
            return steps * WEIGHT_SCALE
        return steps / 16 if q or "float" in type_ else steps * 1.0

    def add(self, operand):
        """The index of a new tensor, and its real values."""
        if operand is None:
            return -1, None
        fed = isinstance(operand, Fed)
        operand = operand.operand if fed else operand
        operand = Operand(*operand) if isinstance(operand, tuple) else operand
        if isinstance(operand, Operand):
            type_, q = self.storage(operand)
            values = np.asarray(self.draw(operand, type_, q))
            fed |= type(operand) in (Operand, Positive, Flags)
        else:
            values = operand if isinstance(operand, np.ndarray) else np.array(operand, np.int32)
            type_, q = values.dtype.name, None
        if fed:
            self.fed.append(values)
            return self.builder.input(values.shape, type_, q), values
        if isinstance(operand, State):
            index = self.builder.tensor(values.shape, type_, q)
            self.builder.graph.tensors[index].isVariable = True
            return index, values
        stored = np.asarray(values / q[0] + q[1] if q else values).astype(type_)
        return self.builder.constant(stored, q), values

    def result_storage(self, values):
        kind, definition = values.dtype.kind, defined(self.case.kind)
        if kind != "f":
            return {"b": "bool", "c": "complex64"}.get(kind, "int32"), None
        if self.case.output_q:
            return self.type_, self.case.output_q
        if not self.q or definition.same_scale or definition.keeps_range or definition.recurrent:
            return self.type_, self.q
        if fixed := fixed_outputs(self.case.kind).get(self.case.type_):
            return self.type_, fixed
        if definition.copies_weights:
            return self.storage(Weights())
        doublings = np.ceil(np.log2(np.abs(values).max(initial=3.5) / 3.5))
        return self.type_, (self.q[0] * 2**doublings, self.q[1])

    def finish(self):
        case, builder = self.case, self.builder
        inputs, reals = zip(*map(self.add, case.inputs), strict=True)
        table = case.table()
        results = (
            REFERENCES[case.kind](table, *reals) if case.gives is None else np.ones(case.gives)
        )
        results = [np.asarray(r) for r in (results if isinstance(results, list) else [results])]
        if not self.q and "int" in self.type_:
            results = [np.trunc(r) if r.dtype.kind == "f" else r for r in results]
        outputs = [(result.shape, *self.result_storage(result)) for result in results]
        table = None if case.bare else table
        builder.op(case.kind, inputs, *outputs[0], table=table, version=lowest_version(case.kind))
        op = builder.graph.operators[0]
        op.outputs += [builder.tensor(*output) for output in outputs[1:]]
        if self.q and "LSTM" in case.kind:
            gates = [builder.tensor([0], "int16", (2**-12, 0)) for _ in range(4)]
            op.intermediates = [*gates, builder.tensor([0], self.type_, self.q)]
        ends = list(op.outputs)
        for i, result in enumerate(results):
            if not result.size:  # Python cannot read an empty output of TFLite Micro.
                results[i] = np.array(result.shape)
                ends[i] = builder.op(
                    "SHAPE", [ends[i]], [result.ndim], "int32", table=options("Shape", outType=2)
                )
        share = 0.03 if self.q or case.type_ == "hybrid" else 1e-3
        tolerances = [
            share * np.abs(result * 1.0).max(initial=0) + (2 * q[0] if q else 0)
            for result, (_, _, q) in zip(results, outputs, strict=True)
        ]
        return Built(builder.finish(*ends), self.fed, results, tolerances)
