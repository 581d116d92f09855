"""A model: its subgraphs, signatures and metadata."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

from tflite_types.errors import UsageError, suggest
from tflite_types.format._generated import tflite as fb
from tflite_types.format.source import Source
from tflite_types.format.table import NO_ITEMS, NO_TEXT, Array, Table
from tflite_types.graph.attachments import FileNames, Metadata, named_bytes
from tflite_types.graph.constant import Constant
from tflite_types.graph.operator import OpCode, Operator, with_subgraph_numbers
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.graph.twins import Twins

if TYPE_CHECKING:
    from tflite_types.format.archive import Archive

_Result = TypeVar("_Result")

SCHEMA_VERSION = 3
COMPRESSION_ENTRY = "COMPRESSION_METADATA"
MEMORY_PLAN_ENTRY = "OfflineMemoryAllocation"
MIN_RUNTIME_ENTRY = "min_runtime_version"
DEPENDENCIES_ENTRY = "model_control_dependencies"
LORA_RANK_ENTRY = "lora_rank"
"""The file has the rank itself in place of a buffer's index. Here its digits are the content."""


@dataclass(slots=True, eq=False)
class Signature:
    """A named entry point. `inputs` and `outputs` pair its names with the subgraph's tensors."""

    key: str
    subgraph: Subgraph
    inputs: list[tuple[str, Tensor]]
    outputs: list[tuple[str, Tensor]]
    deprecated_tag: str = field(default=NO_TEXT, repr=False)


class Entry(NamedTuple):
    """A buffer that is no tensor's data, and the index that it had in the file."""

    name: str
    data: Constant | None
    slot: int = 0


class Position(NamedTuple):
    """An operator, with the number of its subgraph and its own number in that."""

    subgraph: int
    node: int
    op: Operator


class StorageFaults(NamedTuple):
    """How the file stored its buffers, where that matters to a runtime. Saving puts it right."""

    misaligned: Sequence[Tensor] = ()
    by_offset: Sequence[Tensor | Operator] = ()
    empty_vector: Sequence[Tensor] = ()
    in_buffer_zero: Sequence[Tensor] = ()
    compressed_members: Sequence[str] = ()
    """Of the bundles around the model."""
    half_codes: Sequence[OpCode] = ()
    """The operator codes whose two fields name different operators."""


