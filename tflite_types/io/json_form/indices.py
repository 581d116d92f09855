"""Finding an index that points nowhere while its field's path can still be told."""

from __future__ import annotations

from collections.abc import Iterator, Sized

from tflite_types.errors import ModelError
from tflite_types.format._generated import tflite as fb
from tflite_types.graph.model import LORA_RANK_ENTRY

_Index = tuple[str, int, str, Sized]
"""The path of a field, its value, and the name and the items of the list that it points into."""


def check_indices(root: fb.Model) -> None:
    for path, index, name, items in _indices(root):
        if not 0 <= index < len(items):
            raise ModelError(f"{path} is {index}, but there are {len(items)} {name}")


def _indices(root: fb.Model) -> Iterator[_Index]:
    for number, graph in enumerate(root.subgraphs):
        yield from _in_subgraph(root, graph, f"subgraphs[{number}]")
    for number, entry in enumerate(root.metadata):
        if entry.name != LORA_RANK_ENTRY:
            yield f"metadata[{number}].buffer", entry.buffer, "buffers", root.buffers
    for number, signature in enumerate(root.signature_defs):
        path = f"signature_defs[{number}]"
        yield f"{path}.subgraph_index", signature.subgraph_index, "subgraphs", root.subgraphs
        tensors = root.subgraphs[signature.subgraph_index].tensors
        for side in ("inputs", "outputs"):
            for place, pair in enumerate(getattr(signature, side)):
                yield f"{path}.{side}[{place}].tensor_index", pair.tensor_index, "tensors", tensors


def _in_subgraph(root: fb.Model, graph: fb.SubGraph, path: str) -> Iterator[_Index]:
    for number, tensor in enumerate(graph.tensors):
        if tensor.buffer:
            yield f"{path}.tensors[{number}].buffer", tensor.buffer, "buffers", root.buffers
    lists = {f"{path}.inputs": graph.inputs, f"{path}.outputs": graph.outputs}
    for number, op in enumerate(graph.operators):
        here = f"{path}.operators[{number}]"
        yield f"{here}.opcode_index", op.opcode_index, "operator codes", root.operator_codes
        # An absent input is -1.
        lists[f"{here}.inputs"] = tuple(0 if index == -1 else index for index in op.inputs)
        lists |= {f"{here}.outputs": op.outputs, f"{here}.intermediates": op.intermediates}
    for where, indices in lists.items():
        for place, index in enumerate(indices):
            yield f"{where}[{place}]", index, "tensors", graph.tensors
