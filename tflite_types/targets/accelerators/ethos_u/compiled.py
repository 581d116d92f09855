"""Models that Vela has compiled already, in which an `ethos-u` operator is each partition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tflite_types.dtypes.table import TensorType
from tflite_types.graph.model import MEMORY_PLAN_ENTRY, Model
from tflite_types.graph.operator import Operator
from tflite_types.ops.families.custom import holds_arena_addresses
from tflite_types.targets.base.arena import Arena
from tflite_types.targets.base.builds import Build
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault
from tflite_types.targets.micro_memory.usage import Usage, arena_on

_MAGIC, _CONFIGURATION_TAG = b"COP1", 1
_PRODUCTS = {0: "Ethos-U55", 1: "Ethos-U65", 2: "Ethos-U85"}

_NODE_BYTES, _BYTES_PER_OPERAND = 96, 16
"""What Micro's kernel takes: a node with its own data, and an address and a size per operand."""


def is_compiled_model(model: Model) -> bool:
    return any(map(holds_arena_addresses, model.operators()))


def product(op: Operator) -> str | None:
    """The NPU that its commands name in the top four bits of their third word."""
    commands = op.input(0)
    if not (commands and commands.constant and commands.type == TensorType.UINT8):
        return None
    header = commands.values().read(0, 12).tobytes() if commands.size >= 12 else b""
    if not header.startswith(_MAGIC) or header[4] != _CONFIGURATION_TAG:
        return None
    return _PRODUCTS.get(header[11] >> 4)


def faults(op: Operator, site: Site) -> Iterator[Fault]:
    again = f"compile the model from before Vela for the {site.target.title}"
    if (found := product(op)) != site.target.title:
        what = f"are for the {found}" if found else "name no NPU that is known"
        yield Fault("compiler", f"its commands {what}; {again}")
    if site.model.entry(MEMORY_PLAN_ENTRY) is None:
        yield Fault("compiler", f"its commands need the offsets in {MEMORY_PLAN_ENTRY}; {again}")


def arena(builds: Sequence[Build], model: Model) -> Arena:
    """The activations as Vela has placed them. Raises ModelError if that cannot be told."""
    usage = Usage(model, builds[0])
    activations, persistent = usage.head.size(usage.offsets), 0
    with model.copy() as on_host:
        for graph in on_host.subgraphs:
            for op in list(filter(holds_arena_addresses, graph.operators)):
                persistent += _NODE_BYTES + _BYTES_PER_OPERAND * len(op.operands())
                graph.remove(op)
        host = arena_on(builds, on_host)
    total = activations + persistent + host.persistent
    return Arena(activations, total - activations, total, total + host.needed - host.total)
