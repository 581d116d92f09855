"""Weights that are chosen from samples."""

import numpy as np
import pytest

import tflite_types as tt
from probes.worker import ENGINES
from tests import judges
from tests.builder import Builder, normal, options
from tests.rewriting.helpers import rewritten, tensor_types
from tests.support import CLASSIFIER, SAMPLES, cli, cli_json
from tests.verifying.support import kept_db, said
from tflite_types.ops.numerics.matrices import as_product
from tflite_types.rewriting.quantizers import from_samples

WINDOW = {"strideH": 2, "strideW": 1}
LAYERS = {
    "dense": ("FULLY_CONNECTED", (6, 64), (24, 64), (6, 24), options("FullyConnected")),
    "product": ("BATCH_MATMUL", (2, 6, 64), (64, 24), (2, 6, 24), options("BatchMatMul")),
    "adjoint": (
        "BATCH_MATMUL",
        (2, 64, 6),
        (24, 64),
        (2, 6, 24),
        options("BatchMatMul", adjX=True, adjY=True),
    ),
    "strided": ("CONV_2D", (1, 9, 8, 8), (6, 3, 2, 8), (1, 5, 8, 6), options("Conv2D", **WINDOW)),
    "grouped": ("CONV_2D", (1, 9, 8, 8), (6, 3, 3, 4), (1, 5, 8, 6), options("Conv2D", **WINDOW)),
    "dilated": (
        "CONV_2D",
        (1, 9, 8, 8),
        (6, 3, 3, 8),
        (1, 5, 6, 6),
        options("Conv2D", strideH=1, strideW=1, dilationHFactor=2, padding=1),
    ),
    "depthwise": (
        "DEPTHWISE_CONV_2D",
        (1, 9, 8, 4),
        (1, 3, 3, 8),
        (1, 5, 8, 8),
        options("DepthwiseConv2D", depthMultiplier=2, **WINDOW),
    ),
    "transposed": (
        "TRANSPOSE_CONV",
        (1, 5, 4, 8),
        (6, 2, 1, 8),
        (1, 10, 4, 6),
        options("TransposeConv", **WINDOW),
    ),
}


def layer(name):
    kind, taken, weights, given, table = LAYERS[name]
    b = Builder()
    inputs = [b.input(taken), b.constant(normal(*weights))]
    if kind == "TRANSPOSE_CONV":
        inputs = [b.constant(np.array(given, np.int32)), *inputs[::-1]]
    elif "CONV" in kind:
        inputs.append(b.constant(np.zeros(given[-1], np.float32)))
    return b.finish(b.op(kind, inputs, given, table=table))


def correlated(count, shape, seed):
    """Mostly a few fixed patterns, as real activations are."""
    patterns = normal(3, shape[-1])
    amounts = normal(count, *[1] * (len(shape) - 1), 3, seed=seed)
    return amounts @ patterns + normal(count, *shape, seed=seed + 1) / 20


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_its_rows_times_its_matrix(name):
    model, x = layer(name), normal(*LAYERS[name][1], seed=4)
    (op,) = tt.load(model).operators()
    product = as_product(op)
    rows, weights = product.rows(x, 10**6, 0), op.inputs[1].numpy()
    matrices = product.matrix(weights).reshape(len(rows), -1, product.depth)
    ours = np.concatenate(list(rows @ matrices.mT), 1)
    np.testing.assert_allclose(ours.ravel(), judges.run(model, [x])[0].ravel(), atol=1e-4)
    assert (product.weights(product.matrix(weights)) == weights).all()


@pytest.mark.parametrize("name", sorted(set(LAYERS) - {"adjoint"}))
@pytest.mark.parametrize(
    "how", [{}, {"weight_only": True}, {"block_size": 4, "weight_only": True}], ids=str
)
def test_samples_beat_plain_rounding_on_unseen_inputs(name, how):
    if "block_size" in how and name in ("product", "depthwise"):
        pytest.skip("these blocks run across output channels, and get plain rounding")
    model, shape = layer(name), LAYERS[name][1]
    seen, unseen = correlated(48, shape, 10), correlated(8, shape, 20)[:, None]
    plain, fitted = (
        rewritten(model, tt.Weights("int4", min_elements=0, calibration=data, **how))[0]
        for data in (None, seen)
    )
    assert len(fitted) == len(plain)
    for engine in ENGINES["litert"]:
        assert kept_db(model, fitted, unseen, engine) > kept_db(model, plain, unseen, engine) + 6


@pytest.mark.parametrize("how", [{}, {"block_size": 32}, {"per_tensor": True}], ids=str)
def test_a_deep_layer_is_fitted_in_parts(how, monkeypatch):
    monkeypatch.setattr(from_samples, "MOST_DEPTH", 40)
    model, unseen = layer("dense"), correlated(8, (6, 64), 20)[:, None]
    passes = [
        tt.Weights("int4", calibration=data, **how) for data in (None, correlated(48, (6, 64), 10))
    ]
    plain, fitted = (kept_db(model, rewritten(model, step)[0], unseen) for step in passes)
    assert fitted > plain + 6


SPOILT = {
    "one sample": lambda x: x[:1],
    "all zero": np.zeros_like,
    "constant": np.ones_like,
    "dead channels": lambda x: x * (np.arange(64) % 2),
    "rank one": lambda x: x[..., :1] * np.ones(64),
    "tiny": lambda x: x * 1e-25,
    "huge": lambda x: x * 1e25,
}


