"""The fast path: walk the template's steps once, for all entries at a time, with array arithmetic.

At each step the scan makes the choice that the grammar's regular expression tries first, and it never goes back. So
where it gets to the end, it has the expression's own answer. Any other entry it gives up, and leaves to the expression.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import Mask, Numbers, as_mask
from careplus.readers.log.entries import ABSENT, Entries
from careplus.readers.log.fields import Field
from careplus.readers.log.grammar import Grammar, LineBreak, OptionalPart, Step, Text
from careplus.readers.log.page import Page

# How often the search for a field's end may meet a byte that only looks like the start of its closer.
_MAX_FALSE_ENDS = 48
_SAMPLE_ROWS = 32
_LONGEST_SHAPE = 64
# Enough to see whether a shape goes on, as a time does with " +02:00".
_LOOKAHEAD = 12
_MAX_KNOWN_TEXTS = 1024


@dataclass
class _Cursors:
    """For each entry: its place in the result, the line and the byte reached, and whether it still fits."""

    rows: Numbers | slice
    lines: Numbers
    line_ends: Numbers
    positions: Numbers
    fit: Mask


def scan(grammar: Grammar, page: Page, firsts: Numbers) -> Entries:
    """The entries that start at some of the lines `firsts`."""
    return _Scan(grammar, page, firsts).entries()


class _Scan:
    def __init__(self, grammar: Grammar, page: Page, firsts: Numbers) -> None:
        self.grammar, self.page, self.firsts = grammar, page, firsts
        self.starts = np.full((len(grammar.fields), len(firsts)), ABSENT, np.int32)
        self.ends = self.starts.copy()

    def entries(self) -> Entries:
        page, firsts = self.page, self.firsts
        positions, _ = page.text_starts(firsts)
        at = _Cursors(slice(None), firsts.copy(), page.text_ends[firsts], positions, np.ones(len(firsts), bool))
        if len(firsts):
            page.prepare(b"".join(_landmark(it, page.blanks).stops for it in self.grammar.fields if not it.shape))
            self._walk(self.grammar.steps, at)
            self._end_line(at)
        return Entries(firsts, at.lines, self.starts, self.ends).where(at.fit)

    def _walk(self, steps: Sequence[Step], at: _Cursors) -> None:
        after_closer = None
        for step in steps:
            if isinstance(step, Field):
                after_closer = self._field(step, at)
                continue
            if isinstance(step, OptionalPart):
                self._optional(step, at)
            elif isinstance(step, LineBreak):
                self._next_line(at)
            elif after_closer is not None and after_closer[0] == step.text:
                at.positions = after_closer[1]
            else:
                found, at.positions = self._text(step, at.positions, at.line_ends)
                at.fit &= found
            after_closer = None

    def _end_line(self, at: _Cursors) -> None:
        at.fit &= (at.positions >= at.line_ends) & (at.positions <= self.page.lines.ends.take(at.lines))

    def _next_line(self, at: _Cursors) -> None:
        self._end_line(at)
        at.fit &= at.lines + 1 < len(self.page.lines)
        at.lines = np.minimum(at.lines + 1, len(self.page.lines) - 1)
        at.line_ends = self.page.text_ends.take(at.lines)
        at.positions, shows = self.page.text_starts(at.lines)
        # A line that is blank, or opens with a control character, is left to the expression.
        at.fit &= shows

    def _optional(self, part: OptionalPart, at: _Cursors) -> None:
        """The part is taken to be there if its opening text is. If the rest then fails, the entry is given up."""
        rows = np.arange(len(self.firsts))[at.rows]
        inside = _Cursors(rows, at.lines, at.line_ends, at.positions, at.fit.copy())
        steps = part.steps
        if isinstance(steps[0], LineBreak):
            self._next_line(inside)
            at.fit &= inside.fit
            steps = steps[1:]
        present = inside.fit
        if isinstance(steps[0], Text):
            present = present & self._text(steps[0], inside.positions, inside.line_ends)[0]
        which = np.flatnonzero(present)
        if not len(which):
            return
        inside = _Cursors(
            rows[which], inside.lines[which], inside.line_ends[which], inside.positions[which], inside.fit[which]
        )
        self._walk(steps, inside)
        at.lines[which], at.line_ends[which] = inside.lines, inside.line_ends
        at.positions[which], at.fit[which] = inside.positions, inside.fit

    def _text(self, text: Text, positions: Numbers, line_ends: Numbers) -> tuple[Mask, Numbers]:
        """Whether fixed text stands at each position, and where it ends."""
        page, written = self.page, text.text.encode()
        found, after = page.has_text(positions, written), positions + len(written)
        if b" " not in written:
            return found, after
        # Most text is as the template has it. The rest may be padded, and is compared piece by piece.
        others = np.flatnonzero(~found)
        if written.endswith(b" "):
            after = page.skip_blanks(after)
        if len(others):
            found[others], after[others] = self._padded_text(text, positions[others], line_ends[others])
        return found, after

    def _padded_text(self, text: Text, positions: Numbers, line_ends: Numbers) -> tuple[Mask, Numbers]:
        found = np.ones(len(positions), bool)
        pieces = text.pieces
        for number, piece in enumerate(pieces, 1):
            if piece.startswith(" "):
                after = self.page.skip_blanks(positions)
                may_lack = (positions >= line_ends) & (text.may_end_line and number == len(pieces))
                found &= (after - positions >= text.least_blanks) | may_lack
                positions = after
            else:
                found &= self.page.has_text(positions, piece.encode())
                positions = positions + len(piece.encode())
        return found, positions

    def _field(self, field: Field, at: _Cursors) -> tuple[str, Numbers] | None:
        """Moves to the field's end. Gives its closer and where that ends, if the search has shown it."""
        starts = self.page.skip_blanks(at.positions) if field.skips_padding else at.positions
        after_closer = None
        if field.shape:
            lengths = self._shape_lengths(field.shape, starts, at.fit)
            at.fit &= lengths > 0
            ends = starts + lengths
        else:
            ends, after = self._field_ends(field, starts, at)
            after_closer = (field.closers[0][0], after) if len(field.closers) == 1 else None
            if not field.may_be_empty:
                at.fit &= ends > starts
            if field.is_quoted:
                at.fit &= self.page.octets.take(ends - 1, mode="clip") != ord("\\")
        index = self.grammar.fields.index(field)
        self.starts[index, at.rows], self.ends[index, at.rows] = starts, ends
        at.positions = ends
        return after_closer

    def _field_ends(self, field: Field, starts: Numbers, at: _Cursors) -> tuple[Numbers, Numbers]:
        """The first place at which one of the field's closers stands, and the place after that closer."""
        stops, distance = _landmark(field, self.page.blanks)
        limits = np.maximum(at.line_ends, starts)
        if not (stops or distance):
            return limits, limits

        marks = np.minimum(self.page.next_of(stops, starts + distance), limits) if stops else limits
        closed, after = self._closes(field, np.maximum(marks - distance, starts), at.line_ends)
        searching, barred = np.flatnonzero(at.fit & ~closed), list(_barred(field))
        for _ in range(_MAX_FALSE_ENDS if len(searching) else 0):
            false_marks = marks[searching]
            is_barred = np.isin(self.page.octets.take(false_marks, mode="clip"), barred)
            searching = searching[(false_marks < limits[searching]) & ~is_barred]
            if not len(searching):
                break
            marks[searching] = np.minimum(self.page.next_of(stops, marks[searching] + 1), limits[searching])
            ends = marks[searching] - distance
            closed[searching], after[searching] = self._closes(field, ends, at.line_ends[searching])
            searching = searching[~closed[searching]]
        at.fit &= closed
        return np.maximum(marks - distance, starts), after

    def _closes(self, field: Field, positions: Numbers, line_ends: Numbers) -> tuple[Mask, Numbers]:
        closed = np.zeros(len(positions), bool)
        for closer, ends_line in field.closers:
            found, after = self._text(self.grammar.closer(closer), positions, line_ends)
            closed |= found & (after >= line_ends) if ends_line else found
        return closed, after

    def _shape_lengths(self, shape: str, starts: Numbers, fit: Mask) -> Numbers:
        """How much of the text at each start has the shape, or 0.

        With every digit made 0, a million times are a handful of texts, and the expression is matched once for each.
        """
        longest = max(_known_lengths(shape).copy().values(), default=0)
        lengths = self._lengths_up_to(longest, shape, starts)
        missed = starts[fit & (lengths == 0)]
        if len(missed):
            sample = missed[:: len(missed) // _SAMPLE_ROWS + 1]
            longest_missed = int(self._matched_lengths(shape, sample, _LONGEST_SHAPE).max())
            if longest_missed > longest:
                return self._lengths_up_to(longest_missed, shape, starts)
        return lengths

    def _lengths_up_to(self, longest: int, shape: str, starts: Numbers) -> Numbers:
        if not longest:
            return np.zeros(len(starts), np.int64)
        lengths = self._matched_lengths(shape, starts, longest + _LOOKAHEAD)
        return np.where(lengths <= longest, lengths, 0)

    def _matched_lengths(self, shape: str, starts: Numbers, width: int) -> Numbers:
        windows = self.page.windows(starts, width)
        digits = windows - np.uint8(ord("0"))
        windows -= digits * (digits < 10)
        texts = pa.Array.from_buffers(pa.binary(width), len(starts), [None, pa.py_buffer(windows)]).dictionary_encode()
        return _lengths_at_start(shape, texts.dictionary.cast(pa.binary()))[texts.indices.to_numpy()]


class _Landmark(NamedTuple):
    """A field may end `distance` bytes before one of the bytes `stops`, or before the end of its line."""

    stops: bytes
    distance: int


def _landmark(field: Field, blanks: bytes) -> _Landmark:
    """Usually a closer's first byte. But each byte that is sought costs a pass over the text, and blanks are anyway."""
    stops = _barred(field)
    if len(field.closers) == 1 and not stops:
        [(closer, ends_line)] = field.closers
        first_word, blank, _ = closer.encode().partition(b" ")
        if ends_line and not blank:
            return _Landmark(b"", len(first_word))
        if blank and not field.is_string:
            return _Landmark(blanks, len(first_word))
    for closer, _ in field.closers:
        first = closer.encode()[:1]
        stops += blanks if first == b" " else first.lower() + first.upper()
    return _Landmark(stops, 0)


def _barred(field: Field) -> bytes:
    """The bytes past which the scan does not seek the field's end."""
    return (field.excluded + field.brackets[:1]).encode()


def _lengths_at_start(shape: str, texts: pa.Array) -> Numbers:
    """Arrow compiles an expression at each call, which takes far longer than a few matches. So a few are remembered."""
    known = _known_lengths(shape)
    few = texts.to_pylist() if len(texts) <= _MAX_KNOWN_TEXTS else []
    if few and all(text in known for text in few):
        return np.array([known[text] for text in few])
    spans = pc.extract_regex_span(texts, f"^(?P<value>{shape})")
    found = as_mask(spans.is_valid())
    lengths = np.zeros(len(spans), np.int64)
    lengths[found] = spans.filter(found).field(0).flatten().to_numpy()[1::2]
    if few and len(known) < _MAX_KNOWN_TEXTS:
        known.update(zip(few, lengths.tolist(), strict=True))
    return lengths


@lru_cache(maxsize=64)
def _known_lengths(shape: str) -> dict[bytes, int]:
    """It only grows, so threads may share it."""
    return {}
