"""TFLite Micro has no releases. A copy of it is known by the month in which it was taken."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from tflite_types.errors import UsageError
from tflite_types.targets.base.data import data_file
from tflite_types.targets.base.history import Release

_FILE = "micro_releases"


def oldest_month() -> Release:
    return month_named(data_file(_FILE)["releases"][0])


def month_named(text: str) -> Release:
    """Parse a month such as "2024-09". It has only what was there on its first day."""
    if not (isinstance(text, str) and re.fullmatch(r"20\d\d-(0[1-9]|1[0-2])", text, re.ASCII)):
        raise UsageError(
            f"{text!r} is not a month such as '2024-09'. TFLite Micro has no numbered releases: "
            "give the month in which your copy of it was taken"
        )
    months = data_file(_FILE)["releases"]
    position = bisect_right(months, text) - 1
    return Release(position, (), text, position == len(months) - 1)


def micro_gains(kind: str) -> Mapping[Release, Mapping[str, Any]]:
    """What each month added to an operator, from the first that has it on."""
    history = data_file(_FILE)["operators"].get(kind, {})
    return {month_named(month): gain for month, gain in history.items()}