@pytest.mark.parametrize("spoil", SPOILT)
def test_singular_statistics_give_a_sound_model(spoil):
    model, unseen = layer("dense"), normal(8, 1, 6, 64, seed=5)
    data = SPOILT[spoil](normal(16, 6, 64, seed=6)).astype(np.float32)
    written, _ = rewritten(model, tt.Weights("int4", calibration=data))
    assert kept_db(model, written, unseen) > 14


def test_weights_that_were_trained_for_their_steps_stay_exact():
    steps = np.random.default_rng(0).integers(-7, 8, (32, 64))
    b = Builder()
    steps[:, ::32] = -7
    model = b.finish(b.dense(b.input((1, 64)), (steps / 16).astype(np.float32)))
    for how in ({}, {"block_size": 32}, {"calibration": normal(16, 64)}):
        written, _ = rewritten(model, tt.Weights("int4", weight_only=True, **how))
        assert kept_db(model, written, [[normal(1, 64)]]) > 100


def language_model(lookup="EMBEDDING_LOOKUP"):
    """A table, a layer, and the table again as the output head."""
    b = Builder()
    table = b.constant(
        normal(96, 64) * np.geomspace(0.1, 2, 96, dtype=np.float32)[:, None], name="table"
    )
    inputs = [b.input((1,), "int32"), table]
    rows = b.op(
        lookup,
        inputs if lookup == "EMBEDDING_LOOKUP" else inputs[::-1],
        (1, 64),
        table=options("Gather") if lookup == "GATHER" else None,
    )
    hidden = b.dense(rows, normal(64, 64, seed=1) / 8, "layer")
    b.graph.tensors[hidden].name = "block_0/mlp"
    return b.finish(
        b.op("FULLY_CONNECTED", [hidden, table, -1], (1, 96), table=options("FullyConnected"))
    )


TOKENS = np.arange(96, dtype=np.int32)[:, None]


def copies(model, size):
    """How many buffers hold so many bytes."""
    return sum(b.data is not None and len(b.data) == size for b in judges.read(model).buffers)


def types_by_name(model):
    return {
        t.name.decode(): judges.TYPE_NAMES[t.type] for t in judges.read(model).subgraphs[0].tensors
    }


@pytest.mark.parametrize("lookup", ["EMBEDDING_LOOKUP", "GATHER"])
@pytest.mark.parametrize(
    "step",
    [
        tt.Weights("int4", block_size=32, overrides={"tables": "int8"}, calibration=TOKENS),
        tt.Weights(None, overrides={"lm_head": "int8"}),
        tt.Activations("int8", TOKENS),
        tt.Activations("int16", TOKENS),
    ],
    ids=["overridden", "alone", "int8", "int16"],
)
def test_a_table_that_is_the_head_stays_one_copy(step, lookup):
    model = language_model(lookup)
    written, report = rewritten(model, step)
    assert copies(written, 96 * 64) == 1 and len(written) < 96 * 64 * 2 + 64 * 64 * 4
    assert "output head" not in said(report)
    assert kept_db(model, written, TOKENS[::5, None]) > (
        18 if getattr(step, "block_size", 0) else 28
    )


def test_a_head_can_be_skipped():
    for pattern in ("lm_head", "EMBEDDING_LOOKUP"):
        written, report = rewritten(language_model(), tt.Weights("int4", skip=pattern))
        types = types_by_name(written)
        assert (types["table"], types["layer"]) == ("FLOAT32", "INT4") and len(written) < 30_000
        assert "matches no" not in said(report)


def test_a_layer_goes_by_its_output_if_its_weights_have_no_such_name():
    written, _ = rewritten(language_model(), tt.Weights("int8", skip="block_0"))
    assert [types_by_name(written)[name] for name in ("table", "layer")] == ["INT8", "FLOAT32"]
    _, report = rewritten(
        CLASSIFIER, tt.Weights("int8", skip="probabilities", overrides={"zzz": "int4"})
    )
    assert "have no weights" in said(report) and "finds no weights" in said(report)


def test_the_command_takes_types_by_selector(tmp_path):
    flags = "--weights", "int4", "--weights", "conv2=float16", "--weights", "expand=int8"
    cli("rewrite", CLASSIFIER, "-o", tmp_path / "m", *flags, "--calibration", SAMPLES, "--verify")
    types = types_by_name(tmp_path / "m")
    wanted = {"conv2": "FLOAT16", "expand": "INT8", "project": "INT4"}
    assert {name: types[f"{name}/weights"] for name in wanted} == wanted


def test_selectors_among_integer_activations():
    step = tt.Activations("int8", SAMPLES, overrides={"project": "int4"})
    types = types_by_name(rewritten(CLASSIFIER, step)[0])
    assert [name for name in types if types[name] == "INT4"] == ["project/weights"]


def test_a_budget_keeps_some_weights_wider(tmp_path):
    flags = (
        "rewrite",
        CLASSIFIER,
        "--weights",
        "int2",
        "--calibration",
        SAMPLES,
        "-o",
        tmp_path / "m",
    )
    plain = cli_json(*flags)
    budget = round(plain["sqnr_db"]) + 6
    met = cli_json(*flags, "--min-sqnr", budget)
    assert met["sqnr_db"] >= budget and {"INT2", "INT8"} <= tensor_types(tmp_path / "m")
    images = np.load(SAMPLES)[:, None, None]
    assert kept_db(CLASSIFIER, tmp_path / "m", images) > budget - 3
    assert "cannot be met" in cli(*flags, "--min-sqnr", 150, status=1).stderr
