"""Rules that spell a function out in more common operators."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tflite_types.dtypes.quantization import real_range
from tflite_types.dtypes.table import TensorType, row
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import OpDef
from tflite_types.ops.equivalents.draft import Draft, require
from tflite_types.ops.families import activation, comparison, reduction
from tflite_types.ops.families.arithmetic import (
    ADD,
    DIV,
    EXP,
    LOG,
    MAXIMUM,
    MINIMUM,
    MUL,
    POW,
    RSQRT,
    SQRT,
    SUB,
)
from tflite_types.ops.families.conversion import CAST, DEQUANTIZE, QUANTIZE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.indexing import GATHER
from tflite_types.ops.numerics import clamping
from tflite_types.ops.options import options_for_types
from tflite_types.ops.shape_rules.node import certain
from tflite_types.ops.shape_rules.sizes import axis_of, product
from tflite_types.ops.shapes.evaluation import evaluate
from tflite_types.ops.shapes.facts import Shapes

_T = TensorType
_BOOL, _INT32, _FLOAT32 = (Tensor("", type_, ()) for type_ in (_T.BOOL, _T.INT32, _T.FLOAT32))

_MAX_MULTIPLIED_POWER = 16


def _with(
    draft: Draft, definition: OpDef, x: Tensor, number: float, like: Tensor | None = None
) -> Tensor:
    return draft.add(definition, x, draft.constant(number, x), like=like)


# GELU is x * LOGISTIC(x * p(x * x)) for a polynomial p: exactly so in its tanh form.
# The other coefficients are minimax fits to the erf form, with the errors found on a fine grid.
_GELU_TANH = 2 * activation.GELU_SLOPE, 2 * activation.GELU_SLOPE * activation.GELU_CUBE
GELU_FITS = {
    "close": ((1.5950158, 0.074011292, -0.00070303360), 3e-5),
    "short": ((1.6003142, 0.069401788), 3e-4),
}
_GELU_FLAT_FROM = 7.0


def gelu(draft: Draft) -> Tensor:
    """GELU written with MUL, ADD and LOGISTIC"""
    x, terms = draft.tensor(0), tuple(_GELU_TANH)
    if not draft.option("approximate"):
        # Each further step costs an integer model more in rounding than the closer fit gains.
        terms, error = GELU_FITS["short" if draft.around.for_integers else "close"]
        draft.error = f"off by at most {error:.5f}".rstrip("0")
    square = draft.add(MUL, x, x)
    if terms[-1] < 0:
        square = _with(draft, MINIMUM, square, _GELU_FLAT_FROM**2)
    inner = draft.add(MUL, x, _polynomial(draft, square, terms))
    return draft.add(MUL, x, draft.add(activation.LOGISTIC, inner))


def _polynomial(draft: Draft, x: Tensor, terms: Sequence[float]) -> Tensor:
    result = _with(draft, ADD, _with(draft, MUL, x, terms[-1]), terms[-2])
    for term in reversed(terms[:-2]):
        result = _with(draft, ADD, draft.add(MUL, result, x), term)
    return result


def hard_swish(draft: Draft) -> Tensor:
    """HARD_SWISH written with ADD and MUL"""
    x, clamped = draft.tensor(0), fb.AddOptions(fb.ActivationFunctionType.RELU6)
    gate = draft.add(ADD, x, draft.constant(3, x), options=clamped, like=draft.spanning((0, 6)))
    gate = _with(draft, MUL, gate, 1 / 6, draft.spanning((0, 1)))
    return draft.add(MUL, x, gate, like=draft.output)


def elu(draft: Draft) -> Tensor:
    """ELU written with EXP and MAXIMUM"""
    x = draft.tensor(0)
    curve = _with(draft, SUB, draft.add(EXP, _with(draft, MINIMUM, x, 0)), 1)
    return draft.add(MAXIMUM, x, curve)


def parametric_relu(draft: Draft) -> Tensor:
    """PRELU written with RELU, MINIMUM, MUL and ADD"""
    x = draft.tensor(0)
    leak = draft.add(MUL, _with(draft, MINIMUM, x, 0), draft.tensor(1))
    return draft.add(ADD, draft.add(activation.RELU, x), leak)


def clamp(draft: Draft) -> Tensor:
    """clamps written with MAXIMUM and MINIMUM"""
    require(not draft.tensor(0).quantized)
    low, high = draft.definition.bounds
    return _with(draft, MINIMUM, _with(draft, MAXIMUM, draft.tensor(0), low), high)


def unfused(draft: Draft) -> Tensor:
    """fused activations made operators of their own"""
    fused = certain(clamping.fused(draft.op))
    require(fused in clamping.FUSABLE and len(draft.op.outputs) == 1)
    plain = {clamping.FUSED: fb.ActivationFunctionType.NONE}
    (result,) = draft.again(draft.op, draft.op.inputs, **plain)
    return result if clamping.is_idle(fused, result) else draft.add(fused, result, like=result)


def restated(draft: Draft) -> list[Tensor]:
    """options brought in line with the operands"""
    require(options_for_types(draft.op) != draft.op.options)
    return draft.again(draft.op, draft.op.inputs)


def square(draft: Draft) -> Tensor:
    """SQUARE written as MUL"""
    return draft.add(MUL, draft.tensor(0), draft.tensor(0), like=draft.output)


def squared_difference(draft: Draft) -> Tensor:
    """SQUARED_DIFFERENCE written with SUB and MUL"""
    output = draft.output
    most = math.sqrt(real_range(output.type, output.quantization)[1]) if output.quantization else 0
    difference = draft.add(SUB, *draft.op.inputs, like=draft.spanning((-most, most)))
    return draft.add(MUL, difference, difference, like=output)


def negation(draft: Draft) -> Tensor:
    """NEG written as MUL"""
    return _with(draft, MUL, draft.tensor(0), -1, draft.output)


def sum_of_many(draft: Draft) -> Tensor:
    """ADD_N written with ADD"""
    total = draft.tensor(0)
    for term in draft.op.inputs[1:]:
        total = draft.add(
            ADD, total, term, like=draft.output if len(draft.op.inputs) == 2 else None
        )
    return total


def division_by_constant(draft: Draft) -> Tensor:
    """DIV by a constant written as MUL"""
    require(draft.output.is_real)
    with np.errstate(all="ignore"):
        inverse = 1 / draft.real_constant(draft.tensor(1)).astype(np.float32)
    require(np.isfinite(inverse).all() and (np.abs(inverse) >= np.finfo(np.float32).tiny).all())
    options = fb.MulOptions(draft.option(clamping.FUSED, fb.ActivationFunctionType.NONE))
    x = draft.tensor(0)
    return draft.add(MUL, x, draft.constant(inverse, x), options=options, like=draft.output)


def division_by_root(draft: Draft) -> Tensor:
    """DIV by a square root written with RSQRT"""
    root = draft.own_writer(draft.tensor(1), SQRT, POW)
    require(draft.output.type == _T.FLOAT32)
    require(len(root.inputs) == 1 or (draft.real_constant(root.operands()[1]) == 0.5).all())
    options = fb.MulOptions(draft.option(clamping.FUSED, fb.ActivationFunctionType.NONE))
    return draft.add(MUL, draft.tensor(0), draft.add(RSQRT, root.inputs[0]), options=options)


def power_of_constant(draft: Draft) -> Tensor:
    """POW of a constant written with EXP"""
    base, x = draft.real_constant(draft.tensor(0)), draft.tensor(1)
    require(x.type == _T.FLOAT32 and (base > 0).all() and np.isfinite(base).all())
    return draft.add(EXP, draft.add(MUL, x, draft.constant(np.log(base.astype(np.float64)), x)))


def power_by_constant(draft: Draft) -> Tensor:
    """POW by a constant written with other arithmetic"""
    x, exponents = draft.tensor(0), np.unique(draft.real_constant(draft.tensor(1)))
    require(
        len(exponents) == 1 and product(draft.shape(0)) == product(draft.shape_of(draft.output))
    )
    exponent = float(exponents[0])
    require(exponent and math.isfinite(exponent) and (x.is_real or exponent > 0))
    if exponent in (0.5, -0.5):
        result = draft.add(SQRT if exponent > 0 else RSQRT, x)
    elif not exponent.is_integer():
        result = draft.add(EXP, _with(draft, MUL, draft.add(LOG, x), exponent))
    else:
        require(abs(exponent) <= _MAX_MULTIPLIED_POWER)
        result = _multiplied(draft, x, int(abs(exponent)))
        result = result if exponent > 0 else draft.add(DIV, draft.constant(1, x), result)
    return draft.as_output(result)


def _multiplied(draft: Draft, x: Tensor, count: int) -> Tensor:
    if count == 1:
        return x
    half = _multiplied(draft, x, count // 2)
    even = draft.add(MUL, half, half)
    return draft.add(MUL, even, x) if count % 2 else even


def sign(draft: Draft) -> Tensor:
    """SIGN written with comparisons"""
    x = draft.tensor(0)
    require(not x.quantized)
    sides = (_with(draft, test, x, 0, _BOOL) for test in (comparison.GREATER, comparison.LESS))
    return draft.add(SUB, *[draft.add(CAST, side, like=x) for side in sides])


def integer_remainder(draft: Draft) -> Tensor:
    """FLOOR_MOD of integers written with DIV"""
    x, divisor = draft.tensor(0), draft.tensor(1)
    require(not x.is_real)

    def towards_zero(value: Tensor) -> Tensor:
        return draft.add(SUB, value, draft.add(MUL, draft.add(DIV, value, divisor), divisor))

    return towards_zero(draft.add(ADD, towards_zero(x), divisor))


def any_as_not_all(draft: Draft) -> Tensor:
    """REDUCE_ANY written with REDUCE_ALL"""
    unset = draft.add(comparison.LOGICAL_NOT, draft.tensor(0))
    none = draft.add(reduction.REDUCE_ALL, unset, draft.tensor(1), options=draft.op.options)
    return draft.add(comparison.LOGICAL_NOT, none)


def select(draft: Draft) -> Tensor:
    """SELECT written as SELECT_V2"""
    rows, shape = draft.shape(0), draft.shape(1)
    condition = draft.reshape(
        draft.tensor(0), (*rows, *[1] * (len(shape) - len(rows))) if rows else ()
    )
    chosen = draft.add(comparison.SELECT_V2, condition, *draft.op.inputs[1:], like=draft.output)
    return draft.as_output(chosen)


def one_hot(draft: Draft) -> Tensor:
    """ONE_HOT written with EQUAL and SELECT_V2"""
    indices, shape, (depth,) = draft.tensor(0), draft.shape(0), draft.integers(1)
    axis = axis_of(draft.option("axis", 0), len(shape) + 1)
    classes = draft.stored(np.arange(depth).reshape(-1, *[1] * (len(shape) - axis)), indices.type)
    spread = draft.reshape(indices, (*shape[:axis], 1, *shape[axis:]))
    hot = draft.add(comparison.EQUAL, spread, classes, like=_BOOL)
    return draft.add(comparison.SELECT_V2, hot, *draft.op.inputs[2:], like=draft.output)


def product_as_dense(draft: Draft) -> Tensor:
    """BATCH_MATMUL by a constant matrix written as FULLY_CONNECTED"""
    matrix, shape = draft.tensor(1), draft.shape(1)
    require(draft.is_private(matrix) and product(shape[:-2]) == 1 and not draft.option("adj_x"))
    require(not matrix.blocks and not (matrix.quantization and matrix.quantization.per_axis))
    values = matrix.numpy().reshape(matrix.shape[-2:])
    weights = draft.stored(
        values if draft.option("adj_y") else values.T, matrix.type, matrix.quantization
    )
    weights.name = matrix.name
    options = fb.FullyConnectedOptions(keep_num_dims=True)
    inputs = draft.tensor(0), weights, None
    return draft.as_output(draft.add(FULLY_CONNECTED, *inputs, options=options, like=draft.output))


def lookup_table(draft: Draft) -> Tensor:
    """functions of one int8 tensor written as a table of their 256 results"""
    x, output = draft.tensor(0), draft.output
    require(
        draft.definition.elementwise and len(draft.op.inputs) == 1 and not draft.definition.rounds
    )
    require(x.type == output.type == _T.INT8 and x.quantized and output.quantized)
    low, high = row(x.type).limits
    steps, table = draft.stored(range(low, high + 1), x.type, x.quantization), output.copy()
    table.shape, every_step = steps.shape, Shapes(limit=steps.size)
    results = certain(evaluate(draft.op.copy([steps], [table]), every_step))
    position = _with(draft, SUB, draft.add(CAST, x, like=_INT32), low)
    return draft.add(GATHER, draft.stored(results[0], output.type, output.quantization), position)


def in_float(draft: Draft) -> list[Tensor]:
    """quantized operators computed in float32"""
    op = draft.op
    real = [tensor for tensor in op.operands() if tensor.quantized and tensor.is_real]
    require(
        real
        and draft.definition.pure
        and not (draft.definition.reinterprets or draft.definition.rounds)
    )
    require(not any(tensor.quantized and tensor not in real for tensor in op.operands()))
    inputs = [_as_float(draft, t) if t and t in real else t for t in op.inputs]
    types = [_FLOAT32 if tensor in real else tensor for tensor in op.outputs]
    results = draft.add_many(draft.definition, inputs, types, op.options)
    return [
        draft.add(QUANTIZE, new, like=old) if old in real else new
        for old, new in zip(op.outputs, results, strict=True)
    ]


def _as_float(draft: Draft, tensor: Tensor) -> Tensor:
    if tensor.constant:
        return draft.stored(tensor.dequantize(), _T.FLOAT32)
    return draft.add(DEQUANTIZE, tensor, like=_FLOAT32)
