"""Writing an integer LSTM of few steps as layers, with its state in the model's own variables.

The layers compute in int16 as the fused kernel does, on the same int8 weights. The state has a zero
point of 0, because resetting a variable fills it with zeros.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence
from itertools import count

import numpy as np

from tflite_types.advice import spell
from tflite_types.dtypes.quantization import Quantization
from tflite_types.dtypes.table import TensorType, row
from tflite_types.format._generated import tflite as fb
from tflite_types.format.table import Table
from tflite_types.graph.operator import OpCode, Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops.definition import OpDef, op_def
from tflite_types.ops.families.activation import LOGISTIC, TANH
from tflite_types.ops.families.arithmetic import ADD, MAXIMUM, MINIMUM, MUL
from tflite_types.ops.families.control import ASSIGN_VARIABLE, CALL_ONCE, READ_VARIABLE, VAR_HANDLE
from tflite_types.ops.families.conversion import QUANTIZE
from tflite_types.ops.families.dense import FULLY_CONNECTED
from tflite_types.ops.families.movement import CONCATENATION, RESHAPE, SPLIT
from tflite_types.ops.numerics import clamping
from tflite_types.ops.numerics.integer_cells import GATE_SCALE
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator

_T = TensorType
_FRACTION = 2.0**-15
"""The scale of int16 values from -1 to 1."""
_FINER = 128
"""So many int16 steps make one of int8, whatever its zero point."""

_WEIGHTS, _RECURRENT, _BIASES, _STATES = range(1, 5), range(5, 9), range(12, 16), (18, 19)


def carry_state(context: Context, chosen: Container[Operator]) -> None:
    """Replace those of the chosen LSTMs that are of the plain kind."""
    model = context.model
    taken = {op.option("shared_name") for op in model.operators() if op_def(op) is VAR_HANDLE}
    names = (name for number in count() if (name := f"lstm_state_{number}") not in taken)
    for graph in list(model.subgraphs):
        if not (found := [op for op in graph.operators if op in chosen and _is_plain(graph, op)]):
            continue
        starter = Subgraph([], [], [], [], "lstm_start")
        for op in found:
            graph.replace(op, _Unrolled(graph, starter, op, [next(names), next(names)]).operators)
            message = "LSTMs written as layers that keep their state in variables"
            context.journal.change("lost-state", message, op.label, lossy=True)
        call = Operator(OpCode(CALL_ONCE.name), [], [], fb.CallOnceOptions(), callees=(starter,))
        graph.insert([call], before=graph.operators[0])
        model.set_subgraphs([*model.subgraphs, starter])
        context.prune(graph)
        context.journal.expect(tolerances.REQUANTIZED)
        context.journal.warn(
            "The model now has resource variables, for which the firmware has to make room. "
            f"{spell('micro_resolver()', '`inspect --resolver`')} gives the code."
        )


def _is_plain(graph: Subgraph, op: Operator) -> bool:
    present = [position for position, tensor in enumerate(op.inputs) if tensor]
    if present != [0, *_WEIGHTS, *_RECURRENT, *_BIASES, *_STATES] or clamping.fused(op) is not TANH:
        return False
    data, *constants, hidden, cell, result = op.operands()
    own = all(t.is_variable and graph.only_consumer(t) for t in (hidden, cell))
    scaled = all(t.quantization for t in (data, *constants[:8], cell, result))
    return own and scaled and all(tensor.constant for tensor in constants)


class _Unrolled:
    """Makes the `operators` of each step, and has `starter` give their variables a first value."""

    def __init__(self, graph: Subgraph, starter: Subgraph, op: Operator, names: list[str]) -> None:
        self.graph, self.starter, self.op = graph, starter, op
        self.operators: list[Operator] = []
        self._biases: dict[Hashable, Tensor] = {}
        data, *_, cell, result = op.operands()
        self.time_axis = 0 if op.option("time_major") else 1
        self.shape = result.shape[1 - self.time_axis], result.shape[-1]
        hidden_handle, hidden = self._variable(names[0], _FRACTION)
        cell_handle, cell = self._variable(names[1], _scale(cell))
        results = []
        for frame in self._frames(data):
            hidden, cell = self._step(self._rows(frame), hidden, cell)
            results.append(self._append(QUANTIZE, [hidden], self._like(result, self.shape)))
        self.operators += [_assigning(hidden_handle, hidden), _assigning(cell_handle, cell)]
        self._join(results, result)

    def _step(self, rows: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        constants, scale = self.op.operands()[1:13], _scale(cell)
        sums = [self._gate(rows, hidden, *constants[gate::4]) for gate in range(4)]
        admit, keep, news, emit = (
            self._add(function, _FRACTION, total)
            for function, total in zip((LOGISTIC, LOGISTIC, TANH, LOGISTIC), sums, strict=True)
        )
        parts = self._add(MUL, scale, keep, cell), self._add(MUL, scale, admit, news)
        cell = self._clipped(self._add(ADD, scale, *parts))
        return self._add(MUL, _FRACTION, emit, self._add(TANH, _FRACTION, cell)), cell

    def _one_step_of(self, sequence: Tensor) -> Tensor:
        shape = [1 if axis == self.time_axis else n for axis, n in enumerate(sequence.shape)]
        return self._like(sequence, tuple(shape))

    def _frames(self, data: Tensor) -> list[Tensor]:
        if (steps := data.shape[self.time_axis]) == 1:
            return [data]
        axis = constant_of(f"{data.name}_axis", _T.INT32, np.array(self.time_axis, np.int32))
        frames = [self._one_step_of(data) for _ in range(steps)]
        split = new_operator(SPLIT, [self.graph.add(axis), data], frames[0], fb.SplitOptions(steps))
        self.operators.append(split.copy(split.inputs, frames))
        return frames

    def _join(self, results: list[Tensor], sequence: Tensor) -> None:
        if len(results) == 1:
            self._reshape(results[0], sequence)
            return
        frames = [self._reshape(result, self._one_step_of(sequence)) for result in results]
        options = fb.ConcatenationOptions(axis=self.time_axis)
        self.operators.append(new_operator(CONCATENATION, frames, sequence, options))

    def _like(self, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self.graph.add(Tensor(self.op.label, tensor.type, shape, tensor.quantization))

    def _int16(self, scale: float, shape: tuple[int, ...]) -> Tensor:
        return self.graph.add(Tensor(self.op.label, _T.INT16, shape, Quantization.of(scale)))

    def _append(self, definition: OpDef, inputs: Sequence[Tensor], output: Tensor) -> Tensor:
        options: Table | None = definition.default_options()
        if definition is ADD:
            options = fb.AddOptions(pot_scale_int16=False)
        self.operators.append(new_operator(definition, inputs, output, options))
        return output

    def _add(self, definition: OpDef, scale: float, *inputs: Tensor) -> Tensor:
        return self._append(definition, inputs, self._int16(scale, self.shape))

    def _reshape(self, source: Tensor, result: Tensor) -> Tensor:
        shape = constant_of(f"{result.name}_shape", _T.INT32, np.array(result.shape, np.int32))
        return self._append(RESHAPE, [source, self.graph.add(shape)], result)

    def _variable(self, name: str, scale: float) -> tuple[Tensor, Tensor]:
        """Its handle, and the value that the run before left in it."""
        handles = [g.add(Tensor(name, _T.RESOURCE, ())) for g in (self.graph, self.starter)]
        options = fb.VarHandleOptions(container="", shared_name=name)
        ours, theirs = (new_operator(VAR_HANDLE, [], handle, options) for handle in handles)
        zeros = self.starter.add(_constant(f"{name}_start", np.zeros(self.shape), _T.INT16, scale))
        self.starter.insert([theirs, _assigning(handles[1], zeros)])
        self.operators.append(ours)
        return handles[0], self._add(READ_VARIABLE, scale, handles[0])

    def _rows(self, data: Tensor) -> Tensor:
        rows = self._reshape(data, self._like(data, (self.shape[0], data.shape[-1])))
        if rows.type == _T.INT16:
            return rows
        return self._append(QUANTIZE, [rows], self._int16(_scale(data) / _FINER, rows.shape))

    def _gate(
        self, rows: Tensor, hidden: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor
    ) -> Tensor:
        steps = bias.numpy().astype(np.int64) * (_FINER if bias.type == _T.INT32 else 1)
        parts = self._dense(rows, weights, steps), self._dense(hidden, recurrent, 0 * steps)
        return self._add(ADD, GATE_SCALE, *parts)

    def _dense(self, data: Tensor, weights: Tensor, steps: np.ndarray) -> Tensor:
        assert weights.quantization
        scale = _scale(data) * weights.quantization.scale
        bias = _constant(f"{weights.name}_bias", steps, _T.INT64, scale)
        key = weights, bias.quantization, steps.tobytes()
        if key not in self._biases:
            self._biases[key] = self.graph.add(bias)
        return self._add(FULLY_CONNECTED, GATE_SCALE, data, weights, self._biases[key])

    def _clipped(self, cell: Tensor) -> Tensor:
        scale = _scale(cell)
        steps = int(min(self.op.option("cell_clip", 0) / scale, 2**15))
        for definition, bound in [(MINIMUM, steps), (MAXIMUM, -steps)] * (0 < steps < 2**15):
            limit = _constant(f"{cell.name}_clip", np.array([bound]), _T.INT16, scale)
            cell = self._add(definition, scale, cell, self.graph.add(limit))
        return cell


def _scale(tensor: Tensor) -> float:
    assert tensor.quantization
    return tensor.quantization.first[0]


def _constant(name: str, steps: np.ndarray, type_: TensorType, scale: float | np.ndarray) -> Tensor:
    tensor = constant_of(name, type_, steps.astype(row(type_).dtype))
    tensor.quantization = Quantization.of(scale)
    return tensor


def _assigning(handle: Tensor, value: Tensor) -> Operator:
    return Operator(OpCode(ASSIGN_VARIABLE.name), [handle, value], [], fb.AssignVariableOptions())
