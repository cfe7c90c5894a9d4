"""Queries on the DuckDB warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from careplus.exceptions import WarehouseError
from careplus.warehouse.engine import BATCH_ROWS, Engine, TableQuery
from careplus.warehouse.tables import quoted


class LocalEngine(Engine):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def batches(self, sql: str, native: bool = False) -> pa.RecordBatchReader:
        # A cursor of its own, so that a second query does not end this one's stream.
        cursor = self._cursor()
        reader = _ask(cursor, sql, native)

        def stream() -> Iterator[pa.RecordBatch]:
            with cursor:
                yield from reader

        return pa.RecordBatchReader.from_batches(reader.schema, stream())

    @contextmanager
    def sharing(self, views: Sequence[str]) -> Iterator[TableQuery]:
        """A temporary table hides the view of its name, even from other views, but only for its own cursor."""
        with self._cursor() as cursor:
            with _explained():
                for view in views:
                    cursor.execute(f"CREATE TEMP TABLE {quoted(view)} AS SELECT * FROM {quoted(view)}")
            yield lambda sql: _ask(cursor, sql).read_all()

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        with _explained():
            return self.connection.cursor().execute("SET enable_progress_bar = false")


def _ask(cursor: duckdb.DuckDBPyConnection, sql: str, native: bool = False) -> pa.RecordBatchReader:
    if not native:
        from careplus.warehouse.dialects import translate

        sql = translate(sql, "duckdb")
    with _explained():
        kinds = [statement.type for statement in cursor.extract_statements(sql)]
        if kinds not in ([duckdb.StatementType.SELECT], [duckdb.StatementType.EXPLAIN]):
            raise WarehouseError("Give one SELECT. The warehouse is read-only: its rows come from the raw files.")
        result = cursor.sql(sql)
        reader = result.to_arrow_reader(BATCH_ROWS)
    schema = pa.schema(map(_common, reader.schema, map(str, result.types)))

    def stream() -> Iterator[pa.RecordBatch]:
        with _explained():
            for batch in reader:
                yield batch if batch.schema == schema else batch.cast(schema)

    return pa.RecordBatchReader.from_batches(schema, stream())


def _common(field: pa.Field, duckdb_type: str) -> pa.Field:
    """The type that Athena would give. A sum of integers is a HUGEINT, which Arrow is handed as a decimal."""
    if duckdb_type == "HUGEINT" or pa.types.is_signed_integer(field.type):
        return field.with_type(pa.int64())
    if pa.types.is_floating(field.type):
        return field.with_type(pa.float64())
    if pa.types.is_timestamp(field.type) and field.type.unit != "ns":
        return field.with_type(pa.timestamp("us"))
    if pa.types.is_null(field.type) or pa.types.is_dictionary(field.type):
        return field.with_type(pa.string())
    return field


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        message = str(error).partition("\nLINE ")[0]
        raise WarehouseError(f"The query failed: {' '.join(message.split())}") from error
