"""What the passes of one rewrite have in common."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tflite_types.checking.findings import Findings
from tflite_types.errors import RewriteError
from tflite_types.graph.boundary import Boundary
from tflite_types.graph.checkpoint import Checkpoint
from tflite_types.graph.model import Model, StorageFaults
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.io.layout import FileLayout
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.decoding import may_decode
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.shared_constants import SharedConstants
from tflite_types.targets.target import Target


class Context:
    def __init__(
        self, model: Model, target: Target, storage_faults: StorageFaults | None = None
    ) -> None:
        self.model, self.target = model, target
        """A private copy, to be edited; and what for."""
        self.storage_faults = storage_faults or StorageFaults()
        """Those of the file that it came from."""
        # In a model that rounds its activations, the smallest change flips some of those roundings.
        rounds = any(tensor.quantized for op in model.operators() for tensor in op.outputs)
        self.journal = Journal(tolerances.REQUANTIZED if rounds else math.inf)
        self.shared = SharedConstants()
        self.strays = {part for graph in model.subgraphs for part in _strays(graph)}
        """What nothing used to begin with. A program may read it, so it is not ours to drop."""
        self.added_clamps: dict[Operator, tuple[str, str]] = {}
        """The operators added to keep a range's clamping, with their journal entries."""
        self.described = Boundary.of(model.subgraphs[0])
        """The inputs and outputs that the model's TFLITE_METADATA is true of."""
        self.keeps_boundary = True
        """Whether every input and output still has its position."""
        self.resources = ExitStack()
        self.final_checks: list[Callable[[Findings, FileLayout], None]] = []
        """Called once every pass has run, with the examined model and the file that it will be."""

    def prune(self, graph: Subgraph) -> None:
        """Drop what the edits to a subgraph have left unused."""
        kept = {part for part in self.strays if isinstance(part, Tensor)}
        graph.prune(
            lambda op: op_def(op).pure and op not in self.strays,
            kept | self.model.signature_tensors(),
        )

    @contextmanager
    def undone_if_refused(self) -> Iterator[None]:
        """If the block raises RewriteError, the model and the journal are as before it."""
        checkpoint, journal = Checkpoint(self.model), copy.deepcopy(self.journal)
        try:
            yield
        except RewriteError:
            checkpoint.restore()
            self.journal = journal
            raise


def _strays(graph: Subgraph) -> Iterator[Tensor | Operator]:
    referenced = graph.referenced()
    yield from (tensor for tensor in graph.tensors if tensor.constant and tensor not in referenced)
    yield from (op for op in graph.unneeded(lambda op: op_def(op).pure) if not may_decode(op))
