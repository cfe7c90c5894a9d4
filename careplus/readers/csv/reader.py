"""CSV and its kin.

Arrow parses the fields, but it forgives broken quoting by running on into the next rows. So records are
delimited and checked first, and Arrow sees only those that are whole.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.datasets import Dataset
from careplus.readers.arrays import LF, Numbers, as_mask, matches
from careplus.readers.csv.boundaries import (
    MAX_EXACT_RECORD_BYTES,
    Boundaries,
    end_of_last_record,
    find_records,
    lookahead_bytes,
)
from careplus.readers.csv.decimal_marks import mark_lines
from careplus.readers.csv.dialect import Escapes
from careplus.readers.csv.escapes import hide_escapes, stray_backslash
from careplus.readers.csv.fields import by_column, read_fields
from careplus.readers.csv.header import new_headings
from careplus.readers.csv.layout import SAMPLE_BYTES, Layout, find_layout
from careplus.readers.csv.line_ends import ends_lines_with_cr, with_line_ends_swapped
from careplus.readers.csv.repeated_headers import is_header_again
from careplus.readers.csv.rows import WHOLE, has_separators_of_rows, is_blank, looks_like_rows, reasons, sort_rows
from careplus.readers.records import MAX_RECORD_BYTES, Chunk, MarkLines, Records, Spans
from careplus.readers.stream import Cutter, peek, skip

_MAX_SWALLOW_WARNINGS = 3


def chunks(dataset: Dataset, blocks: Iterable[bytes], may_be_extract: bool = False) -> Iterator[Chunk]:
    top, blocks = peek(blocks, SAMPLE_BYTES)
    if is_swapped := ends_lines_with_cr(top):
        top, blocks = peek(with_line_ends_swapped(blocks), SAMPLE_BYTES)
    layout, header_lines, header_bytes = find_layout(dataset, top, may_be_extract)
    layout = replace(layout, has_swapped_line_ends=is_swapped)
    dialect = layout.dialect

    def boundary(data: bytes) -> int:
        return end_of_last_record(dialect, hide_escapes(dialect, data))

    cutter = Cutter(boundary, layout, _max_record_bytes(layout), lookahead_bytes(dialect))
    return cutter.cut(skip(blocks, header_bytes), header_lines + 1)


def parse(dataset: Dataset, chunk: Chunk) -> Records:
    layout: Layout = chunk.header
    header, dialect = layout.header, layout.dialect
    data = hide_escapes(dialect, chunk.data)
    if data and not data.endswith(b"\n"):
        data = data[:-2] + chunk.data[-2:]  # The file ends with a backslash, which escapes nothing.
    found = find_records(dialect, data, chunk.first_line)
    records = found.records
    if dialect.has_escapes:
        # An escaped line break is hidden in `data`, and yet counts as a line of the file.
        breaks = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == LF)
        records = replace(records, lines=chunk.first_line + breaks.searchsorted(records.starts))

    blank = is_blank(layout, data, records)
    fields = None if blank.any() else _read_if_all_are_whole(layout, data, found)
    if fields is not None:
        rows, malformed, faults = records, records[records.starts[:0]], np.zeros(0, np.intp)
    else:
        sorted_rows = sort_rows(dataset, layout, data, records[~blank])
        is_whole = sorted_rows.faults == WHOLE
        rows, malformed = sorted_rows.records[is_whole], sorted_rows.records[~is_whole]
        faults = sorted_rows.faults[~is_whole]
        fields = read_fields(layout, sorted_rows.text)

    if dialect.is_exact and 0 in fields:
        fields[0] = _without_null_row_marks(layout, data, rows, fields[0])
    multiline = records[found.is_multiline]
    if len(malformed):
        multiline = multiline[~np.isin(multiline.starts, malformed.starts)]
    every_reason = reasons(dataset, layout)
    swallowing = _swallowing_lines(dataset, layout, data, multiline)
    has_unread_fields = None in header.columns[: layout.fields]
    columns = by_column(dataset, layout, fields)
    assumes_decimal_point = not (dialect.is_exact or layout.point_may_group_digits or dataset.decimal_mark)
    return Records(
        spans=rows,
        fields=columns,
        malformed=malformed,
        malformed_reason=every_reason[0],
        malformed_reasons=(every_reason, faults),
        verbatim=_free_text_columns(dataset) if dialect.is_exact else frozenset(),
        extra=[fields[index].view(pa.binary()) for index in header.unknown if index in fields],
        warnings=(
            *header.warnings,
            *layout.warnings,
            *map(_swallowed_rows_warning, swallowing[:_MAX_SWALLOW_WARNINGS]),
            *_escape_warnings(dataset, layout, data),
        ),
        new_columns=new_headings(dataset, header.headings, header.unknown),
        has_unread_fields=has_unread_fields,
        # With no header, a field too many may be a column that nobody has declared.
        malformed_has_unread_fields=has_unread_fields or not header.text,
        can_shift=not dialect.is_exact,
        has_counted_fields=True,
        doubtful_lines=swallowing,
        point_may_group_digits=layout.point_may_group_digits,
        mark_lines=mark_lines(dataset, columns, rows.lines) if assumes_decimal_point else MarkLines(),
        max_record_bytes=_max_record_bytes(layout),
    )


def _max_record_bytes(layout: Layout) -> int:
    return MAX_EXACT_RECORD_BYTES if layout.dialect.is_exact else MAX_RECORD_BYTES


def _read_if_all_are_whole(layout: Layout, data: bytes, found: Boundaries) -> dict[int, pa.Array] | None:
    """The fast path. Where the quoting is regular, all that is left to check is the fields' count, and Arrow does."""
    if not found.is_regular or layout.blanks or layout.dialect.escapes is Escapes.DETECTED:
        return None
    if not is_header_again(layout, data, found.records).any():
        with suppress(pa.ArrowInvalid):
            return read_fields(layout, data)
    return None


