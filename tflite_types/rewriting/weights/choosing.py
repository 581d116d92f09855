"""Choosing the best storage for a float operator's weight that the target computes correctly."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain

from tflite_types.dtypes.table import TensorType, label
from tflite_types.dtypes.values import Values
from tflite_types.errors import Refusal
from tflite_types.graph.constant import Computed
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.forms import Form
from tflite_types.ops.numerics.clamping import unclamped
from tflite_types.ops.operand_type import F32, OperandType, Spread
from tflite_types.ops.patterns.decoding import SCALED_ROUTE, plain_route
from tflite_types.ops.patterns.pointwise import as_dense, matrix
from tflite_types.rewriting.weight_request import INTEGER_WEIGHTS, Request
from tflite_types.rewriting.weights.accelerated import AcceleratorTrial
from tflite_types.rewriting.weights.storage import FLOAT32, Storage
from tflite_types.targets.target import Target

NOT_A_WEIGHT = Refusal("no-kernel", "a bias or other constant, not a weight")


class StorageChooser:
    def __init__(
        self,
        request: Request,
        target: Target,
        decoded: Collection[Tensor],
        accelerator_trial: AcceleratorTrial | None = None,
    ) -> None:
        """With `accelerator_trial`, it prefers what an accelerator takes."""
        self.request, self.target, self.decoded = request, target, decoded
        self.accelerator_trial = accelerator_trial

    def choose(
        self, op: Operator, position: int, role: Role, stored: Tensor, matrices: Collection[int]
    ) -> Storage | Refusal:
        """`matrices` are the positions of all the operator's constant weights."""
        type_, definition = self.request.type, op_def(op)
        if type_ == TensorType.FLOAT32:
            return FLOAT32
        if op.is_custom or not definition.inputs:
            reason = f"{op.name} is a custom or unknown operator, and may need a float32 constant"
            return Refusal("no-kernel", reason)
        is_weight = role is Role.WEIGHT or (role is Role.DATA and definition.reads_table)
        if not (is_weight or (type_ not in INTEGER_WEIGHTS and role in (Role.DATA, Role.BIAS))):
            return NOT_A_WEIGHT

        def running(weight_only: bool) -> Iterator[Storage]:
            for storage in self._candidates(op, role, stored.shape, weight_only):
                if self._runs(op, position, stored, storage, matrices):
                    yield storage

        asked = running(self.request.weight_only)
        if (best := next(asked, None)) is None:
            whose = "" if self.target.takes_decoded_weights(op) else f" for {op.name}"
            reason = f"{self.target.title} cannot decode {label(type_)} weights{whose}"
            return Refusal("no-kernel", reason)
        if self.accelerator_trial is None:
            if not self._slows(op, best, matrices):
                return best
            faster = chain(running(weight_only=True), self._in_dense_layer(op, stored, matrices))
            return next((s for s in faster if self._keeps_pace(s, best)), best)
        # An accelerator that computes in floats does so with weights that it reads directly, too.
        direct = running(False) if self.request.weight_only else ()
        return self.accelerator_trial.best(op, position, stored, chain([best], asked, direct))

    def _slows(self, op: Operator, storage: Storage, matrices: Collection[int]) -> bool:
        """Whether integer weights would take an operator off the target's fast kernels."""
        if storage.type not in INTEGER_WEIGHTS or not matrices or self.request.weight_only:
            return False
        if not storage.route and self._is_fast(op, storage.operand_type, matrices):
            return False
        return not self._keeps_pace(storage, storage) and self._is_fast(op, F32, matrices)

    def _is_fast(self, op: Operator, weights: OperandType, matrices: Collection[int]) -> bool:
        return self.target.is_fast(op, Form.of(op).with_inputs(dict.fromkeys(matrices, weights)))

    def _keeps_pace(self, storage: Storage, best: Storage) -> bool:
        """Whether a storage is as exact as the best one, and leaves its operator fast."""
        is_fast = storage.dense or self.target.decodes_once(storage.route, storage.type)
        return is_fast and storage.block_size == best.block_size

    def _in_dense_layer(
        self, op: Operator, stored: Tensor, matrices: Collection[int]
    ) -> Iterator[Storage]:
        """The fast storages that a pointwise convolution's weights could have in a dense layer."""
        if (dense := as_dense(self._on_constant(op, 1, stored))) is None:
            return
        weights = dense.inputs[1] = dense.operands()[1].copy()
        weights.shape = matrix(stored.shape)
        for storage in self._candidates(dense, Role.WEIGHT, weights.shape, weight_only=False):
            if not storage.route and self._is_fast(dense, storage.operand_type, matrices):
                if self._feeds(dense, storage, matrices):
                    yield storage._replace(dense=True)

    def _runs(
        self,
        op: Operator,
        position: int,
        stored: Tensor,
        storage: Storage,
        matrices: Collection[int],
    ) -> bool:
        if storage.route:
            return self._decodes(storage) and self.target.takes_decoded_weights(op)
        return self._feeds(self._on_constant(op, position, stored), storage, matrices)

    def _decodes(self, storage: Storage) -> bool:
        return self.target.runs(Form(storage.route[0], (storage.operand_type,), (F32,)))

    def _feeds(self, op: Operator, storage: Storage, matrices: Collection[int]) -> bool:
        """Whether the operator takes such weights directly."""
        weights, bias = operands.inputs(op, Role.WEIGHT), operands.first(op, Role.BIAS)
        if len(weights) != len(matrices) or any(len(weight.shape) < 2 for weight in weights):
            return False
        if bias and not (bias.constant or bias in self.decoded):
            return False
        form = Form.of(op).with_inputs(dict.fromkeys(matrices, storage.operand_type))
        return self.target.takes(unclamped(op) if storage.clamps_apart else op, form)

    def _on_constant(self, op: Operator, position: int, stored: Tensor) -> Operator:
        """A copy that reads the weight as a constant, so that the target can see its values."""
        if op.inputs[position] in self.decoded:
            real = cache(stored.real_values)  # Most rules never read them.
            data = Computed(Values(stored.size, lambda *span: real().read(*span)), F32.type)
            stored = Tensor(stored.name, F32.type, stored.shape, data=data)
        return op.copy([*op.inputs[:position], stored, *op.inputs[position + 1 :]], op.outputs)

    def _candidates(
        self, op: Operator, role: Role, shape: tuple[int, ...], weight_only: bool
    ) -> Iterator[Storage]:
        """The storages that meet the request, best first."""
        request = self.request
        if request.type not in INTEGER_WEIGHTS:
            yield Storage(request.type, plain_route(request.type))
            return
        direct, axis = (
            role is Role.WEIGHT and not weight_only,
            operands.constant_axis(op, role),
        )
        axis = axis if axis in range(len(shape)) else None
        if request.block_size and len(shape) > 1 and shape[-1] % request.block_size == 0:
            yield from self._blockwise(direct and len(shape) == 2)
        if direct:
            yield from self._direct(axis)
        if axis is None and role is Role.WEIGHT and len(shape) > 1:
            axis = 0
        if axis is not None and not request.per_tensor and shape[axis] > 1:
            yield Storage(request.type, plain_route(request.type), Spread.AXIS, axis)
            yield Storage(request.type, SCALED_ROUTE, Spread.AXIS, axis)
        yield Storage(request.type, plain_route(request.type))

    def _blockwise(self, direct: bool) -> Iterator[Storage]:
        type_, size = self.request.type, self.request.block_size
        if direct and size % self.target.block_multiple == 0:
            yield Storage(type_, (), Spread.BLOCK, None, size)
        if direct:
            yield Storage(type_, (), Spread.TILE, None, size)
        yield Storage(type_, plain_route(type_), Spread.TILE, None, size)

    def _direct(self, axis: int | None) -> Iterator[Storage]:
        type_ = self.request.type
        if axis is None or self.request.per_tensor:
            yield Storage(type_)
        else:
            yield Storage(type_, (), Spread.AXIS, axis)
        if axis is not None:
            yield Storage(type_, (), Spread.AXIS, axis, uniform=True)
