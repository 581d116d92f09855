"""An order of a subgraph's operators in which fewer bytes are live at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.definition import op_def

_WINDOWS = (24, 96, 384)
"""How many operators around the peak are searched, in turn."""
_BEAM = 48


class Budget:
    """The steps of search that are left for a model."""

    def __init__(self) -> None:
        self.left = 1_000_000


class Ordering:
    """Operators go by their present position."""

    def __init__(
        self,
        graph: Subgraph,
        sizes: Mapping[Tensor, int],
        extra: Mapping[Operator, int],
        edges: Iterable[tuple[Operator, Operator]],
    ) -> None:
        """`extra` is what operators need only while they run. `edges` keep their order."""
        self.operators, self.sizes = graph.operators, sizes
        self.reads = [
            [t for t in dict.fromkeys(op.inputs) if t and t in sizes] for op in self.operators
        ]
        self.kept = set(graph.outputs)
        self.readers: dict[Tensor, list[int]] = {}
        for i, tensors in enumerate(self.reads):
            for tensor in tensors:
                self.readers.setdefault(tensor, []).append(i)
        self.start = self._lasting(set(graph.inputs))
        self.gains = [self._lasting(op.outputs) for op in self.operators]
        """The bytes of each that stay live after it."""
        self.needs = [
            extra.get(op, 0) + sum(sizes.get(tensor, 0) for tensor in op.outputs)
            for op in self.operators
        ]
        self.before = _predecessors(self.operators, edges)

    def _lasting(self, tensors: Iterable[Tensor]) -> int:
        return sum(self.sizes.get(t, 0) for t in tensors if t in self.readers or t in self.kept)

    def best(self, budget: Budget) -> tuple[list[Operator], int]:
        """The order and its peak. It is the present one unless another has a lower peak."""
        schedule = _Schedule(self, list(range(len(self.operators))))
        peak = schedule.peak
        if _is_single_assignment(self.operators):
            schedule = min(schedule, _Schedule(self, self._depth_first()), key=lambda s: s.peak)
            while any(schedule.lower_peak(width, budget) for width in _WINDOWS):
                pass
        if schedule.peak == peak:
            return list(self.operators), peak
        return [self.operators[i] for i in schedule.order], schedule.peak

    def _depth_first(self) -> list[int]:
        """Each operator just before it is needed, and the most demanding branch first."""
        demands: list[int] = []
        branches: list[list[int]] = []
        for i, earlier in enumerate(self.before):
            branches.append(sorted(earlier, key=lambda j: (self.gains[j] - demands[j], j)))
            held = demand = 0
            for j in branches[i]:
                demand, held = max(demand, held + demands[j]), held + self.gains[j]
            demands.append(max(demand, held + self.needs[i]))
        needed = {j for earlier in self.before for j in earlier}
        order, seen = [], set()
        pending = [(i, False) for i in reversed(range(len(branches))) if i not in needed]
        while pending:
            i, ready = pending.pop()
            if ready:
                order.append(i)
            elif i not in seen:
                seen.add(i)
                pending += [(i, True), *((j, False) for j in reversed(branches[i]))]
        return order


def _is_single_assignment(operators: Sequence[Operator]) -> bool:
    """Whether no operator overwrites what another has read or written, variables apart."""
    seen: set[Tensor] = set()
    for op in operators:
        seen.update(filter(None, op.inputs))
        if any(tensor in seen and not tensor.is_variable for tensor in op.outputs):
            return False
        seen.update(op.outputs)
    return True


def _predecessors(
    operators: Sequence[Operator], edges: Iterable[tuple[Operator, Operator]]
) -> list[set[int]]:
    """Those with effects keep their order, and nothing moves past a custom one."""
    position = {op: i for i, op in enumerate(operators)}
    writer = {tensor: i for i, op in enumerate(operators) for tensor in op.outputs}
    pairs = [(position[a], position[b]) for a, b in edges]
    stateful = [
        i
        for i, op in enumerate(operators)
        if not op_def(op).pure or any(tensor.is_variable for tensor in op.operands())
    ]
    pairs += pairwise(stateful)
    fence = None
    for i, op in enumerate(operators):
        pairs += [(writer[t], i) for t in op.inputs if t and t in writer]
        if op.is_custom:
            pairs += [(j, i) for j in range(fence or 0, i)]
            fence = i
        elif fence is not None:
            pairs.append((fence, i))
    before: list[set[int]] = [set() for _ in operators]
    for a, b in pairs:
        if a != b:
            before[max(a, b)].add(min(a, b))
    return before


class _State(NamedTuple):
    """Some operators of a window have run. Sets of them are bit masks."""

    live: int
    peak: int
    done: int
    ready: int
    path: tuple[int, ...]


class _Schedule:
    """One order, and the bytes live before and during each of its steps."""

    def __init__(self, problem: Ordering, order: list[int]) -> None:
        self.problem, self.order = problem, order
        self.position = [0] * len(order)
        self.entering, self.during = [problem.start] * len(order), [0] * len(order)
        self.last_reader: dict[Tensor, int] = {}
        self._measure(range(len(order)), set(problem.readers) - problem.kept)

    @property
    def peak(self) -> int:
        return max(self.during, default=self.problem.start)

    def _measure(self, steps: range, ending: set[Tensor]) -> None:
        """`ending` are the tensors whose last reader is among these steps."""
        problem = self.problem
        for step in steps:
            i = self.order[step]
            self.position[i] = step
            self.last_reader.update((t, i) for t in problem.reads[i] if t in ending)
        live = self.entering[steps[0]] if steps else 0
        for step in steps:
            i = self.order[step]
            self.entering[step], self.during[step] = live, live + problem.needs[i]
            freed = (problem.sizes[t] for t in problem.reads[i] if self.last_reader.get(t) == i)
            live += problem.gains[i] - sum(freed)

    def lower_peak(self, width: int, budget: Budget) -> bool:
        """Reorder the operators around the first peak so that they stay below it, if possible."""
        if budget.left <= 0 or len(self.order) < 2:
            return False
        peak = self.peak
        first = max(min(self.during.index(peak) - width // 2, len(self.order) - width), 0)
        steps = range(first, min(first + width, len(self.order)))
        budget.left -= width + len(self.order) // 50
        window = _Window(self, steps)
        if (path := window.search(peak, budget)) is None:
            return False
        self.order[steps.start : steps.stop] = [window.members[bit] for bit in path]
        self._measure(steps, set(window.readers))
        return True


class _Window:
    """A beam search over the orders of some consecutive steps."""

    def __init__(self, schedule: _Schedule, steps: range) -> None:
        self.problem = problem = schedule.problem
        self.live = schedule.entering[steps.start]
        self.members = schedule.order[steps.start : steps.stop]
        bits = {i: bit for bit, i in enumerate(self.members)}
        self.waits = [sum(1 << bits[j] for j in problem.before[i] if j in bits) for i in bits]
        self.followers: list[list[int]] = [[] for _ in bits]
        self.readers: dict[Tensor, int] = {}
        """Of the tensors that no later step needs."""
        for i, bit in bits.items():
            for earlier in _bits(self.waits[bit]):
                self.followers[earlier].append(bit)
            for tensor in problem.reads[i]:
                if schedule.last_reader.get(tensor) in bits:
                    self.readers[tensor] = self.readers.get(tensor, 0) | 1 << bit
        self.frees = [
            [(self.readers[t], problem.sizes[t]) for t in problem.reads[i] if t in self.readers]
            for i in bits
        ]

    def search(self, limit: int, budget: Budget) -> tuple[int, ...] | None:
        ready = sum(1 << bit for bit, waits in enumerate(self.waits) if not waits)
        beam = [_State(self.live, 0, 0, ready, ())]
        for _ in self.members:
            reached: dict[int, _State] = {}
            for state in beam:
                for after in self._moves(state, limit, budget):
                    if after.done not in reached or after.peak < reached[after.done].peak:
                        reached[after.done] = after
            beam = sorted(reached.values())[:_BEAM]
            if not beam or budget.left <= 0:
                return None
        return beam[0].path

    def _moves(self, state: _State, limit: int, budget: Budget) -> list[_State]:
        moves = []
        for bit in _bits(state.ready):
            budget.left -= 1 + (len(self.frees[bit]) + len(self.followers[bit])) // 8
            i, done = self.members[bit], state.done | 1 << bit
            peak = max(state.peak, state.live + self.problem.needs[i])
            if peak >= limit:
                continue
            freed = sum(size for readers, size in self.frees[bit] if not readers & ~done)
            ready = sum(1 << b for b in self.followers[bit] if not self.waits[b] & ~done)
            live = state.live + self.problem.gains[i] - freed
            moves.append(
                _State(live, peak, done, (state.ready | ready) & ~done, (*state.path, bit))
            )
            if live <= state.live and peak == state.peak:  # It costs nothing, so none is better.
                return moves[-1:]
        return moves


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
