"""One pass over a table, which sorts its rows: those for a new day's file, and those that a change file may need."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa

from careplus.readers.arrays import Mask, Numbers, find
from ingestion.console import progress
from ingestion.sources.database.change_log.index import Facts, KeyIndex, facts_of, taken
from ingestion.sources.database.change_log.recent import NewestChange
from ingestion.sources.database.change_log.rows import RowDescriber, Rows
from ingestion.sources.database.days import count_by_day, day_files, is_between, number_of
from ingestion.sources.database.spool import DaySpool
from ingestion.sources.database.table import Since
from ingestion.survey import Request

_SET_ASIDE = pa.schema({"line": pa.binary(), "key": pa.uint64(), "changed": pa.int64()})


class Comparison:
    """A key is known if raw has it. A row of any other is new, and is late if its day's file has been written.

    A key is sent with all its rows, and whether it differs is known only once they have all been seen. So where keys
    may repeat, every row waits on disk. Otherwise only those do that raw lacks.
    """

    def __init__(self, request: Request, describer: RowDescriber, index: KeyIndex, keys_may_repeat: bool) -> None:
        self.request, self.describer, self.index = request, describer, index
        self.keys_may_repeat = keys_may_repeat
        self._folder = Path(mkdtemp(dir=request.scratch))
        self._written_days = np.array([number_of(day) for day in day_files(request.tracker)], np.int32)
        self.spool = DaySpool(Path(mkdtemp(dir=request.staging)), request.dataset, describer.table.headings)
        self.in_day_files: list[Facts] = []
        self.late: list[Facts] = []
        self.rows_on: Counter[date | None] = Counter()
        self.rows_without_key = 0
        self.newest_change = NewestChange(request.now)
        # For each known key, what the table has now.
        self.digests = np.zeros(len(index), np.uint64)
        self.rows = np.zeros(len(index), np.uint32)
        self._is_asked_for = is_between(index["day"], request.span.asked.first, request.span.asked.through)

    def read(self, since: Since | None) -> None:
        with (
            progress(f"{self.request.dataset.name}: reading") as advance,
            closing(self.describer.table.batches(self._folder, since)) as batches,
            pa.OSFile(str(self._folder / "set-aside"), "wb") as file,
            pa.ipc.new_stream(file, _SET_ASIDE) as set_aside,
        ):
            for columns in batches:
                if len(columns[0]):
                    rows = self.describer.describe(list(columns))
                    places, is_known = find(self.index["key"], rows.keys)
                    self._sort(rows, places, is_known)
                    if self.index.files:
                        set_aside.write_batch(self._to_set_aside(rows, places, is_known))
                    advance(len(rows.keys))

    def rows_of(self, sorted_keys: Numbers) -> Iterator[pa.RecordBatch]:
        """Every row of these keys, in the table's order."""
        with pa.memory_map(str(self._folder / "set-aside")) as file:
            for batch in pa.ipc.open_stream(file):
                _, is_wanted = find(sorted_keys, batch["key"].to_numpy())
                if is_wanted.any():
                    yield batch.filter(is_wanted)

    def differing(self) -> Mask:
        """Which known keys the table has with other rows than raw. That includes a key that has come back."""
        differs: Mask = (self.rows > 0) & (self.digests != self.index["digest"]) & self._is_asked_for
        return differs

    def expected(self) -> Mask:
        """Which known keys the table should have. Before the source's `start`, it is not expected to keep any."""
        index = self.index
        is_expected: Mask = (index["rows"] > 0) & index["has_key"]
        return is_expected & is_between(index["day"], self._start(), None)

    def missing(self) -> Mask:
        """Which of those it lacks. Only a read of the whole table can tell."""
        is_missing: Mask = self.expected() & (self.rows == 0)
        return is_missing

    def gone(self) -> Mask:
        return self.missing() & self._is_asked_for

    def _start(self) -> date | None:
        start, asked = self.request.source.start, self.request.span.asked.first
        return min(start, asked) if start and asked else start

    def _to_set_aside(self, rows: Rows, places: Numbers, is_known: Mask) -> pa.RecordBatch:
        batch = pa.record_batch([rows.lines, rows.keys, rows.changed], _SET_ASIDE)
        if self.keys_may_repeat:
            return batch
        is_in_raw = is_known.copy()
        is_in_raw[is_known] = self.index["digest"].take(places[is_known]) == rows.digests[is_known]
        return batch.filter(~is_in_raw)

    def _sort(self, rows: Rows, places: Numbers, is_known: Mask) -> None:
        span = self.request.span
        self.rows_on.update(count_by_day(rows.days))
        self.rows_without_key += int(np.count_nonzero(~rows.has_key))
        if self.describer.changed_index is not None:
            self.newest_change.note(rows.changed, rows.columns[self.describer.changed_index])

        np.add.at(self.digests, places[is_known], rows.digests[is_known])
        np.add.at(self.rows, places[is_known], np.uint32(1))
        self._is_asked_for[places[is_known & is_between(rows.days, span.asked.first, span.asked.through)]] = True

        is_written = np.isin(rows.days, self._written_days)
        is_late = ~is_known & is_written & is_between(rows.days, span.first, span.last)
        is_of_new_day = ~is_known & ~is_written & is_between(rows.days, span.first_new, span.last)
        if is_late.any():
            self.late.append(taken(facts_of(rows), is_late))
        if is_of_new_day.all():
            self.spool.add(rows.lines, rows.days)
            self.in_day_files.append(facts_of(rows))
        elif is_of_new_day.any():
            self.spool.add(rows.lines.filter(is_of_new_day), rows.days[is_of_new_day])
            self.in_day_files.append(taken(facts_of(rows), is_of_new_day))
