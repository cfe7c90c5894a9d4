"""What every reader takes and gives."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from careplus.declarations.datasets import Dataset
from careplus.declarations.headings import looks_like_a_name
from careplus.exceptions import FileError
from careplus.readers.arrays import CR, LF, Mask, Numbers, slices
from careplus.readers.bits import Bits

MAX_RECORD_BYTES = 2**20
MAX_WARNINGS = 20


class UnfitError(FileError):
    """A file that is not of the dataset's kind at all. `columns` has the declared ones that it does name."""

    def __init__(self, message: str, columns: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        self.columns = columns


@dataclass(frozen=True)
class Origin:
    """What a raw file's name says of it.

    `day` is the date in the name, else the day on which the file reached the lake.
    `is_extract` says that the name is one that ingestion gives to a table's rows.
    """

    day: date | None = None
    is_extract: bool = False


@dataclass(frozen=True)
class Chunk:
    """Whole records in UTF-8. `header` is whatever the format needs to know from the top of the file."""

    data: bytes
    first_line: int
    header: Any = None
    origin: Origin = Origin()
    warnings: tuple[str, ...] = ()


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

    def merged(self, other: "Spans") -> "Spans":
        starts = np.append(self.starts, other.starts)
        both = Spans(starts, np.append(self.ends, other.ends), np.append(self.lines, other.lines))
        return both[starts.argsort(kind="stable")]


class MarkLines(NamedTuple):
    """The first line that has a number such as 12,5 or 1.234.567, and the first that has one such as 1.234."""

    decimal_comma: int | None = None
    doubtful_point: int | None = None

    def followed_by(self, later: "MarkLines") -> "MarkLines":
        return MarkLines(self.decimal_comma or later.decimal_comma, self.doubtful_point or later.doubtful_point)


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
    # The headings or JSON paths that nothing declares.
    new_columns: tuple[str, ...] = ()
    # Whether the text of a record, or of a malformed one, may hold fields that are undeclared or ignored.
    has_unread_fields: Mask | bool = False
    malformed_has_unread_fields: Mask | bool = False
    # Whether only its place tells a value's column, so that damage can move it to another.
    can_shift: bool = True
    # Whether a record is whole only with the right number of fields, so that one tear alone shifts none.
    has_counted_fields: bool = False
    # The lines on which records start that are valid as they stand, but seem to have taken in other text.
    doubtful_lines: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    point_may_group_digits: bool = False
    mark_lines: MarkLines = field(default_factory=MarkLines)
    # Where the causes differ: the reasons, and for each malformed record the index of its own.
    malformed_reasons: tuple[tuple[str, ...], Numbers] | None = None
    max_record_bytes: int = MAX_RECORD_BYTES

    def malformed_by_reason(self) -> dict[str, Spans]:
        if self.malformed_reasons is None:
            return {self.malformed_reason: self.malformed} if len(self.malformed) else {}
        reasons, indexes = self.malformed_reasons
        return {reasons[index]: self.malformed[indexes == index] for index in np.unique(indexes)}


def unknown_column(dataset: Dataset, heading: str | int) -> str:
    """The warning for a heading that nothing declares, or for its position if the heading must not be shown."""
    if isinstance(heading, str) and not looks_like_a_name(heading):
        return "A field that nothing declares is not loaded. Its name is not shown, as it looks like a value."
    return f"Column {heading!r} is new and is not loaded. Declare it, or add it to datasets.{dataset.name}.ignore."


def too_long(line: int, limit: int = MAX_RECORD_BYTES) -> FileError:
    return FileError(
        f"line {line}: no record ends within {limit:,} bytes, the limit for one record. "
        "Shorten it, or check that the file has this dataset's format and encoding."
    )


def check_record_sizes(records: Records) -> None:
    for spans in (records.spans, records.malformed):
        for line in spans.lines[spans.ends - spans.starts > records.max_record_bytes]:
            raise too_long(line, records.max_record_bytes)


def line_spans(data: bytes, first_line: int = 0, breaks: Numbers | None = None) -> Spans:
    """The lines that end within `data`, without their LF or CRLF. `breaks` is where the LFs are, if known."""
    octets = np.frombuffer(data, np.uint8)
    if breaks is None:
        breaks = Bits.of(octets, LF).places()
    starts = np.zeros_like(breaks)
    starts[1:] = breaks[:-1] + 1
    ends = breaks
    # A program on Windows that writes CRLF to a file in text mode ends its lines with CR CR LF.
    for _ in range(2 if b"\r" in data else 0):
        ends = ends - ((octets.take(ends - 1) == CR) & (ends > starts))
    return Spans(starts, ends, np.arange(first_line, first_line + len(breaks)))
