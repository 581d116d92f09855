"""What `inspect` says about a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tflite_types.dtypes.table import TensorType
from tflite_types.errors import ModelError
from tflite_types.graph.constant import Constant
from tflite_types.graph.model import MIN_RUNTIME_ENTRY, Model, as_model
from tflite_types.graph.tensor import Tensor
from tflite_types.io.containers.base import backends_of
from tflite_types.io.layout import file_size
from tflite_types.io.listings import tensor_record
from tflite_types.io.records import plain
from tflite_types.io.writable import why_unwritable
from tflite_types.metadata.description import read_description
from tflite_types.ops.families.custom import compiled_for
from tflite_types.ops.patterns.carried import states
from tflite_types.ops.patterns.likeness import repeats
from tflite_types.reports.inspect.scheme import scheme
from tflite_types.targets.versions import min_runtime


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
    state: list[str]
    compiled_for: str | None
    backend_constraint: list[str]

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
    repeated = {op for graph in model.subgraphs for op in repeats(graph)}
    return Summary(
        scheme=scheme(model, repeated),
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
        min_runtime=min_runtime(model, repeated),
        declared_min_runtime=declared.strip(b"\0").decode("ascii", "replace") if declared else None,
        warnings=warnings,
        state=states(model),
        compiled_for=next(filter(None, map(compiled_for, codes)), None),
        backend_constraint=list(backends_of(model.source)),
    )


def _boundary(
    tensors: Sequence[Tensor], aliases: list[tuple[str, Tensor]], index: dict[Tensor, int]
) -> list[dict[str, Any]]:
    """Inputs or outputs, each with the first name that a signature gives it."""
    names = {tensor: name for name, tensor in reversed(aliases)}
    return [tensor_record(t, 0, index) | {"signature_name": names.get(t)} for t in tensors]


def bytes_by_type(model: Model) -> dict[str, int]:
    """Constant data per type, largest first. A shared buffer counts once."""
    types: dict[Constant, TensorType] = {t.data: t.type for t in model.tensors() if t.data}
    sizes: Counter[TensorType] = Counter()
    for data, type_ in types.items():
        sizes[type_] += data.nbytes
    return {type_.name: size for type_, size in sizes.most_common()}
