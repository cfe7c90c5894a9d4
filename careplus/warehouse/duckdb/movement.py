"""Counting the rows that a load makes new, changes and takes away. The work follows the size of the load."""

import glob
from collections.abc import Sequence

import duckdb

from careplus.declarations.config import Config
from careplus.declarations.datasets import Dataset
from careplus.lake import Lake
from careplus.pipeline.entry import Entry
from careplus.warehouse import loading
from careplus.warehouse.dataset_views import dataset_view
from careplus.warehouse.loading import Movement
from careplus.warehouse.pending import stored_as
from careplus.warehouse.tables import quoted, standard_literal, versions_table

_BY_KEY = """
SELECT count_if(was.key IS NULL), count_if(was.content <> now.content), count_if(now.key IS NULL)
FROM {before} AS was FULL JOIN ({after}) AS now USING (key)
"""
_BY_CONTENT = """
SELECT sum(greatest(gained, 0)), 0, sum(greatest(-gained, 0))
FROM (
    SELECT sum(sign) AS gained
    FROM (SELECT content, -1 AS sign FROM {before} UNION ALL SELECT content, 1 FROM ({after}))
    GROUP BY content
)
"""


class MovementCount:
    """Made before a dataset's `due` files are loaded, and asked for its `result` after."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, lake: Lake, config: Config, dataset: Dataset, due: Sequence[Entry]
    ) -> None:
        self._connection, self._dataset, self._table = connection, dataset, versions_table(dataset)
        self._before = quoted(f"_before_{dataset.name}")
        self._of_due = f"source_file IN ({', '.join(standard_literal(stored_as(entry)[1]) for entry in due)})"
        self._was_empty = not self._count(self._table)
        if dataset.key and not dataset.has_snapshot_drops and not self._was_empty:
            self._rows = self._of_touched_keys(lake, config, due)
        elif dataset.key or dataset.has_snapshot_drops:
            self._rows = quoted(dataset.name)
        else:
            self._rows = f"(SELECT * FROM {self._table} WHERE {self._of_due})"
        connection.execute(f"CREATE TEMP TABLE {self._before} AS {self._digests()}")

    def result(self) -> Movement:
        if not self._count(self._before):
            return Movement(new=self._count(self._first_rows()))
        query = (_BY_KEY if self._dataset.key else _BY_CONTENT).format(before=self._before, after=self._digests())
        [counts] = self._connection.execute(query).fetchall()
        return Movement(*(count or 0 for count in counts))

    def _of_touched_keys(self, lake: Lake, config: Config, due: Sequence[Entry]) -> str:
        """The dataset's view, over only the keys that the due files have or had."""
        key, touched = quoted(*self._dataset.key), quoted(f"_touched_{self._dataset.name}")
        sources = [f"SELECT {key} FROM {self._table} WHERE {self._of_due}"]
        for part in loading.parts(due, config):
            if part.table == self._table:
                sources.append(f"SELECT {key} FROM {parquet_of(lake, part)}")
        self._connection.execute(f"CREATE TEMP TABLE {touched} AS {' UNION '.join(sources)}")
        # The load leaves the other files' rows as they are, so the table is searched for them only once.
        rows, others = f"{self._table} SEMI JOIN {touched} USING ({key})", quoted(f"_others_{self._dataset.name}")
        self._connection.execute(f"CREATE TEMP TABLE {others} AS SELECT * FROM {rows} WHERE NOT {self._of_due}")
        versions = f"(SELECT * FROM {others} UNION ALL SELECT * FROM {rows} WHERE {self._of_due})"
        return f"({dataset_view(self._dataset, versions).sql})"

    def _first_rows(self) -> str:
        """As many rows as `_present`. Where no key is there twice or has changed, that needs no ranking of versions."""
        dataset = self._dataset
        is_first_load = self._was_empty and dataset.keeps_history
        if is_first_load and not self._count(f"{self._table} WHERE source_observed_at IS NOT NULL"):
            keys = f"(SELECT DISTINCT hash({quoted(*dataset.key)}) FROM {self._table})"
            if self._count(keys) == self._count(self._table):
                return self._table
        return self._present()

    def _present(self) -> str:
        return f"{self._rows} WHERE source_deleted_at IS NULL" if self._dataset.marks_deletes else self._rows

    def _digests(self) -> str:
        content = f"hash({quoted(*self._dataset.stored_columns)})"
        if not self._dataset.key:
            return f"SELECT {content} AS content FROM {self._present()}"
        key = f"hash({quoted(*self._dataset.key)})"
        return f"SELECT {key} AS key, max({content}) AS content FROM {self._present()} GROUP BY 1"

    def _count(self, rows: str) -> int:
        [(count,)] = self._connection.execute(f"SELECT count(*) FROM {rows}").fetchall()
        return int(count)


def parquet_of(lake: Lake, part: loading.Part) -> str:
    paths = ", ".join(standard_literal(glob.escape(lake.url(key))) for key in part.objects)
    return f"read_parquet([{paths}], hive_partitioning = false)"
