"""Reading any database that SQLAlchemy has a driver for. MySQL, PostgreSQL and SQLite each refine this."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.exc import DBAPIError

from ingestion.sources.database.deadline import each_within

# A batch of rows, as one array of text for each column.
Batch = list[pa.Array]
Batches = Generator[Batch]

BATCH_BYTES = 16 * 2**20
_FIRST_BATCH_ROWS = 64
_BATCH_GROWTH = 4
_ISO_TIME = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)[T ](?P<clock>.+)")


class OptionError(Exception):
    """The URL has an option that cannot be honoured. The message follows the name of the URL's variable."""


class ReadError(Exception):
    """The read broke off, for a cause that is not one of SQLAlchemy's errors."""


class SourceColumn(NamedTuple):
    """`text` is the SQL for its values as text. `kind` is its type in the database's words, where that matters."""

    name: str
    text: sql.ColumnElement[Any]
    kind: str = ""


class Selection(NamedTuple):
    """What one statement reads."""

    table: sql.TableClause
    columns: Sequence[SourceColumn]
    where: Sequence[sql.ColumnElement[bool]] = ()
    limit: int | None = None

    def query(self, expressions: Sequence[sql.ColumnElement[Any]] = ()) -> sql.Select[Any]:
        """Selects the columns' text, or else `expressions`."""
        selected = expressions or [column.text for column in self.columns]
        labelled = (expression.label(f"c{index}") for index, expression in enumerate(selected))
        return sql.select(*labelled).select_from(self.table).where(*self.where).limit(self.limit)

    def as_text(self, dialect: type[DefaultDialect]) -> str:
        """The query for a reader that takes no parameters. With their usual style, a % in a name would be doubled."""
        return str(self.query().compile(dialect=dialect(paramstyle="named"), compile_kwargs={"literal_binds": True}))


class Server:
    """No connection outlives one call, so none sits idle for the server to drop."""

    # What each connection runs first.
    session: tuple[str, ...] = ()
    # The kind of a column that holds instants, and the SQL for a wall time in the server's zone as seconds since 1970.
    instant_kind: str | None = None
    seconds_since_1970 = ""

    def __init__(self, url: sql.URL, read_seconds: int, **connect_args: Any) -> None:
        self.read_seconds = read_seconds
        self.engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args=connect_args)

    def describe(self, table: sql.TableClause) -> list[SourceColumn]:
        def columns() -> Generator[SourceColumn]:
            with self._connection() as connection:
                yield from self._columns(connection, table)

        return list(each_within(self.read_seconds, columns()))

    def columns_with_fractions(self, table: sql.TableClause) -> list[str]:
        """The names of the columns whose values are printed with a decimal point."""

        def names() -> Generator[str]:
            for column in sql.inspect(self.engine).get_columns(table.name, table.schema):
                if isinstance(column["type"], sql.Numeric | sql.Float) and column["type"].scale != 0:
                    yield column["name"]

        return list(each_within(self.read_seconds, names()))

    def without_added_offset(self, column: SourceColumn) -> SourceColumn:
        return column

    def is_on_utc(self) -> bool:
        """Whether a session that sets no zone, as the desk's own programs may not, has UTC in winter and summer."""

        def answers() -> Generator[bool]:
            with self.engine.connect() as connection:
                for midnight in ("2025-01-01 00:00:00", "2025-07-01 00:00:00"):
                    seconds = connection.exec_driver_sql(f"SELECT {self.seconds_since_1970.format(midnight)}").scalar()
                    yield seconds is not None and seconds % 86_400 == 0

        return all(list(each_within(self.read_seconds, answers())))

    def read(self, selection: Selection, max_rows: int, scratch: Path) -> Batches:
        """`scratch` is a folder in which rows may wait."""
        return each_within(self.read_seconds, self._fetched(selection.query(), max_rows, self._as_batch))

    def since(self, column: SourceColumn, value: str) -> sql.ColumnElement[bool]:
        """The column is `value` or more, or NULL. The column stands bare, so that an index on it can be used."""
        stored: sql.ColumnElement[Any] = sql.column(column.name)
        whole_day = []
        if time := _ISO_TIME.fullmatch(value):
            # A space sorts before a T, so that text of either form is found.
            value = f"{time['day']} {time['clock']}"
            if not column.kind.startswith(("datetime", "timestamp")):
                # A bare date sorts before every time of its day, and may stand for any of them.
                whole_day = [stored == self._value(time["day"])]
        return sql.or_(stored >= self._value(value), *whole_day, stored.is_(None))

    def _value(self, text: str) -> sql.ColumnElement[Any]:
        """Text, which the database takes as a value of the type that it is compared with."""
        return sql.literal(text)

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        try:
            connection = self.engine.connect()
        except (TypeError, ValueError, OSError, NotImplementedError) as error:
            raise OptionError(f"has an option that its driver cannot use: {error}") from error
        try:
            for statement in self.session:
                connection.exec_driver_sql(statement)
            yield connection
        finally:
            # A server that has sent its last row may drop the connection as idle before that row has been used.
            with suppress(DBAPIError):
                connection.close()

    def _columns(self, connection: sql.Connection, table: sql.TableClause) -> list[SourceColumn]:
        with connection.execute(sql.select(sql.text("*")).select_from(table).where(sql.false())) as no_rows:
            type_codes = [described[1] for described in no_rows.cursor.description or ()]
            return [self._column(name, code) for name, code in zip(no_rows.keys(), type_codes, strict=True)]

    def _column(self, name: str, type_code: Any) -> SourceColumn:
        return SourceColumn(name, sql.column(name))

    def _fetched(self, query: sql.Select[Any], max_rows: int, as_batch: Callable[[Sequence[Any]], Batch]) -> Batches:
        """Each batch's size is set from the one before, so that long values come a few at a time."""
        wanted = _FIRST_BATCH_ROWS
        with self._connection() as connection, connection.execution_options(stream_results=True).execute(query) as rows:
            while fetched := rows.fetchmany(min(wanted, max_rows)):
                batch = as_batch(fetched)
                would_fit = len(fetched) * BATCH_BYTES // sum(column.nbytes for column in batch)
                wanted = max(1, min(would_fit, len(fetched) * _BATCH_GROWTH))
                yield batch

    def _as_batch(self, rows: Sequence[Any]) -> Batch:
        return [self._as_text(values) for values in zip(*rows, strict=True)]

    def _as_text(self, values: Sequence[object]) -> pa.Array:
        if not set(map(type, values)) <= {str, type(None)}:
            values = [printed(value) for value in values]
        return pa.array(values, pa.string())


def printed(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex().upper()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
