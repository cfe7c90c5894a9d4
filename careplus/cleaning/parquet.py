"""Parquet as Athena and Redshift both read it."""

import uuid
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# Nothing else is left to do while the last group is written, so groups are large only once the file is.
_GROUP_SHARE, _MAX_GROUP_BYTES = 1 / 10, 16 * 2**20
_MIN_BYTES_A_COLUMN = 2**18
_BUFFER_BYTES = 2**16
_MIN_SAMPLE, _MAX_SAMPLE = 256, 1024


class ParquetFile:
    """Gathers batches into row groups, and writes each while the next fills. No other file in `folder` has its name."""

    def __init__(self, folder: Path, schema: pa.Schema) -> None:
        self.path, self.schema, self.rows = folder / f"{uuid.uuid4().hex}.parquet", schema, 0
        self._writer: pq.ParquetWriter | None = None
        self._opened = ExitStack()
        self._batches: list[pa.RecordBatch] = []
        self._bytes = self._bytes_before = 0
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] = Future()
        self._writing.set_result(None)

    def add(self, columns: Mapping[str, object], rows: int) -> None:
        """A value that is not an array stands for every row."""
        arrays = [columns[field.name] for field in self.schema]
        for index, field in enumerate(self.schema):
            if not isinstance(arrays[index], pa.Array):
                arrays[index] = pa.repeat(pa.scalar(arrays[index], field.type), rows)
        self._batches.append(pa.record_batch(arrays, schema=self.schema))
        self.rows += rows
        self._bytes += self._batches[-1].get_total_buffer_size()
        enough = max(len(self.schema) * _MIN_BYTES_A_COLUMN, self._bytes_before * _GROUP_SHARE)
        if self._bytes >= min(enough, _MAX_GROUP_BYTES):
            self._writing.result()
            self._writing = self._thread.submit(self._write, self._take_group())

    def close(self) -> None:
        self._writing.result()
        self._write(self._take_group())
        self.abandon()

    def abandon(self) -> None:
        self._thread.shutdown()
        self._opened.close()

    def _take_group(self) -> pa.Table:
        table = pa.Table.from_batches(self._batches, self.schema)
        self._bytes_before += self._bytes
        self._batches, self._bytes = [], 0
        return table

    def _write(self, table: pa.Table) -> None:
        if self._writer is None:
            # Arrow would make a system call for each page and each page's header.
            file = self._opened.enter_context(pa.output_stream(self.path, None, _BUFFER_BYTES))
            self._writer = pq.ParquetWriter(
                file,
                self.schema,
                version="1.0",  # The only one that Redshift promises to read.
                compression="snappy",
                use_dictionary=_repetitive(table),
                write_statistics=[field.name for field in self.schema if field.type != pa.string()],
                store_schema=False,  # Parquet's own types say it all, and this is a tenth of a small file's time.
            )
            self._opened.enter_context(self._writer)
        if len(table):
            self._writer.write_table(table)


def _repetitive(table: pa.Table) -> list[str]:
    """A dictionary costs time on every value, and saves nothing where most are different."""
    # Looking at an eighth of the rows costs a fraction of what it saves.
    sample = table.slice(0, min(len(table) // 8, _MAX_SAMPLE))
    if len(sample) < _MIN_SAMPLE:
        return []
    return [name for name in sample.column_names if len(sample[name].unique()) * 4 <= len(sample)]
