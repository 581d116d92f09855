"""Operators that keep a state from one call to the next."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import OpDef
from tflite_types.ops.shape_rules.node import Node
from tflite_types.ops.shape_rules.sizes import Misfit, Shape, Size, differ, divided, product, same


def _through_cell(node: Node, rank: int, weights: int, recurrent: int, state: int) -> Shape:
    """The shape of a cell's output. The last three arguments are positions of inputs."""
    data, units = node.shape(0, rank), node.shape_from(recurrent, 1)[-1]
    same(data[-1], node.shape(weights, rank=2)[1], "the last axes of its input and of its weights")
    batch = data[1] if rank == 3 and node.option("time_major") else data[0]
    if node.has(state) and differ(held := product(node.shape(state)), batch * units):
        raise Misfit(
            f"its state has {held} elements, where a batch of {batch} needs {batch * units}"
        )
    return *data[:-1], units


def _both_ways(node: Node, forward: tuple[int, int, int], backward_units: Size) -> list[Shape]:
    *outer, units = _through_cell(node, 3, *forward)
    if node.option("merge_outputs"):
        return [(*outer, units + backward_units)]
    return [(*outer, units), (*outer, backward_units)]


def _svdf_shape(node: Node) -> Shape:
    (batch, depth), (filters, taken) = node.shape(0, rank=2), node.shape(1, rank=2)
    same(depth, taken, "the last axes of its input and of its weights")
    same(batch, node.shape(4, rank=2)[0], "the batches of its input and of its state")
    return batch, divided(filters, node.option("rank", 0), "its filters and its rank")


def _lstm_shapes(node: Node) -> Shape | list[Shape]:
    if node.option("kernel_type") != fb.LSTMKernelType.BASIC:
        return _through_cell(node, 2, 4, 8, 18)
    batch, (gates, joined) = node.shape(0, rank=2)[0], node.shape(2, rank=2)
    return [node.shape(1), node.shape(4), (batch, joined), (batch, gates)]


def _each_way(operands: str) -> str:
    """These operands for the forward direction, and then again for the backward one."""
    return " ".join(f"{way}_{operand}" for way in ("fw", "bw") for operand in operands.split())


_GATES = (
    "input_to_input_weights:weight? input_to_forget_weights:weight "
    "input_to_cell_weights:weight input_to_output_weights:weight "
    "recurrent_to_input_weights:weight? recurrent_to_forget_weights:weight "
    "recurrent_to_cell_weights:weight recurrent_to_output_weights:weight "
    "cell_to_input_weights:weight? cell_to_forget_weights:weight? "
    "cell_to_output_weights:weight? input_gate_bias:bias? forget_gate_bias:bias "
    "cell_bias:bias output_gate_bias:bias projection_weights:weight? projection_bias:bias?"
)
_STATES = "input_activation_state:state input_cell_state:state"
_LAYER_NORMS = (
    "input_layer_norm_coefficients:weight? forget_layer_norm_coefficients:weight? "
    "cell_layer_norm_coefficients:weight? output_layer_norm_coefficients:weight?"
)
_AUXILIARY_WEIGHTS = (
    "aux_input_to_input_weights:weight? aux_input_to_forget_weights:weight? "
    "aux_input_to_cell_weights:weight? aux_input_to_output_weights:weight?"
)
_LSTM_INPUTS = f"input {_GATES} {_STATES} {_LAYER_NORMS}"

RNN = OpDef(
    "RNN",
    "input weights:weight recurrent_weights:weight bias:bias hidden_state:state",
    "output",
    fb.RNNOptions,
    shape=lambda node: _through_cell(node, 2, 1, 2, 4),
)
UNIDIRECTIONAL_SEQUENCE_RNN = OpDef(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    "input input_to_input_weights:weight recurrent_to_input_weights:weight "
    "input_gate_bias:bias hidden_state:state",
    "output",
    fb.SequenceRNNOptions,
    shape=lambda node: _through_cell(node, 3, 1, 2, 4),
)
BIDIRECTIONAL_SEQUENCE_RNN = OpDef(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "input fw_weights:weight fw_recurrent_weights:weight fw_bias:bias fw_hidden_state:state "
    "bw_weights:weight bw_recurrent_weights:weight bw_bias:bias bw_hidden_state:state "
    "aux_input? fw_aux_weights:weight? bw_aux_weights:weight?",
    "fw_output bw_output?",
    fb.BidirectionalSequenceRNNOptions,
    shape=lambda node: _both_ways(node, (1, 2, 4), node.shape(6)[-1]),
)
SVDF = OpDef(
    "SVDF",
    "input feature_weights:weight time_weights:weight input_gate_bias:bias? activation_state:state",
    "output",
    fb.SVDFOptions,
    shape=_svdf_shape,
)
LSTM = OpDef("LSTM", _LSTM_INPUTS, "output", fb.LSTMOptions, shape=_lstm_shapes)
UNIDIRECTIONAL_SEQUENCE_LSTM = OpDef(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    _LSTM_INPUTS,
    "output",
    fb.UnidirectionalSequenceLSTMOptions,
    shape=lambda node: _through_cell(node, 3, 4, 8, 18),
)
BIDIRECTIONAL_SEQUENCE_LSTM = OpDef(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    f"input {_each_way(_GATES)} {_each_way(_STATES)} aux_input? {_each_way(_AUXILIARY_WEIGHTS)}",
    "fw_output bw_output?",
    fb.BidirectionalSequenceLSTMOptions,
    shape=lambda node: _both_ways(node, (4, 8, 35), node.shape(25)[-1]),
)
