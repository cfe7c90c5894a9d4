"""Where cleaned rows and findings go: scratch files that the caller publishes once the whole file has passed."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa

from careplus.cleaning.findings import Findings
from careplus.cleaning.judge import Judged
from careplus.cleaning.parquet import ParquetFile
from careplus.cleaning.wall_times import days_in
from careplus.declarations.columns import Columns
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import CHANGE, REJECTS, arrow_schema, processed_columns
from careplus.exceptions import FileError
from careplus.lake import layout
from careplus.pipeline.raw import RawFile
from careplus.readers.arrays import Mask, stable_order

MAX_DAYS = 10_000
_SPILL_IN_MEMORY_BYTES = 2**20
_EPOCH = date(1970, 1, 1)


class Outputs:
    """All rows in one Parquet file, under the raw file's day, and all findings in another."""

    def __init__(
        self, folder: Path, dataset: Dataset, raw: RawFile, now: datetime, columns: Columns | None = None
    ) -> None:
        self.dataset, self.raw = dataset, raw
        self.rows = ParquetFile(folder, arrow_schema(columns or processed_columns(dataset)))
        self.rejects = ParquetFile(folder, arrow_schema(REJECTS))
        # How many of the rows only say that a key has left the source.
        self.gone = 0
        # The value of each column that the rows or findings do not bring themselves.
        self.constants: dict[str, object] = {
            "dataset": dataset.name,
            "source_file": raw.name.encode(errors="replace").decode(),
            "source_day": raw.day,
            "source_modified": raw.modified,
            "rejected_at": now,
            **dict.fromkeys(CHANGE),
        }

    def add_chunk(self, chunk: Judged, is_loaded: Mask) -> None:
        rows = chunk.rows if is_loaded.all() else chunk.rows.filter(is_loaded)
        if len(rows):
            self.add_rows(rows)

    def add_rows(self, rows: pa.RecordBatch) -> None:
        self._write(self.rows, rows)

    def add_findings(self, found: Findings) -> None:
        self.rejects.add(self.constants | found.columns(), len(found.lines))

    def finish(self) -> dict[str, Path]:
        """The files to publish, by key."""
        files = {
            layout.processed_key(self.dataset, self.raw.name, self.partition()): self.rows,
            layout.rejects_key(self.dataset, self.raw.name, self.raw.day): self.rejects,
        }
        files = {key: file for key, file in files.items() if file.rows}
        for file in files.values():
            file.close()
        return {key: file.path for key, file in files.items()}

    def partition(self) -> str:
        return f"event_date={self.raw.day}"

    def close(self) -> None:
        self.rows.abandon()
        self.rejects.abandon()

    def _write(self, file: ParquetFile, rows: pa.RecordBatch) -> None:
        file.add(self.constants | dict(zip(rows.schema.names, rows.columns, strict=True)), len(rows))


class OutputsByDay(Outputs):
    """One Parquet file for each event day.

    Rows of the raw file's own day, which are nearly all, go straight out. The others wait in one scratch file,
    so that neither memory nor open files grow with the number of days.
    """

    def __init__(self, folder: Path, dataset: Dataset, raw: RawFile, now: datetime) -> None:
        super().__init__(folder, dataset, raw, now)
        self._spill = SpooledTemporaryFile(_SPILL_IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115
        # For each other day, where its batches are in the scratch file: their starts and sizes.
        self._spilled: dict[date, list[tuple[int, int]]] = defaultdict(list)

    def add_rows(self, rows: pa.RecordBatch) -> None:
        for day, part in self._by_day(rows):
            if day == self.raw.day:
                super().add_rows(part)
            else:
                start = self._spill.tell()
                size = self._spill.write(part.select(list(self.dataset.stored_columns)).serialize())
                self._spilled[day].append((start, size))
        if len(self._spilled) > MAX_DAYS:
            raise FileError(f"has records of more than {MAX_DAYS:,} different days, the limit for one file. Split it.")

    def finish(self) -> dict[str, Path]:
        files, schema = super().finish(), arrow_schema(self.dataset.stored_columns)
        for day, parts in self._spilled.items():
            file = ParquetFile(self.rows.path.parent, self.rows.schema)
            for start, size in parts:
                self._spill.seek(start)
                self._write(file, pa.ipc.read_record_batch(self._spill.read(size), schema))
            file.close()
            files[layout.processed_key(self.dataset, self.raw.name, f"event_date={day}")] = file.path
        return files

    def close(self) -> None:
        super().close()
        self._spill.close()

    def _by_day(self, rows: pa.RecordBatch) -> Iterator[tuple[date, pa.RecordBatch]]:
        if not self.dataset.event_time:
            yield self.raw.day, rows
            return
        dates = days_in(rows[self.dataset.event_time], self.dataset.report_zone).fill_null(self.raw.day)
        days = dates.view(pa.int32()).to_numpy()
        is_in_order = (days[1:] >= days[:-1]).all()
        if not is_in_order:
            order = stable_order(days)
            days, rows = days[order], rows.take(order)
        starts = [0, *(np.flatnonzero(np.diff(days)) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], len(days)], strict=True):
            yield _EPOCH + timedelta(int(days[start])), rows[start:end]
