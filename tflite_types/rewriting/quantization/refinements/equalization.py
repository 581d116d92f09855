"""Evening out the channels of activations, which share one scale, by moving factors into weights.

The idea is from cross-layer equalization (Nagel et al., 2019) and SmoothQuant (Xiao et al., 2023).
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tflite_types.dtypes.table import TensorType, row
from tflite_types.dtypes.values import Values
from tflite_types.format.table import Array
from tflite_types.graph.constant import Computed
from tflite_types.graph.operator import Operator
from tflite_types.graph.partition import Partition
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, constant_of
from tflite_types.ops import operands
from tflite_types.ops.definition import Role, op_def
from tflite_types.ops.families.arithmetic import MUL
from tflite_types.ops.numerics import channels
from tflite_types.ops.numerics.matrices import Product, as_product
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.editing import new_operator
from tflite_types.rewriting.quantization.channel_factors import best_factors
from tflite_types.rewriting.quantization.plan import Plan
from tflite_types.rewriting.quantization.statistics import Observed, Observer

_LEAST_ROWS = 16
"""From fewer values, a channel's range is not known."""


@dataclass
class _Group:
    """Tensors that would all get the same factors."""

    tensors: list[Tensor] = field(default_factory=list)
    writers: list[Product] = field(default_factory=list)
    readers: list[Product] = field(default_factory=list)
    entries: list[Tensor] = field(default_factory=list)
    """Written by a finer operator, so that a MUL can apply the factors."""
    exits: list[Tensor] = field(default_factory=list)
    """Read by finer operators, so that a MUL can take them out."""
    ceilings: dict[Tensor, float] = field(default_factory=dict)
    closed: bool = True
    """Whether nothing else writes or reads one of them."""


def propose(context: Context, plan: Plan, observer: Observer) -> Plan | None:
    if plan.activations is None:
        return None
    types, observed, revision = dict(plan.operators), dict(plan.statistics), context.model.revision
    narrow = {op for op, type_ in types.items() if type_ == plan.activations}
    finer = {op for op in types if op not in narrow and op_def(op).pure}
    for graph in observer.feeds:
        added = _Equalizer(context, graph, observed, narrow, finer, plan.activations).run()
        types |= dict.fromkeys(added, TensorType.INT16)
    if context.model.revision == revision:
        return None
    types = {op: types[op] for op in context.model.operators() if op in types}  # Some are pruned.
    return replace(plan, operators=types, statistics=observed)


