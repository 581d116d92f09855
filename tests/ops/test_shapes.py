"""Shape rules and evaluations, against LiteRT's own shapes and the probes' results."""

import numpy as np
import pytest

import tflite_types as tt
from probes import build
from probes.operators import DEFINITIONS as PROBED
from tests import judges
from tests.builder import Builder, normal, options
from tests.ops.shape_judge import shapes_after_run
from tests.support import OWN_MODELS, SHARED, SHARED_MODELS, model_id, own_model
from tflite_types.dtypes.values import Values
from tflite_types.graph.constant import Computed
from tflite_types.ops.definition import DEFINITIONS, op_def
from tflite_types.ops.shape_rules.sizes import Unknown, differ, known
from tflite_types.ops.shapes.constants import Constants
from tflite_types.ops.shapes.evaluation import can_evaluate
from tflite_types.ops.shapes.inference import Inference

MODELS = OWN_MODELS + SHARED_MODELS + sorted(SHARED.glob("cases/**/*.tflite"))


def test_every_builtin_has_a_shape_rule():
    without = {
        name
        for name, d in DEFINITIONS.items()
        if not (d.shape or d.elementwise or d.call or d.accesses_variable)
    }
    assert without == {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


def disagreements(model, shapes, real, reasons=True):
    for (number, index), true in real.items():
        tensor = model.subgraphs[number].tensors[index]
        ours = shapes.shape(tensor)
        if ours is not None and (len(ours) != len(true) or any(map(differ, ours, true))):
            yield f"{tensor.name}: {ours}, not {true}"
        elif reasons and known(ours) is None and tensor not in shapes.origins:
            yield f"{tensor.name} is unknown for no reason"


def other_sizes(model):
    """A larger batch, and larger sides or sequences, for each way that the inputs allow."""
    marked = [tensor.shape_signature or tensor.shape for tensor in model.inputs]
    dynamic = [[(32 if i else 3) if n < 0 else n for i, n in enumerate(s)] for s in marked]
    batched = [[2, *t.shape[1:]] if t.shape[:1] == (1,) else t.shape for t in model.inputs]
    larger = [[s[0], s[1] + 32, s[2] + 64, s[3]] if len(s) == 4 else s for s in dynamic]
    return {tuple(map(tuple, sizes)) for sizes in (dynamic, batched, larger)}


def runs_of(path):
    """The model at each size at which LiteRT runs it, with LiteRT's shapes."""
    with tt.load(path) as model:
        stored = tuple(tensor.shape for tensor in model.inputs)
        small = sum(tensor.size for tensor in model.tensors()) < 2**24
        every = {stored} | (other_sizes(model) if small else set())
    for sizes in sorted(every):
        try:
            real = shapes_after_run(path, sizes)
        except judges.RuntimeFailure:
            continue
        with tt.load(path) as model:
            for tensor, shape in zip(model.inputs, sizes, strict=True):
                tensor.shape = shape
            yield model, real


@pytest.mark.parametrize("path", MODELS, ids=model_id)
def test_shapes_are_those_of_a_run(path):
    for model, real in runs_of(path):
        inference = Inference(model)
        assert not list(disagreements(model, inference.at_stored_size, real))
        assert not list(disagreements(model, inference.at_any_size, real, reasons=False))


def test_the_judge_runs_at_other_sizes_and_sees_a_wrong_shape():
    runs = list(runs_of(own_model("outliers")))
    assert len({tuple(real.values()) for _, real in runs}) > 1
    (model, _), (_, other) = runs[:2]
    assert list(disagreements(model, Inference(model).at_stored_size, other))


def first_case(operator):
    definition = PROBED[operator]
    case = definition.make(definition.variants[0])
    return case, *build.model(case)


@pytest.mark.parametrize("operator", sorted(PROBED))
def test_a_probe_gets_its_shapes_and_results(operator):
    """With the inputs made constants, and nothing stored of the results' shapes."""
    case, content, inputs = first_case(operator)
    model = tt.load(content)
    for tensor, values in zip(model.inputs, inputs, strict=True):
        if values.dtype.kind not in "SO":
            tensor.data = Computed(Values.of(values), tensor.type)
    op = model.subgraphs[0].operators[len(case.nodes) - 1]
    stored = [tensor.shape for tensor in op.outputs]
    if op_def(op).shape and op_def(op).shape.__name__ != "stated" and operator not in STATE_THEIRS:
        for tensor in op.outputs:
            tensor.shape = (77,)
    shapes = Inference(model).at_stored_size
    assert not shapes.misfits
    for tensor, true in zip(op.outputs, stored, strict=True):
        ours = shapes.shape(tensor)
        assert ours == true or (operator in DEPEND_ON_DATA and len(ours) == len(true))
    if can_evaluate(op_def(op)) and len(case.nodes) == 1:
        assert case.matches(Constants(model, shapes).results(op))


STATE_THEIRS = {"STABLEHLO_RNG_BIT_GENERATOR"}
DEPEND_ON_DATA = {"UNIQUE", "SKIP_GRAM"}


def inferred(kind, shapes, table):
    b = Builder()
    b.op(kind, [b.input(shape) for shape in shapes], (), table=table)
    model = tt.load(b.finish(len(shapes)))
    return Inference(model).at_stored_size.shape(model.outputs[0])


@pytest.mark.parametrize(
    ("kind", "operands", "fields", "reference"),
    [
        ("Concatenate", [(3, 2), (1, 2)], {"dimension": 0}, lambda a, b: np.concatenate([a, b])),
        ("Transpose", [(2, 3, 4)], {"permutation": [2, 0, 1]}, lambda a: a.transpose(2, 0, 1)),
        ("Reduce", [(2, 3, 4), ()], {"dimensions": [0, 2]}, lambda a, _: a.sum((0, 2))),
        ("DynamicSlice", [(4, 4)], {"sliceSizes": [2, 3]}, lambda a: a[:2, :3]),
        (
            "Slice",
            [(3, 9)],
            {"startIndices": [1, 2], "limitIndices": [3, 9], "strides": [1, 3]},
            lambda a: a[1:3, 2:9:3],
        ),
        (
            "DotGeneral",
            [(2, 3, 4), (2, 4, 5)],
            {
                "lhsBatchingDimensions": [0],
                "rhsBatchingDimensions": [0],
                "lhsContractingDimensions": [2],
                "rhsContractingDimensions": [1],
            },
            np.matmul,
        ),
        (
            "Convolution",
            [(1, 9, 2), (3, 2, 5)],
            {
                "windowStrides": [2],
                "inputFeatureDimension": 2,
                "inputSpatialDimensions": [1],
                "kernelInputFeatureDimension": 1,
                "kernelOutputFeatureDimension": 2,
                "kernelSpatialDimensions": [0],
                "outputFeatureDimension": 2,
                "outputSpatialDimensions": [1],
            },
            lambda x, w: np.stack([np.tensordot(x[:, i : i + 3], w) for i in range(0, 7, 2)], 1),
        ),
    ],
)
def test_stablehlo_operators_that_no_runtime_has(kind, operands, fields, reference):
    name = "STABLEHLO" + "".join(f"_{c}" if c.isupper() else c.upper() for c in kind)
    expected = reference(*map(np.zeros, operands)).shape
    assert inferred(name, operands, options(f"Stablehlo{kind}", **fields)) == expected


def test_a_batch_is_the_same_after_it_was_folded_in_and_out():
    batch = Unknown()
    assert batch * 12 * 16 // 192 == batch
    assert batch * 12 // batch == 12
    assert isinstance(batch * 3 // 2, Unknown) and batch * 3 // 2 != batch


def growing_loop():
    b = Builder()
    x, count = b.input((2,)), b.constant(np.array(0, np.int32))
    table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    y = b.op("WHILE", [x, count], (2,), table=table)
    b.graph.operators[-1].outputs.append(b.tensor((), "int32"))
    b.graph.outputs.append(y)
    b.subgraph()
    b.input((2,))
    b.graph.outputs.append(
        b.op("LESS", [b.input((), "int32"), b.constant(np.array(3, np.int32))], (), "bool")
    )
    b.subgraph()
    x, i = b.input((2,)), b.input((), "int32")
    longer = b.op("CONCATENATION", [x, b.constant(normal(1))], (3,), table=options("Concatenation"))
    step = b.op("ADD", [i, b.constant(np.array(1, np.int32))], (), "int32", table=options("Add"))
    return b.finish(longer, step)


def test_a_loop_that_grows_is_unknown_and_fails_on_micro():
    model = tt.load(growing_loop())
    shapes = Inference(model).at_stored_size
    assert known(shapes.shape(model.outputs[0])) is None
    assert shapes.origins[model.outputs[0]].name == "WHILE"
    assert judges.run(growing_loop())[0].shape == (5,)
    assert tt.check(model).ok
    errors = [f.code for f in tt.check(model, target="tflm").findings if f.severity == "error"]
    assert errors == ["dynamic-shape"]
    assert judges.failure(growing_loop(), "tflm")
