"""`python -m probes.instructions [--write]` counts the instructions of single operators on the
emulated Cortex-M boards, and fits their costs. It then tries the costs on whole public models.

See `probes.boards` for the firmware.
"""

import argparse
from collections import defaultdict
from contextlib import suppress

import numpy as np
from scipy.optimize import nnls

import tflite_types as tt
from probes import boards, table
from tests import judges
from tests.support import SHARED_MODELS, model_id
from tflite_types.targets import instructions, target_named

BOARDS = "cortex-m4", "cortex-m55"
SIZES = 12
"""So many of each kind are measured."""

FORMS = [
    ("float32", None),
    ("int8", "int8"),
    ("int8", "int4"),
    ("int16", "int8"),
    ("int16", "int4"),
]
PLAIN = "RELU", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "SOFTMAX", "ABS"
POOLS = "AVERAGE_POOL_2D", "MAX_POOL_2D"
MOST_MACS = 3e7


def layers(rng):
    """For each kind, a function that adds it to a builder, given a square picture."""
    width = 4 * int(rng.integers(1, 17))

    def layer(kind, shape, count, **options):
        return lambda b, x: b.op(
            kind, x, rng.normal(size=shape(x.shape[-1])).astype("f"), [0.1] * count(x), **options
        )

    for side in (1, 3):
        yield layer("CONV_2D", lambda c, s=side: (width, s, s, c), lambda _: width)
    for side in (3, 5):
        yield layer("DEPTHWISE_CONV_2D", lambda c, s=side: (1, s, s, c), lambda x: x.shape[-1])
    yield lambda b, x: b.op(
        "TRANSPOSE_CONV",
        [1, 2 * x.shape[1], 2 * x.shape[2], width],
        rng.normal(size=(width, 2, 2, x.shape[-1])).astype("f"),
        x,
        [0.1] * width,
        stride_w=2,
        stride_h=2,
    )
    for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield lambda b, x, kind=kind: b.op(kind, x, [2 * x.shape[1]] * 2)
    rows = int(rng.choice([1, 1, 4]))
    yield lambda b, x: layer("FULLY_CONNECTED", lambda _: (width, x.size // rows), lambda _: width)(
        b, b.op("RESHAPE", x, [rows, -1])
    )
    for kind in PLAIN:
        yield lambda b, x, kind=kind: b.op(kind, x)
    for kind in ("ADD", "SUB", "MUL"):
        yield lambda b, x, kind=kind: b.op(kind, x, b.input("y", x.shape))
    window = {"filter_width": 2, "filter_height": 2, "stride_w": 2, "stride_h": 2}
    for kind in POOLS:
        yield lambda b, x, kind=kind: b.op(kind, x, **window)
    yield lambda b, x: b.op("CONCATENATION", x, b.input("y", x.shape), axis=3)
    yield lambda b, x: b.op("PRELU", x, np.full((1, 1, x.shape[-1]), 0.2, "f"))
    yield lambda b, x: b.op("MEAN", x, [1, 2], keep_dims=True)
    yield lambda b, x: b.op("PAD", x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    yield lambda b, x: b.op("TRANSPOSE", x, [0, 3, 1, 2])
    yield lambda b, x: b.op("RESHAPE", x, [1, -1])


def in_each_form(model, board, rng):
    """Models of one operator each. The conversions at their ends are measured too."""
    data = [[rng.normal(size=t.shape).astype("f") for t in model.inputs] for _ in range(2)]
    for activations, weights in FORMS:
        if weights == "int4" and not any(t.constant and t.size > 64 for t in model.tensors()):
            continue
        passes = (
            [tt.Activations(activations, data, weights=weights, keep_io=True)] if weights else []
        )
        with suppress(tt.Error):
            whole, _ = tt.rewrite(model, *passes, target=board, verify=False, effort="fast")
            for op in whole.operators():
                inputs = [t.name for t in op.inputs if t and not t.constant]
                cut = tt.Cut(input_tensors=inputs, output_tensors=[op.outputs[0].name])
                yield tt.rewrite(whole, cut, verify=False)[0]


def counted(board, model):
    data = tt.to_bytes(model)
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=tensor.shape).astype("f") for tensor in model.inputs]
    return boards.board(board).instructions(data, judges.stored_inputs(data, inputs))


def measure(board):
    rng, rows = np.random.default_rng(0), defaultdict(dict)
    for _ in range(SIZES):
        side, channels = 2 * int(rng.integers(2, 9)), 4 * int(rng.integers(1, 13))
        for add in layers(rng):
            b = tt.Builder()
            model = b.finish(add(b, b.input("x", (1, side, side, channels))))
            for piece in filter(
                lambda x: tt.check(x, target=board), in_each_form(model, board, rng)
            ):
                [op] = piece.operators()
                found = rows[instructions.kind_of(op), instructions.types_of(op)]
                if (amounts := tuple(instructions.amounts(op))) not in found:
                    found[amounts] = counted(board, piece)
    costs = defaultdict(dict)
    for (kind, types), found in sorted(rows.items()):
        costs[kind][types] = fitted(found.items())
    for types in ("float32", "int8", "int16"):
        plain = [costs[kind][types] for kind in PLAIN if types in costs[kind]]
        per_element = np.median([factors[2] + factors[3] for factors in plain])
        # Micro's own kernels do the arithmetic of any other layer, as they do in float.
        per_product = costs["CONV_2D"]["float32"][0]
        costs[instructions.OTHER][types] = [per_product, 0, 0, round(float(per_element), 1), 0]
    return {kind: by_types for kind, by_types in costs.items() if by_types}


def fitted(measured):
    """The costs with the least relative error, of which none is negative."""
    matrix = np.array([np.array(amounts) / count for amounts, count in measured])
    return [float(f"{factor:.3g}") for factor in nnls(matrix, np.ones(len(matrix)))[0]]


def ratios(board):
    """For each public model that is quick to emulate, the estimate over the count."""
    for path in SHARED_MODELS:
        with suppress(tt.Error, boards.TooLarge, IndexError), tt.load(path) as model:
            if tt.check(model, target=board) and 1e5 < (tt.cost(model).macs or 0) < MOST_MACS:
                estimate = instructions.instructions(model, target_named(board))
                yield model_id(path), estimate / counted(board, model)


def main():
    parser = argparse.ArgumentParser(prog="python -m probes.instructions", description=__doc__)
    parser.add_argument("--write", action="store_true", help="measure, and update the data file")
    if parser.parse_args().write:
        source = f"Measured by `python -m probes.instructions`: {boards.SOURCES[BOARDS[0]]}"
        costs = {board: measure(board) for board in BOARDS}
        table.save("instructions", {"source": f"{source}, {boards.TOOLS}.", **costs})
    for board in BOARDS:
        for name, ratio in ratios(board):
            print(f"{board} {name}: {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
