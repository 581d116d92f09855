"""Printing: JSON, text and tables on stdout; warnings, errors and progress on stderr.

Names come from model files, so all text goes through `visible` and none is read as markup.
"""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import IO, TYPE_CHECKING, Any

from tflite_types import progress
from tflite_types.text import visible, with_short_names

if TYPE_CHECKING:
    from rich.console import Console

_STYLES = {"error": "bold red", "warning": "yellow", "ok": "green", "yes": "green", "no": "red"}

_TIE = "\ue000"
"""Stands for a space at which no line may break. `visible` leaves none in a name."""
_TIED = (
    r"(?<=\w) (?=[-+\[?]?\d)"  # A label and its value.
    r"|(?<=\d) (?=(?:B|KiB|MiB|GiB|bytes|dB|ms)\b)"
    r"|(?<=\bzero) (?=point)|(?<=\dx) | (?=->)|(?<=->) (?=\d)"
)


def _tied(text: str) -> str:
    """Values stay with their labels and units, and flags with their values."""
    text = re.sub(r"(--[a-z-]+) (?=[^\s-]\S{0,30}(?!\S))", rf"\1{_TIE}", text)
    return re.sub(_TIED, _TIE, text)


def _encodable(text: str, stream: IO[str]) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


@cache
def _console(stderr: bool = False) -> Console:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def emit_json(value: Any) -> None:
    # Strict parsers refuse lone surrogates, which is how Python holds undecodable bytes.
    text = json.dumps(value, allow_nan=False, ensure_ascii=False)
    text = re.sub("[\udc80-\udcff]", lambda match: f"\\\\x{ord(match[0]) - 0xDC00:02x}", text)
    print(re.sub("[^\0-~]+", lambda match: json.dumps(match[0])[1:-1], text))


def lines(texts: Iterable[str]) -> None:
    """Print each text on one line however long, for listings that people grep."""
    sys.stdout.writelines(_encodable(text, sys.stdout) + "\n" for text in texts)


def say(text: str = "", *, indent: int = 0, style: str | None = None) -> None:
    """Print a paragraph, wrapped to the terminal."""
    shown = _encodable(with_short_names(text), sys.stdout)
    wrapped = "\n".join(" " * indent + line for line in _wrapped(shown, width() - indent))
    if style and sys.stdout.isatty():
        _console().print(wrapped, style=_STYLES.get(style, style), soft_wrap=True)
    else:
        print(wrapped)  # Loading Rich would take a tenth of a short command.


def _wrapped(text: str, columns: int, *, breaks_words: bool = False) -> list[str]:
    import textwrap

    found = textwrap.wrap(
        _tied(text), max(columns, 10), break_long_words=breaks_words, break_on_hyphens=False
    )
    return [line.replace(_TIE, " ") for line in found]


def width() -> int:
    return shutil.get_terminal_size().columns


def heading(text: str) -> None:
    say()
    say(text, style="bold")


def table(
    header: Sequence[str] | None, rows: Iterable[Sequence[object]], *, indent: int = 2
) -> None:
    """Print aligned columns; cells fold rather than lose characters."""
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, show_header=header is not None, pad_edge=False, header_style="dim")
    rows = list(rows)
    for name in header or [""] * len(rows[0]):
        grid.add_column(name, overflow="fold")
    for row in rows:
        cells = [_encodable(str(cell), sys.stdout) for cell in row]
        grid.add_row(*(Text(_tied(cell), style=_STYLES.get(cell, "")) for cell in cells))
    console = _console()
    with console.capture() as captured:
        console.print(grid, width=max(width() - indent, 20))
    sys.stdout.writelines(
        " " * indent + line.rstrip().replace(_TIE, " ") + "\n"
        for line in captured.get().splitlines()
    )


def labelled(rows: Sequence[tuple[str, str]]) -> None:
    """Print texts beside their labels. It is quicker than a table, as it needs no Rich."""
    indent = max((len(label) for label, _ in rows), default=0) + 2
    for label, text in rows:
        for line in _wrapped(_encodable(text, sys.stdout), width() - indent, breaks_words=True):
            print(label.ljust(indent) + line)
            label = ""


def complain(severity: str, message: str) -> None:
    text = f"{severity}: {_encodable(with_short_names(message), sys.stderr)}"
    # One line for logs and scripts; a terminal would break it inside words.
    print("\n".join(_wrapped(text, width())) if sys.stderr.isatty() else text, file=sys.stderr)


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar with the time left for the library's current long task, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import Progress, TaskID

    with Progress(console=_console(True), transient=True, redirect_stdout=False) as bars:
        running: dict[str, TaskID] = {}

        def update(name: str, done: int, total: int | None) -> None:
            if name not in running:
                running[name] = bars.add_task(name, total=total, completed=done)
            for other in running.values():  # A task may end short of its total.
                bars.update(other, visible=other == running[name])
            bars.update(running[name], completed=done, total=total)
            if done == total:
                bars.remove_task(running.pop(name))

        with progress.listening(update):
            yield
