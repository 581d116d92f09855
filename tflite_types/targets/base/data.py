"""Reading what the probes measured."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any


@cache
def data_file(name: str) -> Mapping[str, Any]:
    """The content of NAME.json, which lies beside the targets."""
    folder = os.path.dirname(os.path.dirname(__file__))
    with open(os.path.join(folder, f"{name}.json"), encoding="utf-8") as file:
        return dict(json.load(file))
