"""What is particular to PostgreSQL: its types as text, COPY, and the options that make libpq check a certificate."""

import os
from collections.abc import Buffer, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import sqlalchemy as sql
from pyarrow import csv

from ingestion.sources.database.deadline import each_within
from ingestion.sources.database.server import (
    BATCH_BYTES,
    Batch,
    Batches,
    OptionError,
    ReadError,
    Selection,
    Server,
    SourceColumn,
)

if TYPE_CHECKING:
    import psycopg

_CONNECT_SECONDS = 10
# By the number that PostgreSQL gives each type.
_KINDS = {20: "bigint", 23: "int", 790: "money", 869: "inet", 1114: "timestamp", 1184: "timestamptz"}


class Postgres(Server):
    # Each of these is a setting of the server that would change how values are printed.
    session = ("SET TIME ZONE 'UTC'", "SET DateStyle = ISO", "SET extra_float_digits = 3", "SET bytea_output = hex")
    instant_kind, seconds_since_1970 = "timestamptz", "EXTRACT(EPOCH FROM CAST('{}' AS timestamptz))"

    def __init__(self, url: sql.URL, read_seconds: int) -> None:
        if url.get_driver_name() in ("psycopg", "psycopg2"):
            options = {"connect_timeout": str(_CONNECT_SECONDS), **url.query, "client_encoding": "utf8"}
            url = url.set(query=options | _stricter_sslmode(url))
        super().__init__(url, read_seconds)

    def read(self, selection: Selection, max_rows: int, scratch: Path) -> Batches:
        """COPY takes no parameters, and a read that has some is of a few rows."""
        if self.engine.driver != "psycopg" or selection.where:
            return super().read(selection, max_rows, scratch)
        return each_within(self.read_seconds, self._copied(selection, max_rows))

    def _copied(self, selection: Selection, max_rows: int) -> Batches:
        """The server writes CSV while we work, and Arrow takes it apart, with no step in Python for each value."""
        import psycopg
        from sqlalchemy.dialects.postgresql.base import PGDialect

        statement = f"COPY ({selection.as_text(PGDialect)}) TO STDOUT (FORMAT csv)"
        with self._connection() as connection:
            try:
                with connection.connection.cursor().copy(statement) as copy:
                    for text in _joined(_rows_of(copy), max_rows):
                        yield _as_columns(text, len(selection.columns))
            except psycopg.Error as error:
                connection.invalidate()
                raise ReadError(str(error)) from error

    def _column(self, name: str, type_code: Any) -> SourceColumn:
        stored: sql.ColumnElement[Any] = sql.column(name)
        kind = _KINDS.get(type_code, "")
        if kind == "inet":  # A cast would add /32 to an address.
            return SourceColumn(name, sql.func.abbrev(stored), kind)
        if kind == "money":  # Its own text is in the server's locale, as in $1,234.50.
            return SourceColumn(name, sql.cast(sql.cast(stored, sql.Numeric), sql.Text), kind)
        return SourceColumn(name, sql.cast(stored, sql.Text), kind)

    def _value(self, text: str) -> sql.ColumnElement[Any]:
        """With no type, or SQLAlchemy would cast it to VARCHAR, which compares with nothing but text."""
        return sql.type_coerce(text, sql.types.NullType())


def _rows_of(copy: "psycopg.Copy") -> Iterator[Buffer]:
    """psycopg takes five times as long over each row as libpq does, so it is only asked to wait for the next ones."""
    libpq = copy.connection.pgconn
    while True:
        size, row = libpq.get_copy_data(1)
        if size > 0:
            yield row
        elif size == 0:
            if not (waited_for := copy.read()):
                return
            yield waited_for
        else:
            # The rows also end when the server fails.
            for result in iter(libpq.get_result, None):
                if result.error_message:
                    raise ReadError(result.get_error_message())
            return


def _joined(rows: Iterable[Buffer], max_rows: int) -> Iterator[bytearray]:
    text, count = bytearray(), 0
    for row in rows:
        text += row
        count += 1
        if count == max_rows or len(text) >= BATCH_BYTES:
            yield text
            text, count = bytearray(), 0
    if count:
        yield text


def _as_columns(text: bytearray, width: int) -> Batch:
    """NULL is an empty field, so a row of one NULL is an empty line. The empty text is quoted."""
    names = [str(index) for index in range(width)]
    # The first line is passed over. It keeps Arrow from taking the start of a value for a byte order mark.
    table = csv.read_csv(
        pa.BufferReader(b"\n" + text),
        csv.ReadOptions(column_names=names, skip_rows=1, block_size=len(text) + 2, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _stricter_sslmode(url: sql.URL) -> dict[str, str]:
    """Left alone, libpq goes on without TLS when a certificate fails, and without a check when its file is missing."""
    mode = url.query.get("sslmode") or os.environ.get("PGSSLMODE")
    checks_server = "sslrootcert" in url.query or "sslcrl" in url.query
    if not (checks_server or "sslcert" in url.query) or mode in ("verify-ca", "verify-full"):
        return {}
    if mode not in (None, "allow", "prefer", "require"):
        raise OptionError(f"names a certificate, which sslmode={mode} would not use. Remove one of the two.")
    if url.query.get("sslrootcert") == "system":
        return {"sslmode": "verify-full"}
    return {"sslmode": "verify-ca" if checks_server else "require"}
