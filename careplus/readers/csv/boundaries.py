"""Where the records of a delimited file start and end, also when some of its quotes are out of place.

A record is a line, or the lines from one that opens a quoted value to the one that closes it. A line whose quote
is never closed stands alone, so that it costs no other row.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
import pyarrow.compute as pc

from careplus.readers.arrays import CR, LF, Mask, Numbers, matches
from careplus.readers.bits import Bits
from careplus.readers.csv.dialect import INSIDE, Dialect
from careplus.readers.csv.splitting import QUOTE
from careplus.readers.records import Spans, line_spans

# How far the end of a quoted value is sought. In an extract, that is MySQL's 64 MiB packet with every byte doubled.
_LOOKAHEAD_BYTES = 16 * 2**20
MAX_EXACT_RECORD_BYTES = 130 * 2**20
# How far the end is sought of a quoted value that has undoubled quotes in it.
_MAX_BROKEN_LINES = 200
_TAIL_BYTES = 2**17
_MAX_CANDIDATES = 64


@dataclass(frozen=True)
class Boundaries:
    """`is_regular` says that every quote and CR stands where RFC 4180 allows it."""

    records: Spans
    is_multiline: Mask
    is_regular: bool


def lookahead_bytes(dialect: Dialect) -> int:
    return MAX_EXACT_RECORD_BYTES if dialect.is_exact else _LOOKAHEAD_BYTES


def find_records(dialect: Dialect, data: bytes, first_line: int = 0, *, more_follows: bool = False) -> Boundaries:
    """With `more_follows`, this stops before the first record that later text could change."""
    marks = _Marks(dialect, data)
    if not marks.has_quotes:
        lines = line_spans(data, first_line, marks.feeds.places())
        return Boundaries(lines, np.zeros(len(lines), bool), not marks.has_lone_cr())
    breaks = marks.regular_record_ends(more_follows)
    if breaks is None:
        return _records_by_grammar(dialect, data, first_line, more_follows)
    ends = breaks.places()
    last_lines = first_line + marks.feeds.count_before(ends)
    first_lines = np.append(first_line, last_lines + 1)[:-1]
    return Boundaries(replace(line_spans(data, 0, ends), lines=first_lines), last_lines > first_lines, True)


def end_of_last_record(dialect: Dialect, data: bytes) -> int:
    """How much of the text is whole records, whatever follows it."""
    if not dialect.has_quoting or b'"' not in data:
        return data.rfind(b"\n") + 1
    if end := _sure_end_in_tail(dialect, data):
        return end
    breaks = _Marks(dialect, data).regular_record_ends(more_follows=True)
    if breaks is not None:
        return breaks.end()
    ends = _records_by_grammar(dialect, data, 0, more_follows=True).records.ends
    return data.index(b"\n", ends[-1]) + 1 if len(ends) else 0


def _sure_end_in_tail(dialect: Dialect, data: bytes) -> int:
    """The end of one of the last lines that ends a record whatever came before it, or 0 if none does.

    Such a line opens no value, and no value can run through it: not a sound one, and not one with undoubled quotes,
    which ends within `_MAX_BROKEN_LINES`, at the next line with an odd number of them.
    """
    skipped = data.find(b"\n", max(0, len(data) - _TAIL_BYTES)) + 1
    tail = data[skipped:]
    lines = line_spans(tail)
    text = lines.text(tail)
    is_odd = pc.count_substring(text, '"').to_numpy() % 2 == 1
    numbers = np.arange(len(lines))
    # The line before the tail may be an odd one.
    last_odd = np.maximum.accumulate(np.where(is_odd, numbers, -1))
    candidates = np.flatnonzero(is_odd | (numbers - last_odd > _MAX_BROKEN_LINES))[-_MAX_CANDIDATES:]
    text = text.take(candidates)
    sure = candidates[matches(text, dialect.any_row) & ~matches(text, dialect.line_within_value)]
    return skipped + tail.index(b"\n", lines.ends[sure[-1]]) + 1 if len(sure) else 0


class _Marks:
    """Where the bytes stand that give a text's whole lines their structure."""

    def __init__(self, dialect: Dialect, data: bytes) -> None:
        self.dialect, self.data = dialect, data
        self.octets = np.frombuffer(data, np.uint8, data.rfind(b"\n") + 1)
        self.has_quotes = dialect.has_quoting and data.find(b'"', 0, len(self.octets)) >= 0
        wanted = [LF, QUOTE, ord(dialect.delimiter)] if self.has_quotes else [LF]
        wanted += [CR] if b"\r" in data else []
        self._bits = dict(zip(wanted, Bits.of_each(self.octets, wanted), strict=True))
        self.feeds, self.returns = self._bits[LF], self._bits.get(CR)

    def regular_record_ends(self, more_follows: bool) -> Bits | None:
        """The LFs outside quoted values, or None unless those are sure to be the ends of records."""
        if not self.has_quotes:
            return self.feeds
        quotes = self._bits[QUOTE]
        quoted = quotes.between_pairs()
        if not self._quotes_are_regular(quotes, quoted) or self.has_lone_cr(quoted):
            return None
        breaks = self.feeds - quoted
        is_closed = breaks.end() == len(self.octets)
        may_yet_close = more_follows and breaks.end() >= len(self.data) - lookahead_bytes(self.dialect)
        return breaks if is_closed or may_yet_close else None

    def has_lone_cr(self, quoted: Bits | None = None) -> bool:
        """Arrow would start a new row there."""
        if self.returns is None:
            return False
        lone = self.returns - self.feeds.before()
        if lone:
            lone -= (self.returns - lone).before()  # CR CR LF ends a line too.
        return bool(lone if quoted is None else lone - quoted)

    def _quotes_are_regular(self, quotes: Bits, quoted: Bits) -> bool:
        """Whether the quotes take turns to open and to close a field. A doubled quote closes it and opens it again."""
        edges = reduce(or_, self._bits.values())
        opening, closing = quotes & quoted, quotes - quoted
        return not (opening.before() - edges) and not (closing - edges.before())


