"""The weights of the operators that compute in float32."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from tflite_types import progress
from tflite_types.dtypes.table import TensorType, label, row
from tflite_types.errors import Refusal
from tflite_types.format.table import Array
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role
from tflite_types.ops.forms import Form
from tflite_types.ops.options import hybrid_options
from tflite_types.ops.patterns.decoding import Decoding, decodings, is_conversion, plain_route
from tflite_types.ops.patterns.pointwise import as_dense
from tflite_types.rewriting import tolerances
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import refresh
from tflite_types.rewriting.journal import Journal
from tflite_types.rewriting.quantizers.base import shifted
from tflite_types.rewriting.weight_request import Request, note_change
from tflite_types.rewriting.weights.accelerated import AcceleratorTrial
from tflite_types.rewriting.weights.building import (
    build,
    flatten_apart,
    in_storage,
    split_off_activation,
)
from tflite_types.rewriting.weights.choosing import NOT_A_WEIGHT, StorageChooser
from tflite_types.rewriting.weights.naming import Buffer
from tflite_types.rewriting.weights.savings import Savings, no_gain
from tflite_types.rewriting.weights.storage import FLOAT32, Storage, describe

_T = TensorType


class _Use(NamedTuple):
    """A weight, and where an operator takes it."""

    position: int
    role: Role
    weight: Decoding


class FloatWeights:
    def __init__(self, context: Context, graph: Subgraph, request: Request) -> None:
        self.context, self.journal = context, context.journal
        self.graph, self.request = graph, request
        self.decoded = decodings(graph)
        self.choosers: dict[TensorType, StorageChooser] = {}
        self.shifts: dict[Tensor | None, Array] = {}
        """For each new weight, the bias correction that its quantizer asks for."""
        self.built: dict[tuple[Tensor | None, Storage], Tensor] = {}
        self.chosen: dict[Hashable, Storage | Refusal] = {}
        self.gainless: Container[Buffer] = ()

    def chooser(self, request: Request) -> StorageChooser:
        if request.type not in self.choosers:
            self.choosers[request.type] = StorageChooser(
                request, self.context.target, self.decoded, self.accelerator_trial
            )
        return self.choosers[request.type]

    @cached_property
    def accelerator_trial(self) -> AcceleratorTrial | None:
        model, target = self.context.model, self.context.target
        if target.accelerator is None or target.accelerator.shares_processor:
            return None
        return AcceleratorTrial(model, self.graph, target, target.accelerator)

    @cached_property
    def readers(self) -> list[Operator]:
        """The operators whose weights are concerned."""
        widening = self.request.type == _T.FLOAT32
        others = (op for op in self.graph.operators if not op.writes(self.decoded))
        return [op for op in others if widening or not is_conversion(op)]

    def count(self, savings: Savings) -> None:
        """Tell `savings` what `store` would do with each constant, and change nothing."""
        unheard, narrowed = Journal(math.inf), set()
        for op in self.readers:
            uses, matrices = self.uses(op)
            for use in uses:
                stored = use.weight.stored
                if self.may_shrink(use, matrices):
                    if storage := self.decide(op, use, matrices, unheard):
                        savings.convert(op.inputs[use.position] or stored, use.weight, storage)
                        narrowed.add((op, use.position))
        others = (op for op in self.graph.operators if not op.writes(self.decoded))
        kept = [t for op in others for i, t in enumerate(op.inputs) if (op, i) not in narrowed]
        for tensor in filter(None, [*kept, *self.graph.outputs]):
            savings.keep(self.decoded[tensor].stored if tensor in self.decoded else tensor)

    def may_shrink(self, use: _Use, matrices: dict[int, Tensor]) -> bool:
        group = _group(use, matrices)
        request = self.request.of(group[0])
        large = max([tensor.size for tensor in group]) >= self.request.min_elements
        return large and request is not None and request.narrows(use.weight.stored)

    def store(self, gainless: Container[Buffer]) -> None:
        """It leaves the `gainless` buffers as they are."""
        self.gainless = gainless
        for done, op in enumerate(self.readers, 1):
            self.operator(op)
            progress.report("Scanning weights", done, len(self.readers))
        for tensor in self.graph.outputs:
            if self.request.type == _T.FLOAT32 and tensor in self.decoded:
                self.journal.skip("output", "it is an output of its subgraph", tensor.name)

    def weight(self, op: Operator, tensor: Tensor, role: Role) -> Decoding | None:
        """The real constant behind an input, if the operator takes one there."""
        if tensor.is_variable:
            return None
        if tensor in self.decoded:
            return self.decoded[tensor] if tensor.type == _T.FLOAT32 else None
        if tensor.data is None or not tensor.size:
            return None
        if tensor.type == _T.FLOAT32:
            return Decoding(tensor)
        if role is not Role.WEIGHT or not operands.gives_float32(op):
            return None
        if operands.holds_signed_bytes(op, tensor):
            tensor = replace(tensor, type=_T.INT8)
        return Decoding(tensor) if tensor.quantized or row(tensor.type).kind == "float" else None

    def uses(self, op: Operator) -> tuple[list[_Use], dict[int, Tensor]]:
        """Its real constants, and by position those of them that are its weights proper."""
        uses = [
            _Use(position, role, weight)
            for position, (tensor, role) in enumerate(
                zip(op.inputs, operands.roles(op)[0], strict=True)
            )
            if tensor and (weight := self.weight(op, tensor, role))
        ]
        return uses, {use.position: use.weight.stored for use in uses if use.role is Role.WEIGHT}

    def operator(self, op: Operator) -> None:
        uses, matrices = self.uses(op)
        before, was_hybrid, kind = op.inputs, operands.is_hybrid(op), op.code.kind
        for use in uses:
            if use.role is Role.BIAS and not self.context.target.takes_decoded_bias(op):
                if op.inputs != before and not FLOAT32.holds(use.weight):
                    self.replace(op, use, FLOAT32)
            elif storage := self.decide(op, use, matrices, self.journal):
                if use.role is not Role.BIAS or self.bias_type(op, storage.type) == storage.type:
                    self.replace(op, use, storage)
                else:
                    reason = "a bias that has to be stored as its layer's weights are"
                    self.journal.skip("bias", reason, use.weight.stored.name, partial=False)
        if op.inputs == before:
            return
        if bias := next((use for use in uses if use.role is Role.BIAS), None):
            self.match_bias(op, bias)
        was_hybrid &= op.code.kind == kind
        self.update_kernel(op, was_hybrid, was_sparse=any(t and t.sparsity for t in before))

    def match_bias(self, op: Operator, bias: _Use) -> None:
        """Shift the bias as the quantizer asks, and store it as the target needs it stored."""
        if (shift := self.shifts.get(op.input(1))) is not None:
            self.graph.set_input(op, bias.position, self.graph.add(shifted(bias.weight, shift)))
        present = self.decoded_from(op.input(bias.position))
        if (wanted := self.bias_type(op, present)) != present:
            route = () if wanted == _T.FLOAT32 else plain_route(wanted)
            self.journal.unskip(bias.weight.stored.name)
            self.replace(op, bias, Storage(wanted, route))

    def bias_type(self, op: Operator, preferred: TensorType) -> TensorType:
        return self.context.target.stored_bias_type(op, self.decoded_from(op.input(1)), preferred)

    def decoded_from(self, tensor: Tensor | None) -> TensorType:
        """The type that a decoder makes this tensor from; float32 if it is not decoded."""
        decoder = tensor and self.graph.producer(tensor)
        return decoder.operands()[0].type if decoder and is_conversion(decoder) else _T.FLOAT32

    def update_kernel(self, op: Operator, was_hybrid: bool, was_sparse: bool) -> None:
        """Update an operator whose weights have changed, if it now needs another kernel."""
        if was_hybrid or was_sparse or operands.is_hybrid(op):
            if not was_hybrid:
                self.graph.update(op, options=hybrid_options(op))
            if operands.is_hybrid(op) and flatten_apart(self.graph, op):
                message = "inputs reshaped, which some releases flatten wrongly for integer weights"
                self.journal.change("flatten", message, op.label)
            self.journal.expect(tolerances.REQUANTIZED)
            refresh(self.graph, op)

    def decide(
        self, op: Operator, use: _Use, matrices: dict[int, Tensor], journal: Journal
    ) -> Storage | None:
        """Choose a weight's new storage, or tell the journal why it stays as it is."""
        stored, group = use.weight.stored, _group(use, matrices)
        request = self.request.of(group[0])
        if request is None or (request.type == _T.FLOAT32 and FLOAT32.holds(use.weight)):
            return None
        names = [stored, op.inputs[use.position] or stored, *group]
        size = max([tensor.size for tensor in group])
        storage = self.choose(request, op, use, matrices)
        gainless = request.narrows(stored) and all(t.data in self.gainless for t in group)
        stays = isinstance(storage, Refusal) or request.too_small(stored, size) or gainless
        if stays and not self.decodable(use.weight) and request.selection.admits(op, names):
            return FLOAT32
        if request.excludes(journal, op, names, size):
            return None
        if isinstance(storage, Refusal):
            journal.skip(*storage, stored.name, partial=storage is not NOT_A_WEIGHT)
        elif storage.holds(use.weight):
            journal.skip("already", f"already {describe(storage)}", stored.name, partial=False)
        elif _is_smaller_as_sparse(stored, request):
            journal.skip("sparse", "sparse, and smaller as it is", stored.name)
        elif gainless:
            journal.skip(*no_gain(), stored.name, partial=False)
        else:
            return storage
        return None

    def choose(
        self, request: Request, op: Operator, use: _Use, matrices: dict[int, Tensor]
    ) -> Storage | Refusal:
        """A choice may read all of a weight, so that of `count` is kept for `store`."""
        key, stored = (op, use.position, *op.inputs), use.weight.stored
        if key not in self.chosen:
            chooser = self.chooser(request)
            self.chosen[key] = chooser.choose(op, use.position, use.role, stored, matrices)
        return self.chosen[key]

    def decodable(self, weight: Decoding) -> bool:
        """Whether the target runs the operators that decode a weight now."""
        return not any(self.context.target.outcome(Form.of(step)).broken for step in weight.steps)

    def replace(self, op: Operator, use: _Use, storage: Storage) -> None:
        weight, stored = use.weight, use.weight.stored
        key = op.inputs[use.position], storage
        if (built := self.built.get(key)) is None:
            recipe = storage.contents, weight.factors and weight.factors.data
            make = partial(in_storage, op, weight, storage, self.request.quantizer)
            flat = not row(storage.type).is_integer
            result = self.context.shared.once(stored, recipe, make, flat=flat)
            if isinstance(result, Refusal):
                self.journal.skip(*result, stored.name)
                return
            built = self.built[key] = build(self.graph, stored, storage, result, op)
            if result.bias_shift is not None:
                self.shifts[built] = result.bias_shift
            self.note(stored, storage, self.request.of(stored) or self.request)
        self.suit_operator(op, storage)
        self.graph.set_input(op, use.position, built)

    def suit_operator(self, op: Operator, storage: Storage) -> None:
        """Make an operator the one that a storage was chosen for."""
        if storage.dense and (dense := as_dense(op)):
            self.graph.update(op, code=dense.code, options=dense.options)
            message = f"1x1 convolutions made dense layers, for speed with {label(storage.type)}"
            self.journal.change("dense", message, op.label)
        if storage.clamps_apart and split_off_activation(self.graph, op):
            message = "activations set apart, which older releases ignore within blockwise layers"
            self.journal.change("unfuse", message, op.label)

    def note(self, stored: Tensor, storage: Storage, request: Request) -> None:
        source = f"sparse {label(stored.type)}" if stored.sparsity else label(stored.type)
        change = f"weights {source} -> {describe(storage)}"
        note_change(self.journal, stored, change, storage.type)
        if request.block_size and storage != FLOAT32 and not storage.block_size:
            reason = (
                "not blockwise: that takes a last axis in multiples of "
                f"{request.block_size}, and a kernel for it"
            )
            self.journal.skip("no-blocks", reason, stored.name)


def _group(use: _Use, matrices: dict[int, Tensor]) -> list[Tensor]:
    """A recurrent operator's matrices are hybrid all together or not at all, so they go as one."""
    return [*matrices.values()] if use.role is Role.WEIGHT else [use.weight.stored]


def _is_smaller_as_sparse(weight: Tensor, request: Request) -> bool:
    if not (weight.sparsity and weight.data and request.narrows(weight)):
        return False
    return weight.data.nbytes <= (row(request.type).nbytes(weight.size) or 0)
