"""Turning a template, its scripts and its data into one file that requests nothing else.

Names come from model files. Templates escape them, scripts set them only as text, and the page's
policy lets nothing run or load but the styles and scripts that it names by hash.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
from markupsafe import Markup, escape

from tflite_types.errors import UsageError
from tflite_types.format._generated.tflite import IDENTIFIER
from tflite_types.io.atomic import replacing
from tflite_types.text import counted, size, some, visible
from tflite_types.version import __version__

Destination = str | os.PathLike[str]

LISTED = 200
"""Items in a list that is not paged."""


def refuse_input(path: Destination, names: Iterable[str]) -> None:
    """Raise if the page would take the place of a model that it describes."""
    if not os.path.isfile(path):
        return
    # A member's name continues the path of its container.
    places = [place for name in map(PurePath, names) for place in (name, *name.parents)]
    if any(os.path.isfile(place) and os.path.samefile(place, path) for place in places):
        raise UsageError(f"{path}: cannot write the page there: it is the model being read")
    # A model that came through standard input has no name to compare.
    with suppress(OSError), open(path, "rb") as file:
        if file.read(8)[4:] == IDENTIFIER:
            raise UsageError(f"{path}: cannot write the page there: it holds a model")


def write(
    path: Destination, name: str, tables: dict[str, list[list[Any]]] | None, **context: Any
) -> None:
    """Render `name`.html with `context`. With `tables`, `name`.js gets their rows."""
    style = _asset("page.css")
    scripts = () if tables is None else ("elements.js", "table.js", "plot.js", f"{name}.js")
    script = "\n".join(map(_asset, scripts))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = _environment().get_template(f"{name}.html")
    pieces = template.generate(
        context,
        policy=policy,
        style=Markup(style),
        script=Markup(script),
        tables=_json(tables or {}),
    )
    with replacing(path) as file:
        file.writelines(piece.encode("utf-8", "backslashreplace") for piece in pieces)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tflite_types.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": size, "counted": counted, "some": some, "prose": _prose}
    environment.globals.update(version=__version__, LISTED=LISTED)
    return environment


def _prose(text: str) -> Markup:
    """A message, with what it has between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(visible(text)))))


def _visible(value: Any) -> Any:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return visible(value) if is_text else value


def _json(tables: dict[str, list[list[Any]]]) -> Markup:
    shown = {key: [list(map(_visible, cells)) for cells in rows] for key, rows in tables.items()}
    text = json.dumps(shown, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    # Without a "<", nothing can end the script element or open a comment in it.
    return Markup(text.replace("<", "\\u003c"))


def _asset(name: str) -> str:
    # Text mode matters: browsers turn CRLF into LF before they hash.
    return (files("tflite_types.pages") / "static" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def rounded(value: float | None) -> float | None:
    """A number without the digits that no page shows."""
    return None if value is None else float(f"{value:.7g}")
