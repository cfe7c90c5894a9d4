"""The CSV that we write of a table's rows, and reading it back. NULL is an empty field, and the empty text is ""."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import xxhash

from careplus.readers.arrays import LF, as_mask, holds, matches, offsets_and_bytes, spread
from careplus.readers.csv.splitting import record_ends, whole_records
from ingestion.tracker import Content

_BLOCK_BYTES = 2**20
# A row of only NULLs would pass for a blank line and go uncounted, so its first field has this.
_NULL = rb"\N"
_PARSING = pa.csv.ParseOptions(newlines_in_values=True, invalid_row_handler=lambda row: "skip")


def csv_header(headings: Sequence[str]) -> bytes:
    return bytes(csv_lines([pa.array([heading]) for heading in headings])[0].as_py())


def csv_lines(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row with its line break."""
    fields = [_quoted(column.cast(pa.binary())) for column in columns]
    lines = pc.binary_join_element_wise(*fields, b"", b",", null_handling="replace")
    # Each line now ends with a comma too many, which gives way to the line break.
    offsets, octets = offsets_and_bytes(lines)
    octets[offsets[1:] - 1] = LF
    if all(column.null_count for column in columns):
        blank = b"," * (len(fields) - 1) + b"\n"
        return pc.if_else(pc.equal(lines, blank), _NULL + blank, lines)
    return lines


def read_back(stream: BinaryIO) -> Iterator[pa.RecordBatch]:
    """The rows of an extract, as bytes under its own headings. A row with too many or too few fields is left out."""
    headings: list[str] = []
    for piece in whole_records(_blocks(stream)):
        if not headings:
            header = next(whole_records(io.BytesIO(piece)))
            headings, piece = _headings_in(header), piece[len(header) :]
        if piece.strip(b"\r\n"):
            reading = pa.csv.ReadOptions(column_names=headings, block_size=len(piece) + 1, use_threads=False)
            converting = pa.csv.ConvertOptions(
                column_types=dict.fromkeys(headings, pa.binary()),
                null_values=["", _NULL.decode()],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            )
            yield from pa.csv.read_csv(pa.BufferReader(piece), reading, _PARSING, converting).to_batches()


def headings_of(stream: BinaryIO) -> list[str]:
    top = stream.read(_BLOCK_BYTES).decode(errors="replace")
    with suppress(csv.Error):
        return next(csv.reader(io.StringIO(top, newline="")), [])
    return []


def measure(stream: BinaryIO) -> Content:
    """What `ExtractFile.content` said of the same bytes."""
    digest, records = xxhash.xxh3_128(), 0
    for piece in whole_records(_blocks(stream)):
        digest.update(piece)
        records += len(_records(piece))
    return Content(digest.hexdigest(), max(records - 1, 0))


def fingerprint(stream: BinaryIO) -> int:
    """Equal for the same records in any order. It is a sum, since repeats would cancel out of an XOR."""
    return sum(sum(map(xxhash.xxh3_128_intdigest, _records(piece))) for piece in whole_records(_blocks(stream)))


@lru_cache(maxsize=16)
def _headings_in(header: bytes) -> list[str]:
    """A table's files nearly all have the same header, and Arrow takes as long for it as for a thousand rows."""
    names: list[str] = pa.csv.read_csv(pa.BufferReader(header.rstrip(b"\r\n") + b"\n"), None, _PARSING).column_names
    return names


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK_BYTES), b"")


def _records(piece: bytes) -> list[bytes]:
    ends = record_ends(piece).tolist()
    records = (piece[start:end] for start, end in zip([0, *ends], [*ends, len(piece)], strict=True))
    return [record for record in records if record]


def _quoted(column: pa.Array) -> pa.Array:
    """With quotes around each value that is empty, holds a mark of CSV, or would pass for our mark of NULL."""
    offsets, _ = offsets_and_bytes(column)
    may_have_marks = holds(column, b",", b'"', b"\n", b"\r", b"\\")
    is_empty = offsets[1:] == offsets[:-1]
    if is_empty.any() and (is_empty & as_mask(column.is_valid())).any():
        column = pc.if_else(pc.equal(column, b""), b'""', column)
    if not may_have_marks:
        return column
    is_marked = ~is_empty
    is_marked[is_marked] = matches(column.filter(is_marked), r'^\\N$|[,"\r\n]')
    doubled = pc.replace_substring(column.filter(is_marked), '"', '""')
    quoted = pc.binary_join_element_wise(b'"', doubled, b'"', b"")
    return pc.if_else(is_marked, spread(quoted, is_marked), column)