def _free_text_columns(dataset: Dataset) -> frozenset[str]:
    return frozenset(
        name
        for name, column in dataset.columns.items()
        if column.type == "string" and not column.allowed and not column.misspellings
    )


def _without_null_row_marks(layout: Layout, data: bytes, rows: Spans, first_field: pa.Array) -> pa.Array:
    r"""Ingestion writes a row of only NULLs as `\N,,,`, so that it cannot pass for a blank line."""
    null_row = rb"\N" + b"," * (layout.fields - 1)
    is_null_row = rows.ends - rows.starts == len(null_row)
    if not is_null_row.any():
        return first_field
    is_null_row[is_null_row] = as_mask(pc.equal(rows[is_null_row].text(data), null_row))
    return pc.if_else(is_null_row, pa.scalar(None, pa.string()), first_field)


def _swallowing_lines(dataset: Dataset, layout: Layout, data: bytes, multiline: Spans) -> Numbers:
    """Two stray quotes make valid CSV of the rows between them."""
    if layout.dialect.is_exact or not len(multiline):
        return multiline.lines[:0]
    multiline = multiline[has_separators_of_rows(layout, data, multiline)]
    return multiline.lines[looks_like_rows(dataset, layout, multiline.text(data))]


def _swallowed_rows_warning(line: int) -> str:
    return (
        f"line {line}: a quoted value runs over lines that look like rows. It is read as one value. "
        "If they are rows, remove or double the stray quotes."
    )


def _escape_warnings(dataset: Dataset, layout: Layout, data: bytes) -> list[str]:
    """For tab-separated text whose backslashes could all be MySQL's escapes, with nothing to prove it."""
    dialect = layout.dialect
    if dialect.escapes is not Escapes.UNKNOWN or dialect.delimiter != "\t":
        return []
    hidden = hide_escapes(replace(dialect, escapes=Escapes.DETECTED), data)
    if hidden == data or matches(pa.array([hidden]), stray_backslash(dialect))[0]:
        return []
    return [
        "Backslashes are kept as they are, though they could be the escapes of MySQL's INTO OUTFILE. "
        f"Set datasets.{dataset.name}.backslash_escapes to true or false."
    ]
