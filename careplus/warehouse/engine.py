"""One way to ask DuckDB, Athena or Redshift, with the same Arrow types from each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

BATCH_ROWS = 65_536
_TYPES = {
    "int64": "tinyint smallint integer int bigint int2 int4 int8",
    "double": "real float double float4 float8",
    "bool": "boolean bool",
    "date32": "date",
    "timestamp[us]": "timestamp",
}
_ARROW = {name: pa.type_for_alias(alias) for alias, names in _TYPES.items() for name in names.split()}

TableQuery = Callable[[str], pa.Table]


class Engine(ABC):
    """SQL is one query in Redshift's dialect or, with `native`, in the engine's own. Errors are WarehouseError."""

    @abstractmethod
    def batches(self, sql: str, native: bool = False) -> pa.RecordBatchReader:
        """Streams the rows in their order."""

    def table(self, sql: str, native: bool = False) -> pa.Table:
        return self.batches(sql, native).read_all()

    def rows(self, sql: str, native: bool = False) -> list[dict[str, Any]]:
        return list(self.table(sql, native).to_pylist())

    @contextmanager
    def sharing(self, views: Sequence[str]) -> Iterator[TableQuery]:
        """`table`, for many queries that read the same `views`. An engine that can do so works each out only once.

        A view comes after those that it reads.
        """
        yield self.table


def service_schema(columns: Iterable[tuple[str, str, int, int]]) -> pa.Schema:
    """From Athena's or Redshift's (name, type, precision, scale). A type that no dataset can have is text."""
    return pa.schema(
        (name, pa.decimal128(precision or 38, scale) if kind in ("decimal", "numeric") else _ARROW.get(kind, pa.utf8()))
        for name, kind, precision, scale in columns
    )
