"""Reading MySQL, through ConnectorX where that can do all that the URL asks, and otherwise through PyMySQL."""

import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sql
from sqlalchemy.dialects import mysql
from sqlalchemy.exc import DBAPIError

from ingestion.sources.database import connectorx_process
from ingestion.sources.database.deadline import each_within
from ingestion.sources.database.mysql_tls import Tls, is_tls_option
from ingestion.sources.database.mysql_types import UTC_OFFSET, finished, is_long, source_column
from ingestion.sources.database.server import BATCH_BYTES, Batch, Batches, ReadError, Selection, Server, SourceColumn

# Text is always read as UTF-8, whatever these say.
_CHARSET_OPTIONS = ("charset", "collation", "use_unicode")
_CONNECTORX_LOGINS = ("caching_sha2_password", "mysql_native_password")
# ConnectorX cuts its batches by rows alone, and a column of one batch can hold 2 GB.
_LONG_ROWS_AT_ONCE = 128
_MAX_PACKET_BYTES = 2**30
# Neither byte ever occurs in UTF-8.
_BETWEEN, _NULL = b"\xff", b"\xfe"


class MySQL(Server):
    # Otherwise text is in the character set of the server or its init_connect, and a TIMESTAMP is in its zone.
    session = ("SET NAMES utf8mb4, time_zone = '+00:00'",)
    instant_kind, seconds_since_1970 = "timestamp", "UNIX_TIMESTAMP('{}')"

    def __init__(self, url: sql.URL, read_seconds: int) -> None:
        options = {name: str(value) for name, value in url.query.items() if name not in _CHARSET_OPTIONS}
        connect_args: dict[str, Any] = {"charset": "utf8mb4"}
        only_encrypts = True
        if url.get_driver_name() == "pymysql":
            tls = Tls.of(options)
            only_encrypts = tls.only_encrypts
            options = {name: value for name, value in options.items() if not is_tls_option(name)}
            # The timeout only ends a thread that has been left behind, so it must not come first.
            connect_args |= tls.connect_args() | {"read_timeout": 2 * read_seconds}
            if url.password:
                connect_args["password"] = url.password.encode()  # PyMySQL would take Latin-1.
        super().__init__(url.set(query=options), read_seconds, **connect_args)
        sql.event.listen(self.engine, "handle_error", _give_up_unread_rows)
        self._url_suits_connectorx = bool(url.host and url.username and only_encrypts and not options)
        self._connectorx_url: str | None = None

    def read(self, selection: Selection, max_rows: int, scratch: Path) -> Batches:
        # ConnectorX's process takes longer to start than PyMySQL takes to read a table's recent rows.
        if self._connectorx_url and not selection.where:
            sent = self._by_connectorx(self._connectorx_url, selection, max_rows, scratch)
        else:
            sent = self._by_pymysql(selection, max_rows)
        with closing(sent):
            for batch in sent:
                yield [finished(column, values) for column, values in zip(selection.columns, batch, strict=True)]

    def without_added_offset(self, column: SourceColumn) -> SourceColumn:
        if column.kind != self.instant_kind:
            return column
        return column._replace(text=source_column(column.name, "datetime").text)

    def _value(self, text: str) -> sql.ColumnElement[Any]:
        """Older servers take no offset in a time. The session's zone is that one anyway."""
        return super()._value(text.removesuffix(UTC_OFFSET))

    def _columns(self, connection: sql.Connection, table: sql.TableClause) -> list[SourceColumn]:
        """Also chooses the driver, which takes a connection."""
        table_name = connection.dialect.identifier_preparer.format_table(table)
        described = connection.exec_driver_sql(f"SHOW COLUMNS FROM {table_name}")
        columns = [source_column(name, declared_type) for name, declared_type, *_ in described]
        names = table_name + "".join(column.name for column in columns)
        if (
            self._url_suits_connectorx
            and _connectorx_can_log_in(connection)
            and _connectorx_can_name(connection, names)
        ):
            self._connectorx_url = _connectorx_url(connection)
        return columns

    def _by_connectorx(self, url: str, selection: Selection, max_rows: int, scratch: Path) -> Batches:
        has_long_values = any(map(is_long, selection.columns))
        request = connectorx_process.Request(
            url=url,
            session=list(self.session),
            statement=selection.as_text(mysql.dialect),
            rows_at_once=min(max_rows, _LONG_ROWS_AT_ONCE) if has_long_values else max_rows,
            batch_rows=max_rows,
            batch_bytes=BATCH_BYTES,
            read_seconds=self.read_seconds,
        )
        return connectorx_process.read(request, scratch)

    def _by_pymysql(self, selection: Selection, max_rows: int) -> Batches:
        """PyMySQL spends its time by the value, so the server packs each row into one, and Arrow takes it apart.

        Long values stay out of the pack, which may not be larger than the server's max_allowed_packet.
        """
        short = [column.text for column in selection.columns if not is_long(column)]
        long = [column.text for column in selection.columns if is_long(column)]
        query = selection.query([_packed(short), *long])
        return each_within(self.read_seconds, self._fetched(query, max_rows, partial(_unpacked, selection.columns)))


