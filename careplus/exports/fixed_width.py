"""Fixed-width ASCII: every record has the same length, and no value is ever cut or changed to fit."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.binding import suggest
from careplus.exceptions import CarePlusError, SettingError
from careplus.exports.declared import Export
from careplus.exports.text import as_text, check_flat, check_years, is_number

_BLOCK_BYTES = 4 * 2**20


def write_fixed_width(export: Export, schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
    check_flat(schema)
    offsets = export.offsets
    for name in offsets:
        if name not in schema.names:
            raise SettingError(f"{name!r} has a width, but the query has no such column. {suggest(name, schema.names)}")
    for name in schema.names:
        if name not in offsets:
            raise SettingError(f"The column {name} has no width. Give it one, or leave it out of the query.")
    length = export.record_length or max(places.stop for places in offsets.values())
    step, done = _BLOCK_BYTES // length, 0
    for batch in batches:
        check_years(batch)
        for start in range(0, batch.num_rows, step):
            block = batch.slice(start, step)
            pieces, end = [], 0
            for name, places in offsets.items():
                pieces += [" " * (places.start - end), _padded(block[name], name, len(places), done)]
                end = places.stop
            records = pc.binary_join_element_wise(*pieces, " " * (length - end) + "\n", "")
            file.write(records.buffers()[2][: block.num_rows * (length + 1)])
            done += block.num_rows


def _padded(values: pa.Array, name: str, width: int, rows_before: int) -> pa.Array:
    """The errors give the row and not the value, which may be personal."""
    text = as_text(values).fill_null("")
    if (row := pc.index(pc.ascii_is_printable(text), False).as_py()) >= 0:
        raise CarePlusError(
            f"Row {rows_before + row + 1}: {name} holds a line break or a character that is not printable ASCII. "
            "Replace it in the query, or export CSV or Parquet."
        )
    lengths = pc.binary_length(text)
    if (row := pc.index(pc.greater(lengths, width), True).as_py()) >= 0:
        raise CarePlusError(
            f"Row {rows_before + row + 1}: {name} needs {lengths[row]} characters, and its width is {width}. "
            "Widen the column, or shorten the value in the query."
        )
    return (pc.ascii_lpad if is_number(values.type) else pc.ascii_rpad)(text, width)
