"""A chunk as lines, and two questions that can be asked of many places in it at once."""

from functools import cache, cached_property, lru_cache, reduce
from operator import and_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import SPACE, Mask, Numbers, byte_windows, slices
from careplus.readers.bits import Bits
from careplus.readers.records import Spans

_WORD_BYTES = 8
_WINDOW_BYTES = 64


class Page:
    """`lines` are without their line breaks. A line in which an entry was torn is two, the first of them `torn`."""

    def __init__(self, data: bytes, lines: Spans, blanks: str, torn: Numbers | None = None) -> None:
        self.data, self.lines, self.blanks = data, lines, blanks.encode()
        self.torn = np.zeros(0, np.int64) if torn is None else torn
        self.octets = np.frombuffer(data, np.uint8)
        self._bitmaps: dict[bytes, Bits] = {}
        self._holds = cache(data.__contains__)

    def text(self, firsts: Numbers, lasts: Numbers | None = None) -> pa.Array:
        """Of single lines, or of ranges of lines."""
        return slices(self.data, self.lines.starts[firsts], self.lines.ends[firsts if lasts is None else lasts])

    def spans(self, firsts: Numbers, lasts: Numbers) -> Spans:
        return Spans(self.lines.starts[firsts], self.lines.ends[lasts], self.lines.lines[firsts])

    def is_blank(self, positions: Numbers) -> Mask:
        found = self.octets.take(positions, mode="clip")
        blank: Mask = (found == self.blanks[0]) | (found == self.blanks[-1])
        return blank

    @cached_property
    def first_bytes(self) -> Numbers:
        """Of each line."""
        return self.octets.take(self.lines.starts, mode="clip")

    def text_starts(self, lines: Numbers) -> tuple[Numbers, Mask]:
        """Where some lines go on after their indent, and whether that is with a character that shows."""
        starts, shows = self.lines.starts.take(lines), self.first_bytes.take(lines) > SPACE
        if not shows.all():
            starts = self.skip_blanks(starts)
            shows = self.octets.take(starts, mode="clip") > SPACE
        return starts, shows

    @cached_property
    def text_ends(self) -> Numbers:
        """Where each line ends, without its trailing blanks."""
        ends = self.lines.ends
        padded = np.flatnonzero(self.octets.take(ends - 1) <= SPACE)
        if len(padded):
            trimmed = pc.ascii_rtrim(self.text(padded).view(pa.string()), self.blanks.decode() + "\r")
            ends = ends.copy()
            ends[padded] = self.lines.starts[padded] + pc.binary_length(trimmed).to_numpy()
        return ends

    def skip_blanks(self, positions: Numbers) -> Numbers:
        moving = np.flatnonzero(self.is_blank(positions))
        if len(moving):
            positions = positions.copy()
            positions[moving] = self._not_blank.next_from(np.minimum(positions[moving], len(self.data)))
        return positions

    def windows(self, positions: Numbers, width: int) -> Numbers:
        """The `width` bytes at each position, as one row each. Past the data they are zeros."""
        tail_start = max(0, len(self.data) - width)
        reaches_tail = positions.max(initial=-1) >= tail_start
        if tail_start:
            rows = byte_windows(self.data, width)[np.minimum(positions, tail_start) if reaches_tail else positions]
        else:
            rows = np.empty(len(positions), f"V{width}")
        if reaches_tail:
            in_tail = np.flatnonzero(positions >= tail_start)
            tail = byte_windows(self.data[tail_start:] + bytes(width), width)
            rows[in_tail] = tail[np.minimum(positions[in_tail], len(self.data)) - tail_start]
        octets: Numbers = rows.view(np.uint8).reshape(-1, width)
        return octets

    def has_text(self, positions: Numbers, text: bytes) -> Mask:
        """Whether `text` stands at each position, in any letter case. Eight bytes are compared at a time."""
        if len(text) == 1:
            is_same: Mask = self.octets.take(positions, mode="clip") & _case_mask(text)[0] == text.upper()[0]
            return is_same
        comparisons = []
        for skip in range(0, len(text), _WINDOW_BYTES):
            masks, wanted = _as_words(text[skip : skip + _WINDOW_BYTES])
            # Fetching from all over the chunk is what takes the time, and costs the same for several words as for one.
            words = self.windows(positions + skip if skip else positions, wanted.nbytes).view("<u8")
            comparisons += [words[:, index] & masks[index] == wanted[index] for index in range(len(wanted))]
        return reduce(and_, comparisons) if text else np.ones(len(positions), bool)

    def next_of(self, wanted: bytes, positions: Numbers) -> Numbers:
        """The first place, at or after each position, that holds one of some bytes. Past the data if none does."""
        return self._bits_of(wanted).next_from(np.minimum(positions, len(self.data)))

    def _bits_of(self, wanted: bytes) -> Bits:
        """The places that hold one of some bytes."""
        wanted = bytes(byte for byte in sorted(set(wanted)) if self._holds(byte)) or wanted[:1]
        if wanted not in self._bitmaps:
            if len(wanted) == 1:
                self._bitmaps[wanted] = Bits.of(self.octets, wanted[0])
            else:
                self._bitmaps[wanted] = self._bits_of(wanted[:1]) | self._bits_of(wanted[1:])
        return self._bitmaps[wanted]

    def prepare(self, wanted: bytes) -> None:
        """Finds bytes that will be sought, in one pass for them all."""
        new = [byte for byte in set(wanted) if bytes([byte]) not in self._bitmaps and self._holds(byte)]
        for byte, bits in zip(new, Bits.of_each(self.octets, new), strict=True):
            self._bitmaps[bytes([byte])] = bits

    @cached_property
    def _not_blank(self) -> Bits:
        return Bits(~self._bits_of(self.blanks).words)


def _case_mask(text: bytes) -> bytes:
    """Upper and lower case differ in one bit, which this leaves out."""
    return bytes(0xDF if bytes([byte]).isalpha() else 0xFF for byte in text)


@lru_cache(maxsize=1024)
def _as_words(text: bytes) -> tuple[Numbers, Numbers]:
    """The bits that count in each eight bytes of a text, and their values."""
    padding = bytes(-len(text) % _WORD_BYTES)
    return np.frombuffer(_case_mask(text) + padding, "<u8"), np.frombuffer(text.upper() + padding, "<u8")
