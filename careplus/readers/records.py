"""What every reader gives, and the byte-level tools that they share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from careplus.exceptions import FileError

Numbers = NDArray[Any]
Mask = NDArray[np.bool_]

MAX_RECORD_BYTES = 2**20
LF, CR, SPACE = 10, 13, 32


@dataclass(frozen=True)
class Chunk:
    """Whole records in UTF-8. `header` is whatever the format needs to know from the top of the file."""

    data: bytes
    first_line: int
    header: Any = None


@dataclass(frozen=True)
class Spans:
    """Ascending byte ranges of a chunk, and the line of the file on which each starts."""

    starts: Numbers
    ends: Numbers
    lines: Numbers

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: Numbers) -> "Spans":
        return Spans(self.starts[which], self.ends[which], self.lines[which])

    def text(self, data: bytes) -> pa.Array:
        return slices(data, self.starts, self.ends)


@dataclass(frozen=True)
class Records:
    """Every record of a chunk is in `spans`, with a row in `fields`, or in `malformed`.

    `fields` holds string arrays that are not yet checked as UTF-8. A column that the file lacks is left out.
    Values are trimmed, and blanks and NULL marks become NULL, unless their column is `verbatim`.
    `extra` holds undeclared fields as binary arrays, so that records which differ only there are not duplicates.
    """

    spans: Spans
    fields: dict[str, pa.Array]
    malformed: Spans
    malformed_reason: str
    verbatim: frozenset[str] = frozenset()
    extra: list[pa.Array] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    point_may_group_digits: bool = False


def too_long(line: int) -> FileError:
    return FileError(
        f"line {line}: no record ends within {MAX_RECORD_BYTES:,} bytes, the limit for one record. "
        "Shorten it, or check that the file has this dataset's format and encoding."
    )


def check_record_sizes(records: Records) -> None:
    for spans in (records.spans, records.malformed):
        for line in spans.lines[spans.ends - spans.starts > MAX_RECORD_BYTES]:
            raise too_long(line)


def line_spans(data: bytes, first_line: int = 0, breaks: Numbers | None = None) -> Spans:
    """The lines that end within `data`, without their LF or CRLF. `breaks` is where the LFs are, if known."""
    octets = np.frombuffer(data, np.uint8)
    if breaks is None:
        breaks = np.flatnonzero(octets == LF)
    starts = np.zeros_like(breaks)
    starts[1:] = breaks[:-1] + 1
    ends = breaks - ((octets.take(breaks - 1) == CR) & (breaks > starts)) if b"\r" in data else breaks
    return Spans(starts, ends, np.arange(first_line, first_line + len(breaks)))


def slices(data: bytes, starts: Numbers, ends: Numbers) -> pa.Array:
    """A binary array of ascending ranges, copied in one call: every second value of a view on `data`."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[0:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(data)
    view = pa.Array.from_buffers(pa.binary(), 2 * len(starts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    return pc.take(view, np.arange(0, 2 * len(starts), 2, dtype=np.uint32), boundscheck=False)


def offsets_and_bytes(text: pa.Array) -> tuple[Numbers, Numbers]:
    """A string or binary array as NumPy views. The offsets count from the first byte returned."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return np.zeros(len(text) + 1, np.int32), np.zeros(0, np.uint8)
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bounds - bounds[0] if bounds[0] else bounds, np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]


def as_mask(flags: pa.Array) -> Mask:
    """NULL counts as false."""
    mask: Mask = (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return mask


def matches(text: pa.Array, pattern: str) -> Mask:
    """RE2, so time is linear whatever the text."""
    return as_mask(pc.match_substring_regex(text, pattern)) if len(text) else np.zeros(0, bool)