def _give_up_unread_rows(error: sql.engine.ExceptionContext) -> None:
    """Closing a cursor, PyMySQL would read them even from a lost connection, and print tracebacks as that fails."""
    if error.is_disconnect and error.connection is not None and not error.connection.invalidated:
        result = getattr(error.connection.connection.dbapi_connection, "_result", None)
        if result is not None:
            result.unbuffered_active = False


def _packed(texts: Sequence[sql.ColumnElement[Any]]) -> sql.ColumnElement[Any]:
    between, null = (sql.literal_column(f"x'{mark.hex()}'", sql.LargeBinary) for mark in (_BETWEEN, _NULL))
    in_utf8 = (sql.cast(text, mysql.CHAR(charset="utf8mb4")) for text in texts)
    fields = [sql.func.ifnull(sql.cast(text, sql.BINARY), null) for text in in_utf8]
    return sql.func.concat_ws(between, *fields) if fields else null


def _unpacked(columns: Sequence[SourceColumn], rows: Sequence[Any]) -> Batch:
    packs, *long = (pa.array(values, pa.binary()) for values in zip(*rows, strict=True))
    if packs.null_count:
        raise ReadError("a row is larger than the server's max_allowed_packet, which must be raised")
    fields = pc.split_pattern(packs, _BETWEEN).flatten()
    fields = pc.if_else(pc.equal(fields, _NULL), None, fields)
    width = len(columns) - len(long)
    short = [fields.take(np.arange(index, len(fields), width)) for index in range(width)]
    return [long.pop(0) if is_long(column) else short.pop(0) for column in columns]


def _connectorx_can_log_in(connection: sql.Connection) -> bool:
    try:
        account = connection.exec_driver_sql("SHOW CREATE USER CURRENT_USER()").scalar_one()
    except DBAPIError:  # An old server, or a proxy. PyMySQL has logged in, so it is the safe choice.
        return False
    return all(plugin in _CONNECTORX_LOGINS for plugin in re.findall(r"IDENTIFIED (?:WITH|VIA) \W?(\w+)", account))


def _connectorx_can_name(connection: sql.Connection, names: str) -> bool:
    """It has the server parse the statement once before it sets the session's character set."""
    if names.isascii():
        return True
    charset, init_connect = connection.exec_driver_sql("SELECT @@character_set_server, @@init_connect").one()
    return charset.startswith("utf8") and not init_connect


def _connectorx_url(connection: sql.Connection) -> str:
    url = connection.engine.url
    user, password, database = (quote(part or "", safe="") for part in (url.username, url.password, url.database))
    host = f"[{url.host}]" if ":" in str(url.host) else url.host
    # It encrypts only when told to, so it is told to do as this connection has done.
    [(_, cipher)] = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
    options = [
        f"ssl-mode={'REQUIRED' if cipher else 'DISABLED'}",
        # It would leave a loopback address for the socket that the server names, which is wrong through a tunnel.
        "prefer_socket=false",
        f"max_allowed_packet={_MAX_PACKET_BYTES}",
    ]
    return f"mysql://{user}:{password}@{host}:{url.port or 3306}/{database}?{'&'.join(options)}"