@dataclass(eq=False, repr=False)
class Model:
    """A model. Its weights stay in the file until they are read, so close it when done."""

    subgraphs: list[Subgraph]
    signatures: list[Signature] = field(default_factory=list)
    description: str = NO_TEXT
    entries: list[Entry] = field(default_factory=list)
    """Named metadata."""
    unnamed_entries: Sequence[Entry] = NO_ITEMS
    """The buffers in the deprecated `metadata_buffer` list."""
    spare_buffers: Sequence[Entry] = ()
    """Buffers that only metadata can refer to, such as TFLite Micro's compression tables."""
    buffer_count: int = 1
    codes: Sequence[OpCode] = ()
    """The operator codes as the file listed them, unused ones too."""
    external_groups: Sequence[fb.ExternalBufferGroup] = NO_ITEMS
    external_buffers: Sequence[fb.ExternalBuffer] = NO_ITEMS
    archive: Archive | None = None
    trailer: Constant | None = None
    """Bytes after the model that nothing we know refers to."""
    unknown_fields: Sequence[str] = ()
    source: Source | None = None
    storage_faults: StorageFaults | None = None
    """Set only on a model that was loaded, not on one that a rewrite made."""
    own_edits: int = 0
    """Edits to its metadata, its signatures, its operator codes and its list of subgraphs."""
    boundary_edits: tuple[Callable[[Model], object], ...] = ()
    """What rewrites have done to its inputs and outputs, apart from changing their types."""
    raw_pixels: Mapping[int, tuple[Array, Array]] = field(default_factory=dict)
    """By position, the inputs that a rewrite made take bytes, and their former black and white."""
    tolerances: tuple[float, ...] = ()
    """For each rewrite that led to it, the output SQNR that its changes should keep."""
    shares_structure: bool = False
    """Whether its file stores equal vectors and tables once. Saving keeps to that."""

    def __post_init__(self) -> None:
        self._closed = self.is_handed_out = False
        if self.source:
            self.source.storage.hold()

    def close(self) -> None:
        """Let go of the file. Arrays already read, and models rewritten from this one, live on."""
        if self.source and not self._closed:
            self._closed = True
            self.source.storage.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        operators = sum(len(graph.operators) for graph in self.subgraphs)
        tensors = sum(len(graph.tensors) for graph in self.subgraphs)
        return f"<Model {self.name!r}: {operators} operators, {tensors} tensors>"

    @property
    def name(self) -> str:
        """The file that it came from, for messages."""
        return self.source.name if self.source else "<model>"

    @property
    def graph_revision(self) -> tuple[int, ...]:
        """Changes with every edit to a subgraph."""
        return tuple([graph.revision for graph in self.subgraphs])

    @property
    def revision(self) -> tuple[int, ...]:
        """Changes with every edit."""
        return self.own_edits, *self.graph_revision

    @property
    def inputs(self) -> list[Tensor]:
        return self.subgraphs[0].inputs

    @property
    def outputs(self) -> list[Tensor]:
        return self.subgraphs[0].outputs

    @property
    def metadata(self) -> MutableMapping[str, bytes]:
        """The entries by name. Setting or deleting one changes the model."""
        return Metadata(self)

    @metadata.setter
    def metadata(self, entries: Mapping[str, bytes]) -> None:
        checked = {name: named_bytes(name, data) for name, data in entries.items()}
        for name in self.metadata.keys() - checked.keys():
            del self.metadata[name]
        self.metadata.update(checked)

    @property
    def associated_files(self) -> list[str]:
        """The names of the label and vocabulary files."""
        return FileNames(self.archive.names if self.archive else ())

    def read_file(self, name: str) -> bytes:
        """The content of an associated file."""
        if self.archive is None or name not in self.associated_files:
            raise UsageError(f"no associated file {name!r}.{suggest(name, self.associated_files)}")
        return b"".join(self.archive.chunks(name))

    def write_file(self, name: str, data: bytes | None) -> None:
        """Add or replace an associated file; None removes it. `Annotate` also describes it."""
        from tflite_types.format.archive import Archive

        if data is None:
            self.read_file(name)
        added = None if data is None else Archive.of({name: named_bytes(name, data)})
        rest = self.archive.without(name) if self.archive else None
        self.archive = rest.including(added) if rest and rest.members else added
        self.own_edits += 1

    def tensors(self) -> Iterator[Tensor]:
        """The tensors of all subgraphs."""
        return chain.from_iterable(graph.tensors for graph in self.subgraphs)

    def operators(self) -> Iterator[Operator]:
        """The operators of all subgraphs."""
        return chain.from_iterable(graph.operators for graph in self.subgraphs)

    def positions(self) -> Iterator[Position]:
        """The operators of all subgraphs, each with where it is."""
        for number, graph in enumerate(self.subgraphs):
            for index, op in enumerate(graph.operators):
                yield Position(number, index, op)

    def tensor(self, key: str | int, subgraph: int | None = None) -> Tensor:
        """The tensor with this name, or with this index in a subgraph (by default the main one)."""
        if not 0 <= (subgraph or 0) < len(self.subgraphs):
            raise UsageError(f"no subgraph {subgraph}: the model has {len(self.subgraphs)}")
        tensors = self.subgraphs[subgraph or 0].tensors
        if not isinstance(key, str):
            if not 0 <= key < len(tensors):
                raise UsageError(f"no tensor {key}: the subgraph has {len(tensors)}")
            return tensors[key]
        tensors = list(self.tensors()) if subgraph is None else tensors
        found = [tensor for tensor in tensors if tensor.name == key]
        if not found:
            raise UsageError(f"no tensor {key!r}.{suggest(key, (t.name for t in tensors))}")
        if len(found) > 1:
            raise UsageError(f"{len(found)} tensors are named {key!r}: give a subgraph or an index")
        return found[0]

    def entry(self, name: str) -> bytes | None:
        """The content of one metadata entry."""
        data = next((entry.data for entry in self.entries if entry.name == name), None)
        return data.tobytes() if data else None

    def set_entry(self, name: str, data: Constant | None) -> None:
        """Replace or add a metadata entry; None removes it."""
        entries = self.entries
        if all(entry.name != name for entry in entries):
            entries = [*entries, Entry(name, data)]
        self.entries = [
            entry._replace(data=data) if entry.name == name else entry
            for entry in entries
            if data or entry.name != name
        ]
        self.own_edits += 1

    def subgraph_numbers(self) -> dict[Subgraph, int]:
        return {graph: number for number, graph in enumerate(self.subgraphs)}

    def entry_subgraphs(self) -> list[Subgraph]:
        """The subgraphs that a program calls: the main one, and those of signatures."""
        entered = {self.subgraphs[0], *(signature.subgraph for signature in self.signatures)}
        return [graph for graph in self.subgraphs if graph in entered]

    def called_subgraphs(self) -> set[Subgraph]:
        """The subgraphs that operators run."""
        return {graph for op in self.operators() for graph in op.callees}

    def named_tensors(self) -> set[Tensor]:
        """Those that programs find by name: in signatures, or in a file that only holds weights."""
        if not any(graph.operators or graph.outputs for graph in self.subgraphs):
            return set(self.tensors())
        return {tensor for s in self.signatures for _, tensor in s.inputs + s.outputs}

    def set_subgraphs(self, subgraphs: list[Subgraph]) -> None:
        """Add, drop or reorder subgraphs. All that operators and signatures name must stay."""
        if subgraphs == self.subgraphs:
            return
        self.subgraphs = subgraphs
        self.own_edits += 1
        numbers = self.subgraph_numbers()
        for graph in subgraphs:
            for op in graph.operators:
                callees = [numbers[callee] for callee in op.callees]
                graph.update(op, options=with_subgraph_numbers(op.options, callees))

    def set_boundary(self, graph: Subgraph, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        """Give a subgraph other inputs and outputs. In signatures, new ones go by their names."""
        if graph is self.subgraphs[0]:
            raw = {graph.inputs[position]: ends for position, ends in self.raw_pixels.items()}
            self.raw_pixels = {i: raw[tensor] for i, tensor in enumerate(inputs) if tensor in raw}
        graph.set_boundary(inputs, outputs)
        for signature in self.signatures:
            if signature.subgraph is graph:
                signature.inputs = _named(inputs, signature.inputs)
                signature.outputs = _named(outputs, signature.outputs)

    def edit_boundary(self, edit: Callable[[Model], _Result]) -> _Result:
        """Make an edit that `aligned_with` can repeat. It must not refer to this model's parts."""
        self.boundary_edits += (edit,)
        return edit(self)

    def aligned_with(self, later: Model) -> Model:
        """A copy that takes and gives what a model rewritten from it does, changed no further."""
        copy = self.copy()
        try:
            for edit in later.boundary_edits[len(self.boundary_edits) :]:
                copy.edit_boundary(edit)
        except BaseException:
            copy.close()
            raise
        return copy

    def point_signature(
        self, signature: Signature, name: str, tensor: Tensor, is_input: bool
    ) -> None:
        old = signature.inputs if is_input else signature.outputs
        new = [(known, tensor if known == name else other) for known, other in old]
        signature.inputs, signature.outputs = (
            (new, signature.outputs) if is_input else (signature.inputs, new)
        )
        self.own_edits += 1

    def replace_output(self, graph: Subgraph, old: Tensor, new: Tensor) -> None:
        """Let another tensor take an output's place, also under its names in signatures."""
        graph.set_boundary(graph.inputs, [new if t is old else t for t in graph.outputs])
        for signature in self.signatures:
            signature.outputs = [(name, new if t is old else t) for name, t in signature.outputs]

    def drop_spare_buffers(self) -> None:
        self.own_edits += bool(self.spare_buffers)
        self.spare_buffers = ()

    def list_codes(self, codes: Sequence[OpCode]) -> None:
        """Have the file list these operator codes, whether or not operators use them."""
        self.own_edits += 1
        self.codes = codes

    def drop_unused_codes(self) -> None:
        self.own_edits += bool(self.codes)
        self.codes = ()

    def share_structure(self) -> None:
        self.own_edits += not self.shares_structure
        self.shares_structure = True

    def forget_numbering(self) -> None:
        """Let the writer number operator codes and buffers afresh, leaving out the unused ones."""
        self.drop_unused_codes()
        codes: dict[OpCode, OpCode] = {}
        for op in self.operators():
            op.code = codes.get(op.code) or codes.setdefault(op.code, op.code._replace(slot=None))
        # Unknown metadata may point at a buffer that no tensor uses, so those keep their numbers.
        self.buffer_count = max([1] + [entry.slot + 1 for entry in self.spare_buffers])

    def copy(self, twins: Twins | None = None) -> Model:
        """A copy of the structure that shares the constants. `twins` learns what became of what."""
        twins = twins or Twins()
        subgraphs = twins.copy_subgraphs(self.subgraphs)
        signatures = [
            replace(
                signature,
                subgraph=twins.subgraphs[signature.subgraph],
                inputs=[(name, twins.tensors[tensor]) for name, tensor in signature.inputs],
                outputs=[(name, twins.tensors[tensor]) for name, tensor in signature.outputs],
            )
            for signature in self.signatures
        ]
        return replace(self, subgraphs=subgraphs, signatures=signatures, storage_faults=None)


def reachable(starts: Iterable[Subgraph]) -> set[Subgraph]:
    """These subgraphs, and all that they run."""
    found, pending = set(), list(starts)
    while pending:
        if (graph := pending.pop()) not in found:
            found.add(graph)
            pending += [callee for op in graph.operators for callee in op.callees]
    return found


def _named(tensors: list[Tensor], pairs: list[tuple[str, Tensor]]) -> list[tuple[str, Tensor]]:
    """A signature's pairs for these tensors: the old ones that apply, then one for each other."""
    kept = {name: tensor for name, tensor in pairs if tensor in tensors}
    for tensor in tensors:
        if tensor not in kept.values():
            name = tensor.name or "tensor"
            while name in kept:
                name += "_"
            kept[name] = tensor
    return list(kept.items())


def as_model(value: object) -> Model:
    """An argument of a public function, checked: a path or `rewrite`'s pair is an easy slip."""
    if isinstance(value, Table):
        raise UsageError(
            "expected a Model, as `load` gives, not a table of `schema`. "
            "For a root table, load(schema.write(root)) gives one."
        )
    if not isinstance(value, Model):
        raise UsageError(f"expected a Model, as `load` gives, not {type(value).__name__}")
    for graph in value.subgraphs if value.is_handed_out else ():
        graph.forget_links()
    return value


def handed_out(model: Model) -> Model:
    """Ready a model for a user: each tensor comes to know its subgraph."""
    model.is_handed_out = True
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            object.__setattr__(tensor, "_graph", graph)
    return model
