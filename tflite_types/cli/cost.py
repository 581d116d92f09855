"""The text of `inspect --cost`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflite_types.cli import output
from tflite_types.text import short, size

if TYPE_CHECKING:
    from tflite_types.reports.inspect.cost import Cost, Layer

_HEADER = ("#", "Operator", "MACs", "Live", "Kept")


def show_cost(cost: Cost) -> None:
    """The totals come last, where they stay on the screen."""
    output.heading("Cost by layer")
    output.say(
        "MACs are multiply-accumulates. On TFLite Micro, Live is the RAM in use while the layer "
        "runs, and Kept what it holds for good.",
        style="dim",
    )
    _show_layers(cost)
    output.say()
    rows = [("MACs", "unknown" if cost.macs is None else f"{cost.macs:,}"), ("Arena", _arena(cost))]
    if peak := cost.peak:
        rows.append(("Peak", f"{_bytes(peak.activations)} live in {peak.operator} {_place(peak)}"))
        rows.append(("", short(peak.name, 70)))
    output.table(None, rows, indent=0)
    for note in cost.cost_notes:
        output.say()
        output.say(note)


def _show_layers(cost: Cost) -> None:
    rows = [_HEADER, *map(_cells, cost.layers)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  {:<{}}  {:<{}}  {:>{}}  {:>{}}  {:>{}}  "
    starts = [line.format(*sum(zip(row, widths, strict=True), ())) for row in rows]
    room = max(output.width() - len(starts[0]), 24)
    names = ["Output", *(short(layer.name, room) for layer in cost.layers)]
    output.lines(start + name for start, name in zip(starts, names, strict=True))


def _cells(layer: Layer) -> tuple[str, ...]:
    macs = f"{layer.macs:,}" if layer.macs else "-"
    return _place(layer), layer.operator, macs, _bytes(layer.activations), _bytes(layer.persistent)


def _place(layer: Layer) -> str:
    return f"{layer.subgraph}:{layer.index}"


def _bytes(count: int | None) -> str:
    return "?" if count is None else size(count)


def _arena(cost: Cost) -> str:
    if (arena := cost.arena) is None:
        return "unknown"
    parts = f"{arena.activations:,} of activations, {arena.persistent:,} persistent"
    return f"{arena.needed:,} bytes needed; {arena.total:,} stay in use: {parts}"
