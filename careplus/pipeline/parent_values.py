"""The values that a lookup may find in its parent dataset."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import arrow_schema, arrow_type, processed_columns
from careplus.lake import Lake
from careplus.pipeline.processed import ProcessedRows

_READERS = 8


def parent_values(lake: Lake, parent: Dataset, target: str, column: Column) -> pa.Array:
    """The distinct values of the parent's column `target`, in the type in which `column` seeks them.

    Past versions count too, or a row that leaves the parent would take the history of its children with it.
    """
    rows = ProcessedRows(lake, parent, partial(_read_leniently, lake, parent))
    kind = _sought_type(column)
    values = pa.nulls(0, kind)
    for part in rows.in_parts(rows.outputs, [target, "source_change"] if parent.keeps_history else [target]):
        # A row that only marks its key as gone or rejected was not loaded.
        loaded = part.filter(part["source_change"].is_null()) if parent.keeps_history else part
        values = pa.chunked_array([values, loaded[target].unique().cast(kind)]).unique()
    return values


def _sought_type(column: Column) -> pa.DataType:
    if column.personal:
        return pa.string()  # It seeks hashes.
    # Decimals of two scales are compared in a type that holds both.
    return pa.decimal256(76, 37) if column.type == "decimal" else arrow_type(column)


def _read_leniently(lake: Lake, parent: Dataset, keys: Sequence[str], columns: Sequence[str]) -> pa.Table:
    """With Arrow alone, as in a Lambda, and without the outputs that are gone or have an earlier type.

    Those are about to be written again, and the files that look them up are then judged again.
    """
    stored = processed_columns(parent)
    schema = arrow_schema({name: stored[name] for name in columns})

    def read(key: str) -> pa.Table:
        if found := lake.read(key):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, KeyError):
                return pq.ParquetFile(pa.BufferReader(found[0])).read(columns).select(columns).cast(schema)
        return schema.empty_table()

    with ThreadPoolExecutor(_READERS) as pool:
        return pa.concat_tables(pool.map(read, keys))