def _records_by_grammar(dialect: Dialect, data: bytes, first_line: int, more_follows: bool) -> Boundaries:
    lines = line_spans(data, first_line)
    quotes = Bits.of(np.frombuffer(data, np.uint8), QUOTE).places()
    # The first line from which a value that is still open may yet be closed by later text.
    patient_from = lines.starts.searchsorted(len(data) - lookahead_bytes(dialect)) if more_follows else len(lines)
    lasts = np.flatnonzero(_record_ends_by_grammar(dialect, data, lines, quotes, int(patient_from)))
    firsts = np.append(0, lasts + 1)[:-1]
    return Boundaries(Spans(lines.starts[firsts], lines.ends[lasts], lines.lines[firsts]), lasts > firsts, False)


def _record_ends_by_grammar(dialect: Dialect, data: bytes, lines: Spans, quotes: Numbers, patient_from: int) -> Mask:
    """Which lines end a record. Each line is matched both as the start of a record and as the rest of a value."""
    count = len(lines)
    quote_counts = np.diff(quotes.searchsorted(lines.ends), prepend=0)
    has_quote, is_odd = quote_counts > 0, quote_counts % 2 == 1

    def fits(pattern: str, among: Mask) -> Mask:
        found = np.zeros(count, bool)
        found[among] = matches(lines[among].text(data), pattern)
        return found

    separator, padding, field = dialect.separator, dialect.padding, dialect.field
    opens = fits(rf"^{dialect.up_to_open_value}", has_quote)
    # A value with undoubled quotes is kept together too, or its later lines could pass for rows.
    opens_badly = is_odd & ~fits(dialect.any_row, is_odd)
    if not (opens | opens_badly).any():
        return np.ones(count, bool)
    closes_badly = fits(rf'"{padding}(?:{separator}|$)', is_odd & ~opens)
    stays_open = ~has_quote | fits(dialect.line_within_value, has_quote)
    closes = fits(rf'^{INSIDE}"{padding}(?:{separator}{field})*$', ~stays_open)
    next_not_open, next_odd = _next_where(~stays_open), _next_where(is_odd)

    ends_record = np.ones(count, bool)
    next_record = 0
    for first in np.flatnonzero(opens | opens_badly).tolist():
        if first < next_record:
            continue
        stop, odd = next_not_open[first], next_odd[first]
        is_odd_line_near = odd - first <= _MAX_BROKEN_LINES
        if opens[first] and stop < count and closes[stop]:
            last = stop
        elif first >= patient_from and ((opens[first] and stop == count) or (odd == count and is_odd_line_near)):
            ends_record[first:] = False
            break
        elif odd < count and is_odd_line_near and closes_badly[odd]:
            last = odd
        else:
            last = first
        ends_record[first:last] = False
        next_record = last + 1
    return ends_record


def _next_where(flags: Mask) -> Numbers:
    """For each line, the next one after it that has the flag, or else the number of lines."""
    flagged = np.append(np.flatnonzero(flags), len(flags))
    return flagged.take(np.cumsum(flags))
