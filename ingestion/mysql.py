"""What is particular to MySQL: its types as text, and a native reader that is several times as fast as PyMySQL."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import sqlalchemy as sql

# A TIMESTAMP is printed in the session's zone, which is the server's unless we say otherwise.
_SESSION = "SET time_zone = '+00:00'"
_BYTES = ("binary", "blob", "geom", "point", "linestring", "polygon", "vector")
_TEXT = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")


class NativeError(Exception):
    pass


def text_columns(connection: sql.Connection, table: sql.TableClause) -> dict[str, sql.ColumnElement[Any]]:
    """The server prints each value, so zero dates and long decimals come as they are stored."""
    connection.exec_driver_sql(_SESSION)
    described = connection.exec_driver_sql(
        f"SHOW COLUMNS FROM {connection.dialect.identifier_preparer.format_table(table)}"
    )
    return {name: _as_text(sql.column(name), kind.partition("(")[0].split()[0]) for name, kind, *_ in described}


def native_url(connection: sql.Connection) -> str | None:
    """ConnectorX's address for the same server, or None if the URL has options, which only PyMySQL would honour."""
    url = connection.engine.url
    if not url.host or not url.username or dict(url.query) not in ({}, {"charset": "utf8mb4"}):
        return None
    # PyMySQL encrypts whenever the server can. ConnectorX does only when told to.
    [(_, cipher)] = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
    user, password, database = (quote(part or "", safe="") for part in (url.username, url.password, url.database))
    host = f"[{url.host}]" if ":" in url.host else url.host
    # It would also leave a loopback address for the socket that the server names, which is wrong through a tunnel.
    options = f"ssl-mode={'REQUIRED' if cipher else 'DISABLED'}&prefer_socket=false"
    return f"mysql://{user}:{password}@{host}:{url.port or 3306}/{database}?{options}"


def native_batches(url: str, query: sql.Select[Any], rows: int) -> Iterator[list[pa.Array]]:
    import connectorx
    from sqlalchemy.dialects import mysql

    # With the usual style of parameters, a % in a name would be doubled.
    statement = str(query.compile(dialect=mysql.dialect(paramstyle="named"), compile_kwargs={"literal_binds": True}))
    with _panics_as_errors():
        for batch in connectorx.read_sql(
            url, statement, return_type="arrow_stream", batch_size=rows, pre_execution_query=_SESSION
        ):
            yield batch.columns


@contextmanager
def _panics_as_errors() -> Iterator[None]:
    """ConnectorX reports a lost connection as a Rust panic: a page on standard error, then a BaseException."""
    sys.stderr.flush()
    kept = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    except BaseException as error:
        if type(error).__name__ not in ("PanicException", "RuntimeError"):
            raise
        raise NativeError(str(error)) from None
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _as_text(column: sql.ColumnElement[Any], kind: str) -> sql.ColumnElement[Any]:
    if kind in _TEXT:
        return column
    if any(word in kind for word in _BYTES):
        return sql.func.hex(column)
    return sql.cast(column + 0 if kind == "bit" else column, sql.CHAR)
