"""Fixed-width lines. Positions count characters, not bytes.

Nothing but its place marks a value, so a line that may have been cut or pushed out of place is malformed.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.readers.arrays import Mask, Numbers, damaged, matches, slices
from careplus.readers.records import Chunk, Records, Spans, line_spans
from careplus.readers.stream import Cutter

# DOS programs end a file with Ctrl-Z.
_BLANK = r"^[\s\x1a]*$"
_WHOLE_TIME = {"date": len("2025-07-01"), "timestamp": len("2025-07-01 09:30:00")}


def chunks(dataset: Dataset, blocks: Iterable[bytes]) -> Iterator[Chunk]:
    return Cutter(lambda data: data.rfind(b"\n") + 1).cut(blocks)


def parse(dataset: Dataset, chunk: Chunk) -> Records:
    data, lines = chunk.data, line_spans(chunk.data, chunk.first_line)
    text = lines.text(data)
    is_record = (lines.lines > dataset.header_lines) & ~matches(text, _BLANK)
    places = {name: character_places(column) for name, column in dataset.columns.items()}
    length = dataset.record_length or max(place.stop for place in places.values())

    ruler = _Ruler(data, lines)
    broken = ruler.has_text(length, len(data), ruler.lengths > length)
    if (unsound := damaged(text)) is not None:
        broken |= unsound
    for name, column in dataset.columns.items():
        # Editors trim trailing spaces, so a short line is fine. But what is left of a cut number still reads as one.
        if column.type not in ("string", "boolean"):
            start, width = places[name].start, len(places[name])
            whole = start + min(width, _WHOLE_TIME.get(column.type, width))
            broken |= ruler.has_text(start, whole, (ruler.lengths > start) & (ruler.lengths < whole))

    good = np.flatnonzero(is_record & ~broken)
    ordered = sorted(places.values(), key=lambda place: place.start)
    gaps = zip([0, *(place.stop for place in ordered)], [*(place.start for place in ordered), length], strict=True)
    between = [range(start, stop) for start, stop in gaps if start < stop]
    has_unread_fields = any(ruler.has_text(gap.start, gap.stop, is_record).any() for gap in between)
    # Where lines are padded, a short one has lost some of its text, and the rest may have moved.
    is_short = ruler.lengths < length
    is_mostly_full = 2 * np.count_nonzero(is_short & is_record) <= np.count_nonzero(is_record)
    is_padded = is_mostly_full and (b" \n" in data or b" \r\n" in data)
    return Records(
        spans=lines[good],
        fields={name: ruler.text(place.start, place.stop, good).view(pa.string()) for name, place in places.items()},
        malformed=lines[is_record & broken],
        malformed_reason=(
            f"The line has text past character {length} (datasets.{dataset.name}.record_length), ends inside a number "
            f"or a time (pad it with spaces), or is not {dataset.encoding} text (datasets.{dataset.name}.encoding)."
        ),
        extra=[
            pc.ascii_rtrim_whitespace(ruler.text(gap.start, gap.stop, good).view(pa.string())).view(pa.binary())
            for gap in between
        ],
        has_unread_fields=has_unread_fields,
        # What stands past the last column may be a field too.
        malformed_has_unread_fields=True,
        doubtful_lines=lines.lines[is_short & is_padded],
    )


def character_places(column: Column) -> range:
    assert column.start and column.width
    return range(column.start - 1, column.start - 1 + column.width)


class _Ruler:
    """Finds the bytes of the characters at given places in each line."""

    def __init__(self, data: bytes, lines: Spans) -> None:
        self._data, self._firsts, self._ends = data, lines.starts, lines.ends
        self._characters: Numbers | None = None
        if not data.isascii():
            self._characters = np.flatnonzero(np.frombuffer(data, np.uint8) & 0xC0 != 0x80)
            self._firsts, self._ends = (self._characters.searchsorted(at) for at in (lines.starts, lines.ends))
        self.lengths = self._ends - self._firsts

    def text(self, start: int, stop: int, rows: Numbers) -> pa.Array:
        bounds = [np.minimum(self._firsts[rows] + place, self._ends[rows]) for place in (start, stop)]
        return slices(self._data, *(at if self._characters is None else self._characters[at] for at in bounds))

    def has_text(self, start: int, stop: int, among: Mask) -> Mask:
        found = among.copy()
        if among.any():
            found[among] = ~matches(self.text(start, max(start, stop), among), _BLANK)
        return found
