"""Sort a chunk's records into whole rows, which Arrow can be trusted with, and malformed ones."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.datasets import Dataset
from careplus.readers.arrays import LF, Mask, Numbers, matches, offsets_and_bytes
from careplus.readers.bits import Bits
from careplus.readers.csv.dialect import INSIDE, Escapes
from careplus.readers.csv.escapes import stray_backslash
from careplus.readers.csv.layout import Layout
from careplus.readers.csv.repeated_headers import is_header_again
from careplus.readers.csv.splitting import QUOTE
from careplus.readers.records import Spans, line_spans

# A record's fault is its place in `reasons`.
WHOLE, _FIELD_COUNT, _QUOTING, _HEADER_AGAIN, _BACKSLASH = range(-1, 4)


@dataclass(frozen=True)
class SortedRows:
    """`text` has the whole rows, written again as regular CSV."""

    records: Spans
    faults: Numbers
    text: bytes


def reasons(dataset: Dataset, layout: Layout) -> tuple[str, ...]:
    return (
        f"The row does not have the header's {layout.fields} fields. Quote each value that holds the separator.",
        "The row's quoting is broken. A quoted value must end with a quote, and each quote in it must be doubled. "
        f"If the file does not quote its values, set datasets.{dataset.name}.quoting = false.",
        "The row repeats the header, as when files are joined end to end.",
        "The row has a backslash that is not an escape, though the top of the file has MySQL's escapes. "
        f"Set datasets.{dataset.name}.backslash_escapes to true or false.",
    )


def is_blank(layout: Layout, data: bytes, records: Spans) -> Mask:
    octets = np.frombuffer(data, np.uint8)
    first_bytes = octets.take(records.starts)
    blank: Mask = (first_bytes <= QUOTE) | (first_bytes == ord(layout.dialect.delimiter))
    if blank.any():
        opens_a_value = (first_bytes == QUOTE) & (octets.take(records.starts + 1, mode="clip") != QUOTE)
        blank &= ~opens_a_value
    if blank.any():
        blank[blank] = matches(records[blank].text(data), layout.dialect.blank_row)
    return blank


def has_separators_of_rows(layout: Layout, data: bytes, multiline: Spans) -> Mask:
    """Which records have a row's separators in their first line and in their last.

    No other `looks_like_rows`, and this is far quicker to tell.
    """
    octets = np.frombuffer(data, np.uint8)
    separators = Bits.of(octets, ord(layout.dialect.delimiter))
    in_a_row = layout.fields + layout.blanks - 1
    at_start, at_end = separators.count_before(multiline.starts), separators.count_before(multiline.ends)
    has_enough: Mask = at_end - at_start >= 2 * in_a_row
    if not has_enough.any():
        return has_enough
    feeds = Bits.of(octets, LF).places()
    in_first = separators.count_before(feeds[feeds.searchsorted(multiline.starts)]) - at_start
    in_last = at_end - separators.count_before(feeds[feeds.searchsorted(multiline.ends) - 1])
    has_separators: Mask = (in_first == in_a_row) & (in_last == in_a_row)
    return has_separators


def looks_like_rows(dataset: Dataset, layout: Layout, text: pa.Array) -> Mask:
    """Which records have a first and a last line that would each be a row, were their quotes stray ones."""
    dialect = layout.dialect
    anything = dialect.literal_field
    number_or_time = rf'[ "]*(?:[+-]?[0-9]{anything}|[A-Za-z]{{3,9}} [0-9]{anything}|NULL|null|\\N|N/A)?'
    types = [dataset.columns[name].type if name in dataset.columns else "string" for name in layout.header.columns]
    fields = [anything if kind in ("string", "boolean") else number_or_time for kind in types[: layout.fields]]
    row = dialect.separator.join(fields + [dialect.padding] * layout.blanks)
    return matches(text, rf"^{row}\r?\n(?:[^\n]*\n)*{row}$") if layout.fields > 1 else np.zeros(len(text), bool)


def sort_rows(dataset: Dataset, layout: Layout, data: bytes, records: Spans) -> SortedRows:
    """`records` has no blank ones."""
    dialect = layout.dialect
    text, is_whole = _mended(dataset, layout, records.text(data))
    is_run = np.zeros(len(records), bool)
    if not is_whole.all():
        is_run[~is_whole] = looks_like_rows(dataset, layout, text.filter(~is_whole))
    if is_run.any():
        records, has_stray_quote = _as_lines(layout, data, records, is_run)
        text, is_whole = _mended(dataset, layout, records.text(data))
        is_whole &= ~has_stray_quote | _reads_stray_quotes(dataset, layout)
    else:
        has_stray_quote = is_run

    faults = np.full(len(records), WHOLE)
    faults[~is_whole] = np.where(matches(text.filter(~is_whole), dialect.any_row), _FIELD_COUNT, _QUOTING)
    faults[~is_whole & has_stray_quote] = _QUOTING
    faults[is_header_again(layout, data, records)] = _HEADER_AGAIN
    if dialect.escapes is Escapes.DETECTED:
        faults[matches(text, stray_backslash(dialect))] = _BACKSLASH

    text = text.filter(faults == WHOLE)
    may_be_padded = dialect.has_quoting and not dialect.is_exact and b'"' in data
    if may_be_padded and any(f'{space}"'.encode() in data for space in dialect.spaces):
        text = _without_padding(layout, text)
    return SortedRows(records, faults, offsets_and_bytes(pc.binary_join_element_wise(text, b"", b"\n"))[1].tobytes())


def _without_padding(layout: Layout, text: pa.Array) -> pa.Array:
    """Arrow takes a quote that has a space before it for part of the value."""
    dialect = layout.dialect
    # Replacing is many times slower than matching.
    may_be_padded = matches(text, rf'(?:^|{dialect.separator})[{dialect.spaces}]+"')
    padded = rf'(^|{dialect.separator}){dialect.padding}("{INSIDE}")'
    mended = pc.replace_substring_regex(text.filter(may_be_padded), padded, r"\1\2")
    return pc.replace_with_mask(text, may_be_padded, mended) if len(mended) else text


def _reads_stray_quotes(dataset: Dataset, layout: Layout) -> bool:
    """In tab-separated text, a line that is no row with quoting may be one without."""
    dialect = layout.dialect
    return (
        dialect.delimiter == "\t" and dialect.has_quoting and dataset.quoting is None and b'"' not in layout.header.text
    )


def _mended(dataset: Dataset, layout: Layout, text: pa.Array) -> tuple[pa.Array, Mask]:
    """The records, with those rewritten that have one clear meaning, and which of them are now whole rows."""
    dialect = layout.dialect
    is_whole = matches(text, layout.row)
    if layout.blanks and not is_whole.all():
        ends_with_value = ~matches(text, rf"{dialect.separator}{dialect.padding}$")
        lacks_separators = ends_with_value & matches(text, dialect.row(layout.fields))
        separators = dialect.delimiter.encode() * layout.blanks
        text = pc.if_else(lacks_separators, pc.binary_join_element_wise(text, separators, b""), text)
        is_whole |= lacks_separators
    if _reads_stray_quotes(dataset, layout) and not is_whole.all():
        is_literal = ~matches(text, dialect.any_row) & matches(text, dialect.literal_row(layout.fields, layout.blanks))
        values = pc.replace_substring(pc.replace_substring(text.filter(is_literal), '"', '""'), "\t", '"\t"')
        text = pc.replace_with_mask(text, is_literal, pc.binary_join_element_wise(b'"', values, b'"', b""))
        is_whole |= is_literal
    return text, is_whole


def _as_lines(layout: Layout, data: bytes, records: Spans, is_run: Mask) -> tuple[Spans, Mask]:
    """Part each run of rows that two stray quotes have joined. Also tells the records that hold those quotes."""
    lines, runs = line_spans(data), records[is_run]
    run = runs.starts.searchsorted(lines.starts, "right") - 1
    is_in_run = (run >= 0) & (lines.ends <= runs.ends[run])
    lines_above = lines.lines - lines.starts.searchsorted(runs.starts)[run]
    lines = Spans(lines.starts, lines.ends, runs.lines[run] + lines_above)[is_in_run]
    parted = records[~is_run].merged(lines[~is_blank(layout, data, lines)])
    return parted, np.isin(parted.starts, runs.starts) | np.isin(parted.ends, runs.ends)
