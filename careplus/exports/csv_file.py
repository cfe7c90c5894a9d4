"""CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from careplus.exports.text import as_text, check_flat, check_years, is_number
from careplus.readers.arrays import matches, offsets_and_bytes

# Spreadsheets skip leading blanks, and in East Asian locales they take the full-width signs too.
_BLANKS = r"\s\p{Z}\p{C}"
_SIGNS = r"=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}"
_FORMULA = rf"^(?:[\t\r\n]|[{_BLANKS}]*[{_SIGNS}])"
_NEGATIVE_NUMBER = r"^-[0-9]+(?:\.[0-9]+)?$"
_IS_LETTER_OR_DIGIT = np.array([bytes([octet]).isalnum() for octet in range(256)])


def write_csv(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
    """UTF-8 with a header. Text is quoted, so NULL, which is not, differs from the empty string."""
    check_flat(schema)
    _write([defused(pa.array([name])) for name in schema.names], file)
    for batch in batches:
        check_years(batch)
        cells = [_cells(values) for values in batch.columns]
        if len(cells) == 1 and cells[0].null_count:  # It would be a blank line, which readers skip.
            cells = [as_text(cells[0]).fill_null("")]
        _write(cells, file)


def defused(text: pa.Array) -> pa.Array:
    """Puts an apostrophe before any text that a spreadsheet would run."""
    if not _may_have_formula(text):
        return text
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _may_have_formula(text: pa.Array) -> bool:
    """Looking at first bytes, or else at the distinct first characters, costs a fraction of matching each value."""
    offsets, octets = offsets_and_bytes(text)
    starts = offsets[:-1][np.diff(offsets) > 0]
    if _IS_LETTER_OR_DIGIT[octets[starts]].all():
        return False
    initials = pc.utf8_slice_codeunits(text, 0, 1).unique()
    return bool(matches(initials, f"[{_BLANKS}{_SIGNS}]").any())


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
