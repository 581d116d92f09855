"""Working something out once for a whole subgraph or model, when asked operator by operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")


def remembered(function: Callable[[_Key], _Result]) -> Callable[[_Key], _Result]:
    """As `functools.cache`, but it does not keep its argument, and so a model, alive."""
    results: WeakKeyDictionary[_Key, _Result] = WeakKeyDictionary()

    def recall(key: _Key) -> _Result:
        if key not in results:
            results[key] = function(key)
        return results[key]

    return recall
