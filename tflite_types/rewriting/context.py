"""What the passes of one rewrite have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from tflite_types.errors import QualityError
from tflite_types.graph.boundary import Boundary
from tflite_types.graph.checkpoint import Checkpoint
from tflite_types.graph.model import Model, StorageFaults
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def
from tflite_types.ops.patterns.decoding import may_decode
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.effort import EFFORTS, Effort
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.shared_constants import SharedConstants
from tflite_types.targets.target import Target

if TYPE_CHECKING:
    from tflite_types.rewriting.calibration import Calibration

Undo = Callable[[], None]


class Context:
    """The model being rewritten, with its target and its journal."""

    def __init__(
        self,
        model: Model,
        target: Target,
        effort: Effort = EFFORTS["normal"],
        storage_faults: StorageFaults | None = None,
    ) -> None:
        self.model, self.target, self.effort = model, target, effort
        self.storage_faults = storage_faults or StorageFaults()
        """How the input file stored its buffers badly, if it did."""
        # In a model that rounds its activations, the smallest change flips some of those roundings.
        rounds = any(tensor.quantized for op in model.operators() for tensor in op.outputs)
        self.journal = Journal(tolerances.REQUANTIZED if rounds else math.inf)
        self.shared = SharedConstants()
        self.strays = {part for graph in model.subgraphs for part in _strays(graph)}
        """Constants and operators that were unused in the input. A program may still read them."""
        self.added_clamps: dict[Operator, tuple[str, str]] = {}
        """The operators that stand in for a quantized range, each with its line in the report."""
        self.described = Boundary.of(model.subgraphs[0])
        """The inputs and outputs that the model's TFLITE_METADATA is true of."""
        self.keeps_boundary = True
        """Whether every input and output still has its position."""
        self.calibrations: list[Calibration] = []
        """One for each pass that had samples. The pipeline scores the result on them."""
        self.rescuing = False
        """Whether passes have to keep layers wider where the model would otherwise be ruined."""
        self.saves_time = False
        """Whether layers are narrowed for their time, and not for their bytes."""
        self.as_asked = False
        """Whether the user wants the result however poor it is."""
        self.custom_ops: Iterable[str] = ()
        """The custom operators that the application registers."""
        self.pixels: Any = None
        """What the user says that an image input takes for black and white."""
        self.inherited_errors: set[str] = set()
        """The codes of those that the input has."""
        self.resources = ExitStack()

    def refuse_for_quality(self, problem: str) -> None:
        """Raise QualityError, or only warn if the user wants the result anyway."""
        if not self.as_asked:
            raise QualityError(problem)
        self.journal.warn(problem[0].upper() + problem[1:])

    def prune(self, graph: Subgraph) -> None:
        """Drop what the edits to a subgraph have left unused."""
        kept = {part for part in self.strays if isinstance(part, Tensor)}
        graph.prune(
            lambda op: op_def(op).pure and op not in self.strays,
            kept | self.model.named_tensors(),
        )

    def checkpoint(self) -> Undo:
        """Return a function that brings the model and the journal back to how they are now."""
        model, journal, shared = Checkpoint(self.model), self.journal.copy(), self.shared.copy()
        strays, clamps = {*self.strays}, {**self.added_clamps}

        def undo() -> None:
            model.restore()
            # Callers hold on to the journal, so it keeps its identity.
            vars(self.journal).update(vars(journal.copy()))
            self.shared, self.strays, self.added_clamps = shared.copy(), {*strays}, {**clamps}

        return undo

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo whatever the block does."""
        undo = self.checkpoint()
        try:
            yield
        finally:
            undo()


def _strays(graph: Subgraph) -> Iterator[Tensor | Operator]:
    referenced = graph.referenced()
    yield from (tensor for tensor in graph.tensors if tensor.constant and tensor not in referenced)
    yield from (op for op in graph.unneeded(lambda op: op_def(op).pure) if not may_decode(op))
