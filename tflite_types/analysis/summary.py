"""What `inspect` says about a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tflite_types.analysis.records import plain
from tflite_types.analysis.scheme import scheme
from tflite_types.dtypes.table import TensorType, row
from tflite_types.errors import ModelError
from tflite_types.graph.constant import Constant, InMemory
from tflite_types.graph.model import MIN_RUNTIME_ENTRY, Model, as_model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import FileLayout
from tflite_types.io.writable import why_unwritable
from tflite_types.metadata.description import read_description
from tflite_types.ops.definition import op_def
from tflite_types.ops.forms import Form
from tflite_types.targets.releases import min_runtime


@dataclass(frozen=True)
class Summary:
    """The fields are the keys of `inspect --json`; docs/commands.md describes them."""

    scheme: str
    size: int
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    operator_counts: dict[str, int]
    operator_versions: dict[str, list[int]]
    custom_operators: list[str]
    subgraph_count: int
    tensor_count: int
    bytes_by_type: dict[str, int]
    signatures: list[dict[str, Any]]
    description: str
    metadata: list[str]
    model_metadata: dict[str, Any] | None
    associated_files: list[str]
    min_runtime: str | None
    declared_min_runtime: str | None
    warnings: list[str]

    @property
    def byte_shares(self) -> dict[str, int]:
        """The whole file in parts: constants by type, then the rest."""
        parts = {name.lower(): size for name, size in self.bytes_by_type.items()}
        return parts | {"structure and metadata": max(self.size - sum(parts.values()), 0)}

    def __repr__(self) -> str:
        return (
            f"<Summary: {self.scheme}, {sum(self.operator_counts.values())} operators, "
            f"{self.size:,} bytes>"
        )


def inspect(model: Model) -> Summary:
    """Summarize a model without reading its weights."""
    codes = Counter(op.code for op in as_model(model).operators())
    counts: Counter[str] = Counter()
    for code, count in codes.items():
        counts[code.name] += count
    stored_versions: dict[str, set[int]] = {name: set() for name, _ in counts.most_common()}
    for code in codes:
        stored_versions[code.name].add(code.version)
    warnings = [f"It cannot be rewritten: {reason}"] if (reason := why_unwritable(model)) else []
    try:
        described = read_description(model)
    except ModelError as error:
        described = None
        warnings.append(f"Its TFLITE_METADATA is unreadable: {error}")
    declared = model.entry(MIN_RUNTIME_ENTRY)
    index = {tensor: i for i, tensor in enumerate(model.subgraphs[0].tensors)}
    numbers = model.subgraph_numbers()
    main = [s for s in model.signatures if s.subgraph is model.subgraphs[0]]
    return Summary(
        scheme=scheme(model),
        size=file_size(model),
        inputs=_boundary(model.inputs, [pair for s in main for pair in s.inputs], index),
        outputs=_boundary(model.outputs, [pair for s in main for pair in s.outputs], index),
        operator_counts=dict(counts.most_common()),
        operator_versions={name: sorted(found) for name, found in stored_versions.items()},
        custom_operators=sorted({code.name for code in codes if code.is_custom}),
        subgraph_count=len(model.subgraphs),
        tensor_count=sum(len(graph.tensors) for graph in model.subgraphs),
        bytes_by_type=bytes_by_type(model),
        signatures=[
            {
                "key": signature.key,
                "subgraph": numbers[signature.subgraph],
                "inputs": {name: tensor.name for name, tensor in signature.inputs},
                "outputs": {name: tensor.name for name, tensor in signature.outputs},
            }
            for signature in model.signatures
        ],
        description=str(model.description),
        metadata=[entry.name for entry in model.entries],
        model_metadata=plain(described.root) if described else None,
        associated_files=model.associated_files,
        min_runtime=min_runtime(model),
        declared_min_runtime=declared.strip(b"\0").decode("ascii", "replace") if declared else None,
        warnings=warnings,
    )


def _boundary(
    tensors: Sequence[Tensor], aliases: list[tuple[str, Tensor]], index: dict[Tensor, int]
) -> list[dict[str, Any]]:
    """Inputs or outputs, each with the first name that a signature gives it."""
    names = {tensor: name for name, tensor in reversed(aliases)}
    return [tensor_record(t, 0, index) | {"signature_name": names.get(t)} for t in tensors]


def file_size(model: Model) -> int:
    """That of the file, for a loaded model whose data was not replaced; else what `save` writes."""
    loaded = model.storage_faults and not any(isinstance(t.data, InMemory) for t in model.tensors())
    return model.source.size if model.source and loaded else FileLayout.of(model).size()


def bytes_by_type(model: Model) -> dict[str, int]:
    """Constant data per type, largest first. A shared buffer counts once."""
    types: dict[Constant, TensorType] = {t.data: t.type for t in model.tensors() if t.data}
    sizes: Counter[TensorType] = Counter()
    for data, type_ in types.items():
        sizes[type_] += data.nbytes
    return {type_.name: size for type_, size in sizes.most_common()}


def tensor_record(tensor: Tensor, subgraph: int, index: dict[Tensor, int]) -> dict[str, Any]:
    return {
        "subgraph": subgraph,
        "index": index[tensor],
        "name": tensor.name,
        "type": tensor.type.name,
        "shape": list(tensor.shape),
        "shape_signature": list(tensor.shape_signature or tensor.shape),
        "ir_type": str(tensor.ir_type),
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
            }
