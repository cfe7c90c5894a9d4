"""Lines in which an entry was cut short and the next one written straight after it.

A message may also quote a log line, so each find is weighed. The line is split where that is sure, rejected where a
field would load wrong, and loaded with a warning where only free text is in doubt.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from careplus.readers.arrays import Numbers, matches, slices
from careplus.readers.bits import Bits
from careplus.readers.log.entries import Entries
from careplus.readers.log.fields import Field
from careplus.readers.log.grammar import Grammar, Step, Text
from careplus.readers.log.matching import group_range
from careplus.readers.log.page import Page
from careplus.readers.log.shapes import shape_within_text, time_hints

_MAX_FINDS_IN_A_LINE = 8
_SHORTEST_OPENING = 3
# How much two times must share at their start to be of one log, where their form alone proves little.
_SHARED_BYTES = 4
_KINDS = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", b"0" * 10 + b"A" * 26 + b"a" * 26
)
_NEXT_WORD = re.compile(rb"\W{0,8}\w?")


@dataclass
class Tears:
    """`splits` are byte positions. `rejected` and `doubtful` index lines."""

    splits: list[int] = field(default_factory=list)
    rejected: list[int] = field(default_factory=list)
    doubtful: list[int] = field(default_factory=list)


class _Signature(NamedTuple):
    """How a head is known within a line. `mark` is its time, or else its opening text."""

    mark: str
    pattern: str
    time: Field | None
    starts_the_entry: bool


class _Find(NamedTuple):
    line: int
    start: int
    mark_start: int
    mark_end: int


def find_tears(grammar: Grammar, page: Page, entries: Entries, failed_heads: Numbers, loose: Numbers) -> Tears:
    """`loose` are the lines that belong to no entry, and `failed_heads` those of them that should start one."""
    tears = Tears()
    for line in grammar.head_lines:
        if signature := _signature(grammar, line):
            _Search(grammar, page, entries, failed_heads, signature).run(loose, tears)
    return tears


def _signature(grammar: Grammar, line: Sequence[Step]) -> _Signature | None:
    is_spanning = isinstance(line[-1], Text) and grammar.is_one_line and grammar.fields[-1].spans_lines
    for index, step in enumerate(line):
        if isinstance(step, Field) and step.is_time:
            opener = [it for it in line[max(0, index - 1) : index] if isinstance(it, Text) and it.text.strip()]
            mark = shape_within_text(step.column)
            rest = grammar.regex(line[index + 1 : -1 if is_spanning else None])
            return _Signature(mark, f"{grammar.regex(opener)}(?P<mark>{mark}){rest}", step, index == len(opener))
    if isinstance(line[0], Text) and len(line[0].text.strip()) >= _SHORTEST_OPENING:
        mark = grammar.regex(line[:1])
        return _Signature(mark, f"(?P<mark>{mark}){grammar.regex(line[1:])}", None, True)
    return None


def _form(time: bytes) -> list[int]:
    """How a time starts to be written, whatever its digits and letters: both 2025-07-01 and 25-7-1 give 0-0-."""
    return [kind for kind, _ in groupby(time.strip().translate(_KINDS))][:_SHARED_BYTES]


@dataclass(frozen=True)
class _Search:
    grammar: Grammar
    page: Page
    entries: Entries
    failed_heads: Numbers
    signature: _Signature

    def run(self, loose: Numbers, tears: Tears) -> None:
        grammar, page, entries = self.grammar, self.page, self.entries
        loose, _ = self._with_hint(loose, page.lines.starts[loose])
        # To find a line's own time is slow, and a line that is merely cut short has no head to find after it.
        searches = [self._after_own_mark(loose[matches(page.text(loose), self._head_to_end)])]
        if grammar.is_one_line:
            time = self.signature.time
            after = entries.ends[grammar.fields.index(time)] if time else page.lines.starts[entries.firsts] + 1
            searches.append((entries.firsts, after))
        else:
            # Torn anywhere else, an entry of several lines does not fit, or one of its fields is vetoed.
            open_lines = {it.line_number for it in grammar.fields if it.is_free_text and not it.is_quoted}
            for number, lines in ((0, entries.firsts), (len(grammar.lines) - 1, entries.lasts)):
                if number in open_lines:
                    searches.append(self._after_own_mark(lines))
        for lines, starts in searches:
            for find in self._finds(lines, starts):
                self._weigh(find, tears)

    def _after_own_mark(self, lines: Numbers) -> tuple[Numbers, Numbers]:
        """The lines to search and from where, so that a line's own time, or its end, is not taken for another's."""
        lines, starts = self._with_hint(lines, self.page.lines.starts[lines])
        is_time_first = self.signature.starts_the_entry
        before = r"\W*" if is_time_first else ".*?"
        own = rf"^{before}(?P<mark>{self.signature.mark})(?:[^\d]|$)"
        text = self.page.text(lines)
        has_own = matches(text, own)
        after = starts + 1
        if has_own.any():
            after[has_own] = group_range(pc.extract_regex_span(text.filter(has_own), own), "mark", starts[has_own])[1]
        return lines, after

    def _finds(self, lines: Numbers, starts: Numbers) -> Iterator[_Find]:
        pattern = self._head_to_end
        for _ in range(_MAX_FINDS_IN_A_LINE):
            lines, starts = self._with_hint(lines, starts)
            text = slices(self.page.data, starts, self.page.lines.ends[lines])
            found = matches(text, pattern)
            if not found.any():
                return
            groups = pc.extract_regex_span(text.filter(found), pattern)
            lines, offsets = lines[found], starts[found]
            mark_starts, starts = group_range(groups, "mark", offsets)
            columns = (lines, group_range(groups, "head", offsets)[0], mark_starts, starts)
            yield from map(_Find._make, zip(*(column.tolist() for column in columns), strict=True))

    def _with_hint(self, lines: Numbers, starts: Numbers) -> tuple[Numbers, Numbers]:
        """Those of the lines, and their starts, whose rest may hold a mark. This spares most the whole pattern."""
        if not len(lines):
            return lines, starts
        ends = self.page.lines.ends[lines]
        starts = np.minimum(starts, ends)
        if self._time_hints is None:
            may_hold = matches(slices(self.page.data, starts, ends), self.signature.mark)
        else:
            may_hold = self._time_hints.count_before(ends) > self._time_hints.count_before(starts)
        return lines[may_hold], starts[may_hold]

    @property
    def _head_to_end(self) -> str:
        return rf"(?P<head>{self.signature.pattern})\s*$"

    @cached_property
    def _time_hints(self) -> Bits | None:
        """Places of which every mark holds one. None if the mark is not that kind of time."""
        time = self.signature.time
        return time_hints(time.column, self.page.octets) if time else None

    def _weigh(self, find: _Find, tears: Tears) -> None:
        data = self.page.data
        row = int(np.searchsorted(self.entries.firsts, find.line, "right")) - 1
        is_in_entry = row >= 0 and find.line <= self.entries.lasts[row]
        holder = self._field_at(row, find.mark_start) if is_in_entry else None
        if holder and holder.is_time and holder is not self.signature.time:
            return
        own = self._own_time(row) if is_in_entry or self._may_continue(row, find.line) else None
        mark = data[find.mark_start : find.mark_end]
        if self.signature.time and len(re.findall(rb"[-/:]", mark)) < 2:
            # Digits alone are a time only if they are much like the entry's own.
            own_mark = data[own] if own else b""
            surplus = len(mark) - len(own_mark)
            if not own_mark or surplus < 0 or not mark[surplus:].startswith(own_mark[:_SHARED_BYTES]):
                return
            find = find._replace(start=find.start + surplus)

        before = data[find.start - 1 : find.start]
        is_glued = before.isalnum() or before == b"\0" or not before.isascii()
        is_sure = is_glued or not (self.grammar.is_one_line or is_in_entry)
        if is_sure and self.signature.starts_the_entry:
            tears.splits.append(find.start)
        elif own and not is_glued and _form(data[own]) != _form(mark):
            return
        elif is_in_entry and not (holder and (holder.is_free_text or self._is_own_value(holder, row, find))):
            tears.rejected.append(find.line)
        elif own is None or self._goes_on_alike(own.stop, find.mark_end):
            tears.doubtful.append(find.line)

    def _may_continue(self, row: int, line: int) -> bool:
        """Whether a loose line may continue the entry above it."""
        if row < 0 or not self.grammar.continued_field:
            return False
        failed_before = np.searchsorted(self.failed_heads, [self.entries.firsts[row], line], "right")
        return bool(failed_before[0] == failed_before[1])

    def _own_time(self, row: int) -> slice | None:
        if not self.signature.time:
            return None
        index = self.grammar.fields.index(self.signature.time)
        start, end = int(self.entries.starts[index, row]), int(self.entries.ends[index, row])
        return slice(start, end) if start < end else None

    def _field_at(self, row: int, position: int) -> Field | None:
        holds = (self.entries.starts[:, row] <= position) & (position < self.entries.ends[:, row])
        return self.grammar.fields[int(holds.argmax())] if holds.any() else None

    def _is_own_value(self, holder: Field, row: int, find: _Find) -> bool:
        """Whether the time is in a field that the template sets off, as in `due={due}`, and that still ends well."""
        is_set_off = holder.is_keyed or holder.is_quoted or bool(holder.brackets)
        is_whole = find.mark_start >= self.entries.starts[self.grammar.fields.index(holder), row]
        return is_set_off and is_whole and find.start == find.mark_start

    def _goes_on_alike(self, first: int, second: int) -> bool:
        """Whether two times are followed by the same kind of text: "INFO" is like "WARN", and not like "by"."""
        words = (_NEXT_WORD.match(self.page.data, position) for position in (first, second))
        return len({word[0].translate(_KINDS).replace(b" ", b"") for word in words if word}) == 1
