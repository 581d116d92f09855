"""Operators that keep a state from one call to the next."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    OpDef,
)

RNN = OpDef(
    "RNN",
    "input weights:weight recurrent_weights:weight bias:bias hidden_state:state",
    "output",
    fb.RNNOptions,
    pure=False,
)
UNIDIRECTIONAL_SEQUENCE_RNN = OpDef(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    "input input_to_input_weights:weight recurrent_to_input_weights:weight "
    "input_gate_bias:bias hidden_state:state",
    "output",
    fb.SequenceRNNOptions,
    pure=False,
)
BIDIRECTIONAL_SEQUENCE_RNN = OpDef(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    "input fw_weights:weight fw_recurrent_weights:weight fw_bias:bias fw_hidden_state:state "
    "bw_weights:weight bw_recurrent_weights:weight bw_bias:bias bw_hidden_state:state "
    "aux_input? fw_aux_weights:weight? bw_aux_weights:weight?",
    "fw_output bw_output?",
    fb.BidirectionalSequenceRNNOptions,
    pure=False,
)
SVDF = OpDef(
    "SVDF",
    "input feature_weights:weight time_weights:weight input_gate_bias:bias? activation_state:state",
    "output",
    fb.SVDFOptions,
    pure=False,
)
LSTM = OpDef(
    "LSTM",
    "input input_to_input_weights:weight? input_to_forget_weights:weight "
    "input_to_cell_weights:weight input_to_output_weights:weight "
    "recurrent_to_input_weights:weight? recurrent_to_forget_weights:weight "
    "recurrent_to_cell_weights:weight recurrent_to_output_weights:weight "
    "cell_to_input_weights:weight? cell_to_forget_weights:weight? "
    "cell_to_output_weights:weight? input_gate_bias:bias? forget_gate_bias:bias "
    "cell_bias:bias output_gate_bias:bias projection_weights:weight? projection_bias:bias? "
    "input_activation_state:state input_cell_state:state "
    "input_layer_norm_coefficients:weight? forget_layer_norm_coefficients:weight? "
    "cell_layer_norm_coefficients:weight? output_layer_norm_coefficients:weight?",
    "output",
    fb.LSTMOptions,
    pure=False,
)
UNIDIRECTIONAL_SEQUENCE_LSTM = OpDef(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    "input input_to_input_weights:weight? input_to_forget_weights:weight "
    "input_to_cell_weights:weight input_to_output_weights:weight "
    "recurrent_to_input_weights:weight? recurrent_to_forget_weights:weight "
    "recurrent_to_cell_weights:weight recurrent_to_output_weights:weight "
    "cell_to_input_weights:weight? cell_to_forget_weights:weight? "
    "cell_to_output_weights:weight? input_gate_bias:bias? forget_gate_bias:bias "
    "cell_bias:bias output_gate_bias:bias projection_weights:weight? projection_bias:bias? "
    "input_activation_state:state input_cell_state:state "
    "input_layer_norm_coefficients:weight? forget_layer_norm_coefficients:weight? "
    "cell_layer_norm_coefficients:weight? output_layer_norm_coefficients:weight?",
    "output",
    fb.UnidirectionalSequenceLSTMOptions,
    pure=False,
)
BIDIRECTIONAL_SEQUENCE_LSTM = OpDef(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    "input fw_input_to_input_weights:weight? fw_input_to_forget_weights:weight "
    "fw_input_to_cell_weights:weight fw_input_to_output_weights:weight "
    "fw_recurrent_to_input_weights:weight? fw_recurrent_to_forget_weights:weight "
    "fw_recurrent_to_cell_weights:weight fw_recurrent_to_output_weights:weight "
    "fw_cell_to_input_weights:weight? fw_cell_to_forget_weights:weight? "
    "fw_cell_to_output_weights:weight? fw_input_gate_bias:bias? fw_forget_gate_bias:bias "
    "fw_cell_bias:bias fw_output_gate_bias:bias fw_projection_weights:weight? "
    "fw_projection_bias:bias? bw_input_to_input_weights:weight? "
    "bw_input_to_forget_weights:weight bw_input_to_cell_weights:weight "
    "bw_input_to_output_weights:weight bw_recurrent_to_input_weights:weight? "
    "bw_recurrent_to_forget_weights:weight bw_recurrent_to_cell_weights:weight "
    "bw_recurrent_to_output_weights:weight bw_cell_to_input_weights:weight? "
    "bw_cell_to_forget_weights:weight? bw_cell_to_output_weights:weight? "
    "bw_input_gate_bias:bias? bw_forget_gate_bias:bias bw_cell_bias:bias "
    "bw_output_gate_bias:bias bw_projection_weights:weight? bw_projection_bias:bias? "
    "fw_input_activation_state:state fw_input_cell_state:state "
    "bw_input_activation_state:state bw_input_cell_state:state aux_input? "
    "fw_aux_input_to_input_weights:weight? fw_aux_input_to_forget_weights:weight? "
    "fw_aux_input_to_cell_weights:weight? fw_aux_input_to_output_weights:weight? "
    "bw_aux_input_to_input_weights:weight? bw_aux_input_to_forget_weights:weight? "
    "bw_aux_input_to_cell_weights:weight? bw_aux_input_to_output_weights:weight?",
    "fw_output bw_output",
    fb.BidirectionalSequenceLSTMOptions,
    pure=False,
)
