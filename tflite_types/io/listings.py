"""Tensors and operators as the records of the JSON output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tflite_types.dtypes.ir import ShapedType, element_type
from tflite_types.dtypes.table import row
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.records import plain
from tflite_types.ops.custom_options import custom_options
from tflite_types.ops.definition import op_def
from tflite_types.ops.forms import Form

_MOST_BLOCKS = 4096


def _listed_type(tensor: Tensor) -> ShapedType:
    """The scales of a large blockwise weight would take megabytes, so it shows as it is stored."""
    if tensor.blocks and tensor.blocks.scales.size > _MOST_BLOCKS:
        return tensor.shaped(element_type(tensor.type))
    return tensor.ir_type


def tensor_record(tensor: Tensor, subgraph: int, index: dict[Tensor, int]) -> dict[str, Any]:
    return {
        "subgraph": subgraph,
        "index": index[tensor],
        "name": tensor.name,
        "type": tensor.type.name,
        "shape": list(tensor.shape),
        "shape_signature": list(tensor.shape_signature or tensor.shape),
        "ir_type": str(_listed_type(tensor)),
        "quantization": _quantization_record(tensor, index),
        "constant": tensor.constant,
        "sparse": tensor.sparsity is not None,
        "bytes": tensor.data.nbytes if tensor.data else row(tensor.type).nbytes(tensor.size) or 0,
    }


def _quantization_record(tensor: Tensor, index: dict[Tensor, int]) -> dict[str, Any] | None:
    if tensor.blocks:
        scales, zero_points, _ = tensor.blocks
        return {
            "block_shape": list(tensor.blocks.extents(tensor.shape)),
            "scales_tensor": index[scales],
            "zero_points_tensor": index[zero_points] if zero_points else None,
        }
    if quantization := tensor.quantization:
        return {
            "scale": plain(quantization.scale),
            "zero_point": quantization.zero_point.tolist(),
            "axis": quantization.axis if quantization.per_axis else None,
        }
    return None


def tensor_records(model: Model) -> Iterator[dict[str, Any]]:
    for number, graph in enumerate(model.subgraphs):
        index = {tensor: i for i, tensor in enumerate(graph.tensors)}
        yield from (tensor_record(tensor, number, index) for tensor in graph.tensors)


def operator_records(model: Model) -> Iterator[dict[str, Any]]:
    for number, graph in enumerate(model.subgraphs):
        index: dict[Tensor | None, int] = {t: i for i, t in enumerate(graph.tensors)}
        for position, op in enumerate(graph.operators):
            yield {
                "subgraph": number,
                "index": position,
                "name": op.name,
                "version": op.version,
                "inputs": [index.get(tensor, -1) for tensor in op.inputs],
                "outputs": [index[tensor] for tensor in op.outputs],
                "types": Form.of(op).key.words if op_def(op).outputs else "",
                "options": plain(op.options),
                "custom_options": plain(custom_options(op)) if op.custom_options else {},
            }
