"""Which column a source's heading or JSON path means.

Case, spaces and the punctuation between words do not count, so `Ticket ID`, `ticketId` and `ticket.id` are alike.
Signs do count: `+1` is not `-1`, and `Price ($)` is not `Price (€)`.
"""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from careplus.declarations.binding import Problems

_PUNCTUATION = re.compile(r"[\W_]+")
_LIKE_A_VALUE = re.compile(r"[^.]@|(?:\d\D?){5}")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")
# A plus or a minus is a sign at the edge of a word. Within a word, or between two spaces, it only joins words.
_OPERATOR = re.compile(r"[<>=≤≥≠±~]|(?<![^\W_])[+-](?=\w)|(?<=\S)[+-](?![\w\s])|^[+-]$")
_SYMBOL = re.compile(r"""[^\w\s.,:;/\\|'"`()\[\]{}+\-\u2010-\u201f\ufeff\u200b]""")


class Closeness(IntEnum):
    """How near a heading is to a declared spelling. The lowest wins."""

    EXACT = 0
    OTHER_CASE = 1
    OTHER_PUNCTUATION = 2
    # The heading has a symbol where the spelling has none, as `CPU %` for `cpu` or `@timestamp` for `timestamp`.
    DECORATED = 3


class Match(NamedTuple):
    closeness: Closeness
    column: str
    spelling: str


class Headings:
    """`spellings` has the headings that mean each column."""

    def __init__(self, spellings: Mapping[str, Sequence[str]], ignored: Sequence[str]) -> None:
        self._spellings = spellings
        self._ignored = _by_fold({"": ignored})
        self._declared = _by_fold(spellings)

    @lru_cache(maxsize=4096)  # noqa: B019 (A process has few of these, and keeps them anyway.)
    def match(self, heading: str) -> Match | None:
        """None if the heading is as near to two columns, or nearer to one that is ignored."""
        matches = _matches(self._declared, heading)
        if not matches:
            return None
        best = matches[0]
        is_ambiguous = any(other.closeness == best.closeness and other.column != best.column for other in matches)
        is_ignored = any(other.closeness < best.closeness for other in _matches(self._ignored, heading))
        return None if is_ambiguous or is_ignored else best

    def column_for(self, heading: str) -> str | None:
        match = self.match(heading)
        return match.column if match else None

    def ignores(self, heading: str) -> bool:
        return bool(_matches(self._ignored, heading))

    def problems(self) -> Problems:
        for name, spellings in self._spellings.items():
            for spelling in spellings:
                for other in _matches(self._declared, spelling):
                    if other.column != name and other.closeness <= Closeness.OTHER_CASE:
                        yield f"columns.{name}", f"the heading {spelling!r} would also mean {other.column}. Rename one."


def fold(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return _PUNCTUATION.sub("", heading).casefold()


def _by_fold(spellings: Mapping[str, Sequence[str]]) -> dict[str, list[tuple[str, str]]]:
    found: dict[str, list[tuple[str, str]]] = {}
    for column, each in spellings.items():
        for spelling in each:
            found.setdefault(fold(spelling), []).append((column, spelling))
    return found


def _matches(declared: dict[str, list[tuple[str, str]]], heading: str) -> list[Match]:
    """The nearest first."""
    alike = declared.get(fold(heading))
    if alike is None:
        return []
    matches = [
        Match(closeness, column, spelling)
        for column, spelling in alike
        if (closeness := _closeness(heading.strip(), spelling.strip())) is not None
    ]
    return sorted(matches, key=lambda match: match.closeness)


def _closeness(heading: str, spelling: str) -> Closeness | None:
    """For two that have the same letters and digits."""
    if heading == spelling:
        return Closeness.EXACT
    if heading.casefold() == spelling.casefold():
        return Closeness.OTHER_CASE
    if not fold(heading) or _OPERATOR.findall(heading) != _OPERATOR.findall(spelling):
        return None
    if _number_parts(heading) != _number_parts(spelling):
        return None
    if _SYMBOL.findall(heading) == _SYMBOL.findall(spelling):
        return Closeness.OTHER_PUNCTUATION
    return None if _SYMBOL.search(spelling) else Closeness.DECORATED


def _number_parts(heading: str) -> list[str]:
    """The heading cut where punctuation parts two digits, so that `p99.9` is not `p999`."""
    return [fold(part) for part in _BETWEEN_DIGITS.split(heading)]


def likely_heading(column: str, new_headings: Sequence[str]) -> str | None:
    """Of the headings that nothing declares, the one that a missing column has most likely become."""
    if len(new_headings) == 1:
        return new_headings[0]
    by_fold = {fold(heading): heading for heading in new_headings}
    containing = [folded for folded in by_fold if fold(column) in folded]
    alike = get_close_matches(fold(column), containing or by_fold, n=1, cutoff=0 if containing else 0.5)
    return by_fold[alike[0]] if alike else None


def looks_like_a_name(heading: str) -> bool:
    """Whether a message may quote it. In a damaged file, an address or a number can stand where a heading should."""
    return len(heading) <= 60 and not _LIKE_A_VALUE.search(heading)
