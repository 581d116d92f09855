"""Shortening a tensor's name to its layer number and what else tells it from the others.

Converters join the scopes of all that they fused, which makes names of hundreds of characters.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce

_GAP = "..."
_SCOPE = re.compile(r"[^/;]+(?:/\d+\b)*")
_MODULE_PATH = re.compile(r"^(?:[a-z_][a-z0-9_]*\.)+(?=_?[A-Z])")
"""As before the class in torch.nn.modules.linear.Linear."""
_WORD = re.compile(
    r"(?:[A-Z]{1,8}[^\W_A-Z]{0,12}|[^\W_A-Z]{1,16})(?:D\d*(?![a-z]))?(?:[_.:/]\d{1,6}(?![a-z\d]))?"
)
"""With its number, as in Block_3, Conv2D_1 or layers.3."""
_MAX_LOOKALIKES = 64

_Span = tuple[int, int]


class Names:
    """Names that a reader has to tell apart. They are not looked at until one is too long."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._given = names
        self._done: dict[tuple[str, int], str] = {}

    @cached_property
    def all(self) -> dict[str, None]:
        return dict.fromkeys(self._given)

    @cached_property
    def _holders(self) -> dict[str, set[str]]:
        """For each word, the names that have it."""
        holders = defaultdict(set)
        for name in self.all:
            for word in _WORD.findall(_tidied(name)):
                holders[word].add(name)
        return dict(holders)

    @cached_property
    def _numbered(self) -> set[str]:
        """The words that also occur with another number."""
        variants = defaultdict(list)
        for word in self._holders:
            variants[re.sub(r"\d+", "0", word)].append(word)
        return {word for words in variants.values() if len(words) > 1 for word in words}

    def short(self, name: str, most: int) -> str:
        """At most so many characters. Names that would still read alike get ~1, ~2 and so on."""
        if len(name) <= most:
            return name
        text = self._abridged(name, most)
        rivals = self._holding(_WORD.findall(text))
        if len(rivals) > _MAX_LOOKALIKES:
            return text
        alike = sorted({name, *(r for r in rivals if self._abridged(r, most) == text)})
        mark = f"~{alike.index(name) + 1}" if len(alike) > 1 else ""
        return self._abridged(name, most - len(mark)) + mark

    def _holding(self, words: Iterable[str]) -> set[str]:
        sets = sorted((self._holders[word] for word in words if word in self._holders), key=len)
        return reduce(set.intersection, sets) if sets else set()

    def _abridged(self, name: str, most: int) -> str:
        if (name, most) not in self._done:
            self._done[name, most] = name if len(name) <= most else self._cut(_tidied(name), most)
        return self._done[name, most]

    def _cut(self, text: str, most: int) -> str:
        if len(text) <= most:
            return text
        kept: list[_Span] = []
        for span in self._by_worth(text):
            if len(_joined(text, [*kept, span])) <= most:
                kept.append(span)
        return _joined(text, kept or [(len(text) + len(_GAP) - most, len(text))])

    def _telling(self, words: Sequence[str]) -> list[str]:
        """The layer number, and then rare words for as long as they rule out other names."""
        numbered = [word for word in words if word in self._numbered and not word.isdigit()]
        numbered = numbered or [word for word in words if re.search(r"[_./]\d+$", word)]
        chosen = numbered[:1]
        rivals = self._holding(chosen)
        for word in sorted(filter(self._commonness, reversed(words)), key=self._commonness):
            fewer = rivals & self._holders[word] if rivals else self._holders[word]
            if len(fewer) < len(rivals or self.all):
                chosen.append(word)
            rivals = fewer
        return chosen + numbered[1:2]

    def _commonness(self, word: str) -> int:
        return len(self._holders.get(word, ()))

    def _by_worth(self, text: str) -> Iterator[_Span]:
        """Telling words, the last word, the scopes of these, and then scopes with rare words."""
        spans: dict[str, _Span] = {}
        for match in _WORD.finditer(text):
            spans.setdefault(match[0], match.span())
        words = [spans[word] for word in self._telling(list(spans)) + list(spans)[-1:]]
        yield from words

        def rank(scope: re.Match[str]) -> tuple[bool, int, int]:
            holds = any(scope.start() <= start < scope.end() for start, _ in words)
            rarest = min(map(self._commonness, _WORD.findall(scope[0])), default=0)
            return not holds, rarest, -scope.start()

        yield from (scope.span() for scope in sorted(_SCOPE.finditer(text), key=rank))


def _tidied(name: str) -> str:
    """Without Python's module paths, and without the scopes that an earlier part has given."""
    parts, seen = [], set[str]()
    for part in dict.fromkeys(name.split(";")):
        scopes = _SCOPE.findall(part)
        parts.append("/".join(_MODULE_PATH.sub("", s) for s in scopes if s not in seen))
        seen.update(scopes)
    return ";".join(filter(None, parts)) or name


def _joined(text: str, spans: list[_Span]) -> str:
    """These stretches of a text, with dots for each gap that is longer than they are."""
    result, at = "", 0
    for start, end in [*sorted(spans), (len(text), len(text))]:
        gap = text[at:start]
        result += (gap if len(gap) <= len(_GAP) else _GAP) + text[max(at, start) : end]
        at = max(at, end)
    return result
