"""MySQL's types as text. The server prints each value, so zero dates and long decimals come as they are stored."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sql
from sqlalchemy.dialects import mysql

from careplus.readers.arrays import holds
from ingestion.sources.database.server import SourceColumn, printed

UTC_OFFSET = "+00:00"
_ZERO_DATE = "0000-00-00"
_TEXT = ("varchar", "tinytext", "text", "mediumtext", "longtext")
# These print as ASCII, so their bytes need no character set, which would be a third of the server's time for them.
_NUMBERS = ("tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "double", "bit")
_TIMES = ("date", "datetime", "time", "year")
_BYTES = ("binary", "blob", "geom", "point", "linestring", "polygon", "vector")
# Past max_allowed_packet, a function such as HEX gives NULL and no error. So these come as bytes.
_LONG_BYTES = ("mediumblob", "longblob")
_LONG = (*_LONG_BYTES, "mediumtext", "longtext", "json")


def source_column(name: str, declared_type: str) -> SourceColumn:
    """`declared_type` is as SHOW COLUMNS gives it, such as "int(6) unsigned"."""
    kind = declared_type.partition("(")[0].split()[0]
    stored: sql.ColumnElement[Any] = sql.column(name)
    if kind == "char":  # It is padded if the server's sql_mode has PAD_CHAR_TO_FULL_LENGTH.
        return SourceColumn(name, sql.func.rtrim(stored), kind)
    if kind in _TEXT or kind in _LONG_BYTES:
        return SourceColumn(name, stored, kind)
    if any(word in kind for word in _BYTES):
        return SourceColumn(name, sql.func.hex(stored), kind)
    if kind == "timestamp":
        # An instant, which the session prints in UTC. It says so, or it would pass for a DATETIME's wall time.
        marked = sql.func.concat(sql.cast(stored, sql.BINARY), sql.literal_column(f"'{UTC_OFFSET}'"))
        return SourceColumn(name, marked, kind)
    if kind == "float":
        as_double = stored + sql.literal_column("0e0")
        both = sql.func.concat(sql.cast(stored, sql.CHAR), sql.literal_column("' '"), sql.cast(as_double, sql.CHAR))
        return SourceColumn(name, both, kind)
    if kind in _NUMBERS or kind in _TIMES:
        return SourceColumn(name, sql.cast(stored + 0 if kind == "bit" else stored, sql.BINARY), kind)
    # ConnectorX has the statement prepared before the session's character set is set, so the cast names its own.
    return SourceColumn(name, sql.cast(stored, mysql.CHAR(charset="utf8mb4")), kind)


def is_long(column: SourceColumn) -> bool:
    """Whether one value may run to megabytes."""
    return column.kind in _LONG


def finished(column: SourceColumn, sent: pa.Array) -> pa.Array:
    """The column's text, from what either driver received for it."""
    if column.kind in _LONG_BYTES:
        return pa.array(map(printed, sent.cast(pa.large_binary()).to_pylist()), pa.string())
    text = sent.cast(pa.binary()).view(pa.string())
    if column.kind == "timestamp" and holds(text, _ZERO_DATE.encode()):  # It is no instant, so it has no offset.
        return pc.if_else(pc.starts_with(text, _ZERO_DATE), pc.replace_substring(text, UTC_OFFSET, ""), text)
    return _whole_floats(text) if column.kind == "float" else text


def _whole_floats(both: pa.Array) -> pa.Array:
    """MySQL prints six digits of a FLOAT, which can need nine. Each value comes as that text and as a DOUBLE.

    MySQL's own text is kept where it loses nothing. Otherwise a whole number is given exactly, and any other in the
    fewest digits that mean the same FLOAT: 12345.67, and not 12345.669921875.
    """
    halves = pc.split_pattern(both, " ")
    as_printed, as_double = pc.list_element(halves, 0), pc.list_element(halves, 1)
    value = as_double.cast(pa.float32())
    is_whole = pc.match_substring_regex(as_double, r"^-?\d+$")
    mended = pc.if_else(is_whole, as_double, value.cast(pa.string()))
    return pc.if_else(pc.equal(as_printed.cast(pa.float32()), value), as_printed, mended)
