"""A Firehose day's declared aggregates: counts and distinct counts by field, of the rows that pass a filter."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning.parquet import ParquetFile
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import arrow_schema
from careplus.exceptions import FileError

MAX_GROUPS = 1_000_000
HELD_BYTES = 16 * 2**20
_BUCKETS = 64


class Aggregator:
    """Works out one aggregate as a day's rows pass.

    Memory holds the groups and a few batches. Distinct values wait on disk, in buckets that share no value, so that
    each bucket can be counted by itself.
    """

    def __init__(self, folder: Path, dataset: Dataset, name: str) -> None:
        self._key = f"datasets.{dataset.name}.firehose.aggregates.{name}"
        self._declared = declared = dataset.aggregates[name]
        self._by = list(declared.by)
        self._read = list(dict.fromkeys((*declared.by, *declared.distinct))) or [next(iter(dataset.stored_columns))]
        self._file = ParquetFile(folder, arrow_schema(declared.columns(dataset)))
        self._measures = ["count", *(f"distinct_{column}" for column in declared.distinct)]
        self._totals = self._file.schema.empty_table().select([*self._by, *self._measures])
        self._held = [arrow_schema(dataset.stored_columns).empty_table().select(self._read)]
        self._held_bytes = 0
        self._spill = (folder / f"aggregate-{name}.values").open("w+b")
        self._spilled: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)

    def add(self, rows: pa.RecordBatch) -> None:
        table, passes = pa.table(rows.select(self._read)), None
        for column, wanted in self._declared.where.items():
            values = pa.array(wanted if isinstance(wanted, tuple) else [wanted]).cast(rows[column].type)
            among = pc.is_in(rows[column], values)
            passes = among if passes is None else pc.and_(passes, among)
        self._held.append(table if passes is None else table.filter(passes))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= HELD_BYTES:
            for column, pairs in self._count_held():
                self._spill_pairs(column, pairs)

    def finish(self) -> Path:
        has_spilled = bool(self._spilled)
        for column, pairs in self._count_held():
            if has_spilled:
                self._spill_pairs(column, pairs)
            else:
                self._count(f"distinct_{column}", pairs)
        for (column, _), parts in self._spilled.items():
            self._count(f"distinct_{column}", _different(pa.concat_tables(map(self._read_back, parts))))
        totals = self._totals.sort_by([(name, "ascending") for name in self._by]) if self._by else self._totals
        self._file.add({name: totals[name].combine_chunks() for name in totals.column_names}, len(totals))
        self._file.close()
        return self._file.path

    def close(self) -> None:
        self._file.abandon()
        self._spill.close()

    def _count_held(self) -> Iterator[tuple[str, pa.Table]]:
        """Yields each distinct column's different values in each group."""
        held = pa.concat_tables(self._held).combine_chunks()
        self._held, self._held_bytes = [held.schema.empty_table()], 0
        self._count("count", held)
        for column in self._declared.distinct:
            pairs = _different(held.select(list(dict.fromkeys((*self._by, column)))))
            yield column, pairs.filter(pairs[column].is_valid())

    def _count(self, measure: str, rows: pa.Table) -> None:
        """Add the number of rows in each group to its total."""
        counted = rows.group_by(self._by, use_threads=False).aggregate([([], "count_all")])
        numbers = {name: np.zeros(len(counted), np.int64) for name in self._measures} | {measure: counted["count_all"]}
        both = pa.concat_tables([self._totals, pa.table({name: counted[name] for name in self._by} | numbers)])
        sums = both.group_by(self._by, use_threads=False).aggregate([(name, "sum") for name in self._measures])
        self._totals = pa.table({name: sums[name if name in self._by else f"{name}_sum"] for name in both.column_names})
        if len(self._totals) > MAX_GROUPS:
            raise FileError(
                f"has more than {MAX_GROUPS:,} groups for {self._key}, the limit. Use coarser `by` columns."
            )

    def _spill_pairs(self, column: str, pairs: pa.Table) -> None:
        encoded = pairs[column].combine_chunks().cast(pa.string()).view(pa.binary()).dictionary_encode()
        hashes = np.fromiter(map(zlib.crc32, encoded.dictionary.to_numpy(zero_copy_only=False)), np.uint32)
        buckets = (hashes % _BUCKETS).astype(np.uint8).take(encoded.indices.to_numpy())
        pairs, start = pairs.take(buckets.argsort(kind="stable")), 0
        for bucket, size in enumerate(np.bincount(buckets).tolist()):
            if size:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, pairs.schema) as stream:
                    stream.write_table(pairs.slice(start, size))
                self._spilled[column, bucket].append((self._spill.tell(), self._spill.write(sink.getvalue())))
                start += size

    def _read_back(self, part: tuple[int, int]) -> pa.Table:
        self._spill.seek(part[0])
        return pa.ipc.open_stream(self._spill.read(part[1])).read_all()


def _different(rows: pa.Table) -> pa.Table:
    return rows.group_by(rows.column_names, use_threads=False).aggregate([])
