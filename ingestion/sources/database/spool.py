"""Extracts on local disk, written from batches in any order, in bounded memory."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from careplus.declarations.datasets import Dataset
from careplus.lake import layout
from careplus.readers.arrays import Numbers, offsets_and_bytes, stable_order
from ingestion.sources.database.days import day_of
from ingestion.sources.database.extract import csv_header
from ingestion.tracker import Content

_BUFFER_BYTES = 16 * 2**20


class ExtractFile:
    """Lines wait in memory until `flush`. The file is open only then, so there may be thousands of these."""

    def __init__(self, path: Path, header: bytes) -> None:
        self.path, self.rows = path, 0
        self._digest = xxhash.xxh3_128()
        self._waiting: list[bytes | memoryview] = [header]

    def add(self, lines: bytes | memoryview, rows: int) -> None:
        self._waiting.append(lines)
        self.rows += rows

    def flush(self) -> None:
        if self._waiting:
            data = b"".join(self._waiting)
            self._waiting.clear()
            self._digest.update(data)
            with self.path.open("ab") as file:
                file.write(data)

    def finish(self) -> Content:
        self.flush()
        return Content(self._digest.hexdigest(), self.rows)


class DaySpool:
    """One extract for each day."""

    def __init__(self, folder: Path, dataset: Dataset, headings: Sequence[str]) -> None:
        self.files: dict[date | None, ExtractFile] = {}
        self._folder, self._dataset, self._header = folder, dataset, csv_header(headings)
        self._waiting_bytes = 0

    def add(self, lines: pa.Array, days: Numbers) -> None:
        if not len(lines):
            return
        if (days[1:] < days[:-1]).any():
            order = stable_order(days)
            lines, days = lines.take(order), days[order]
        offsets, data = offsets_and_bytes(lines)
        edges = [0, *(np.flatnonzero(np.diff(days)) + 1).tolist(), len(days)]
        cuts = offsets[edges].tolist()
        for run, number in enumerate(days[edges[:-1]].tolist()):
            self.file(day_of(number)).add(data.data[cuts[run] : cuts[run + 1]], edges[run + 1] - edges[run])
        self._waiting_bytes += len(data)
        if self._waiting_bytes > _BUFFER_BYTES:
            for file in self.files.values():
                file.flush()
            self._waiting_bytes = 0

    def file(self, day: date | None) -> ExtractFile:
        """That of a day without rows is a header alone."""
        if day not in self.files:
            self.files[day] = ExtractFile(self._folder / layout.day_name(self._dataset, day), self._header)
        return self.files[day]