class _Equalizer:
    """Edits a subgraph, and `observed` along with it.

    The `narrow` operators are to compute in `type_`, and the `finer` ones in a wider type.
    """

    def __init__(
        self,
        context: Context,
        graph: Subgraph,
        observed: dict[Tensor, Observed],
        narrow: Collection[Operator],
        finer: Collection[Operator],
        type_: TensorType,
    ) -> None:
        self.context, self.graph, self.observed = context, graph, observed
        self.narrow, self.finer, self.steps = narrow, finer, row(type_).limits[1]
        self.added: list[Operator] = []
        users = [
            t.data for op in context.model.operators() for t in operands.weights_and_tables(op)
        ]
        self.shared = {data for data, count in Counter(users).items() if count > 1}

    def run(self) -> list[Operator]:
        """Returns the MULs that it added, which belong with the finer operators."""
        revision = self.graph.revision
        for group in self.groups():
            if (factors := self.factors(group)) is not None:
                self.apply(group, factors)
        if self.graph.revision != revision:
            self.context.prune(self.graph)
        return self.added

    def layer(self, op: Operator) -> Product | None:
        """The operator as a layer, if its weights can be changed without making a copy."""
        learnt = operands.inputs(op, Role.WEIGHT) + operands.inputs(op, Role.BIAS)
        plain = all(t.constant and t.type == TensorType.FLOAT32 and not t.sparsity for t in learnt)
        usable = op in self.narrow and learnt and plain and learnt[0].data not in self.shared
        return as_product(op) if usable else None

    def passes(self, op: Operator) -> list[Tensor]:
        return channels.passed_through(op) if op in self.narrow else []

    def groups(self) -> Iterator[_Group]:
        sets: Partition[Tensor] = Partition()
        for op in self.graph.operators:
            for tensor in self.passes(op):
                sets.join(tensor, op.outputs[0])
        found: dict[Tensor, _Group] = {}
        for tensor in [*self.graph.inputs, *(t for op in self.graph.operators for t in op.outputs)]:
            self.enter(found.setdefault(sets.find(tensor), _Group()), tensor)
        return (group for group in found.values() if group.closed and group.writers + group.readers)

    def enter(self, group: _Group, tensor: Tensor) -> None:
        group.tensors.append(tensor)
        seen, writer = self.observed.get(tensor), self.graph.producer(tensor)
        known = seen and seen.rows >= _LEAST_ROWS and not (seen.masked or seen.learned)
        if not (known and writer and seen and (len(seen.channel_means),) == tensor.shape[-1:]):
            group.closed = False
            return
        if writer in self.finer:
            group.entries.append(tensor)
        else:
            self.enter_writer(group, tensor, writer)
            group.closed &= tensor not in self.graph.outputs
        for reader in self.graph.consumers(tensor):
            layer = self.layer(reader)
            if layer and channels.input_channels(layer) is not None:
                group.readers.append(layer)
            elif reader in self.finer:
                group.exits += [tensor] * (tensor not in group.entries + group.exits)
            elif tensor not in self.passes(reader) and not op_def(reader).reads_only_shape:
                group.closed = False

    def enter_writer(self, group: _Group, tensor: Tensor, writer: Operator) -> None:
        layer, ceiling = self.layer(writer), channels.ceiling(writer)
        group.writers += [layer] if layer else []
        group.closed &= ceiling is not None and bool(layer or self.passes(writer))
        if ceiling is not None and math.isfinite(ceiling):
            group.ceilings[tensor] = ceiling

    def factors(self, group: _Group) -> Array | None:
        seen = [self.observed[tensor] for tensor in group.tensors]
        ceilings = [(self.observed[tensor], ceiling) for tensor, ceiling in group.ceilings.items()]
        return best_factors(seen, ceilings, group.readers, bool(group.exits), self.steps)

    def apply(self, group: _Group, factors: Array) -> None:
        for layer in group.writers:
            self.scale(layer, factors[:, None])
            for position, bias in operands.with_role(layer.op, Role.BIAS):
                scaled = _float_constant(bias.name, bias.numpy() * factors)
                self.graph.set_input(layer.op, position, self.graph.add(scaled))
        for layer in group.readers:
            self.scale(layer, 1 / factors[channels.input_channels(layer)])
        for tensor in group.tensors:
            seen = self.observed[tensor]
            if tensor in group.entries:
                self.multiply(tensor, factors, seen.scaled(factors), for_finer=False)
                continue
            self.observed[tensor] = seen.scaled(factors)
            if tensor in group.exits:
                self.multiply(tensor, 1 / factors, seen, for_finer=True)
        name = group.tensors[0].name
        self.context.journal.change("equalize", "activations evened out by channel", name)

    def scale(self, layer: Product, factors: Array) -> None:
        """The new weights are computed when read, so that no more than one layer's are held."""
        old = operands.inputs(layer.op, Role.WEIGHT)[0]
        new, values = old.copy(), old.values()
        whole = partial(_scaled, layer, values, factors.astype(np.float32))
        new.data = Computed(Values.made_by(whole, old.size), old.type)
        self.graph.set_input(layer.op, 1, self.graph.add(new))

    def multiply(self, tensor: Tensor, factors: Array, seen: Observed, *, for_finer: bool) -> None:
        graph, writer = self.graph, self.graph.producer(tensor)
        readers = [op for op in graph.consumers(tensor) if (op in self.finer) == for_finer]
        result = graph.add(tensor.like(f"{tensor.name}_evened", tensor.type))
        constant = graph.add(_float_constant(f"{tensor.name}_factors", factors))
        assert writer
        self.added.append(new_operator(MUL, [tensor, constant], result, MUL.default_options()))
        graph.insert_after(writer, self.added[-1:])
        for op in readers:
            graph.update(op, inputs=[result if t is tensor else t for t in op.inputs])
        self.observed[result] = seen


def _scaled(layer: Product, values: Values, factors: Array) -> Array:
    return layer.weights(layer.matrix(values.all()) * factors)


def _float_constant(name: str, values: Array) -> Tensor:
    return constant_of(name, TensorType.FLOAT32, values.astype(np.float32))
