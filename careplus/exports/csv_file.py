"""CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from careplus.exports.text import as_text, check_flat, is_number

# Spreadsheets skip leading blanks, and in East Asian locales they take the full-width signs too.
_FORMULA = r"^(?:[\t\r\n]|[\s\p{Z}\p{C}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NEGATIVE_NUMBER = r"^-[0-9]+(?:\.[0-9]+)?$"


def write_csv(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
    """UTF-8 with a header. Text is quoted, so NULL, which is not, differs from the empty string."""
    check_flat(schema)
    _write([defused(pa.array([name])) for name in schema.names], file)
    for batch in batches:
        cells = [_cells(values) for values in batch.columns]
        if len(cells) == 1 and cells[0].null_count:  # It would be a blank line, which readers skip.
            cells = [as_text(cells[0]).fill_null("")]
        _write(cells, file)


def defused(text: pa.Array) -> pa.Array:
    """Puts an apostrophe before any text that a spreadsheet would run."""
    # Looking at each distinct first character costs a fraction of matching each value.
    initials = pc.utf8_slice_codeunits(text, 0, 1).unique().to_pylist()
    if all(not initial or initial.isalnum() for initial in initials):
        return text
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _cells(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_timestamp(kind) or (pa.types.is_decimal(kind) and kind.scale > 6):
        return as_text(values)
    if is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return values
    return defused(as_text(values))


def _write(cells: list[pa.Array], file: BinaryIO) -> None:
    batch = pa.record_batch(cells, names=[""] * len(cells))
    csv.write_csv(batch, file, csv.WriteOptions(include_header=False, batch_size=8192))
