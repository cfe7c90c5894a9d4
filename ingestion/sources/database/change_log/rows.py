"""What we need to know of a table's rows to compare them with raw: a digest of each key and of each whole row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from careplus.cleaning.digests import value_digests
from careplus.cleaning.text import without
from careplus.cleaning.values import convert
from careplus.declarations.datasets import CHANGE_HEADINGS, Dataset
from careplus.declarations.headings import fold
from careplus.declarations.rules_id import stated_form
from careplus.declarations.schema import GONE
from careplus.readers.arrays import Mask, Numbers, as_mask, damaged
from ingestion.sources.database.days import day_numbers
from ingestion.sources.database.extract import csv_lines, read_back
from ingestion.sources.database.table import Table
from ingestion.sources.database.times import read_times

NO_TIME = np.iinfo(np.int64).min
CHANGE_HEADING, _ = CHANGE_HEADINGS


@dataclass(frozen=True)
class Rows:
    """A batch of rows. One that lacks its key has its own digest as `keys`, so that it too is sent only once."""

    columns: list[pa.Array]
    lines: pa.Array
    keys: Numbers
    has_key: Mask
    digests: Numbers
    days: Numbers
    # The changed column, in milliseconds since 1970, or NO_TIME.
    changed: Numbers


class Extracted(NamedTuple):
    """Rows of a raw file, as the table would give them under its present headings, and which of them say "gone"."""

    columns: list[pa.Array]
    is_gone: Mask


class RowDescriber:
    def __init__(self, dataset: Dataset, table: Table) -> None:
        assert dataset.source
        self.dataset, self.table = dataset, table
        setting = f"datasets.{dataset.name}"
        self.key_indexes = [table.index_of(name, f"{setting}.columns.{name}.aliases") for name in dataset.key]
        changed = dataset.source.changed_column
        self.changed_index = table.index_of(changed, f"{setting}.source.changed_column") if changed else None

    @property
    def basis(self) -> list[object]:
        """All that decides how a row is described. Digests made on another basis are of no use."""
        dataset, table = self.dataset, self.table
        places = [*self.key_indexes, table.day_index, self.changed_index]
        names = [dataset.column_for(table.headings[place]) for place in places if place is not None]
        declared = [stated_form(dataset.columns[name]) for name in names if name in dataset.columns]
        spelling = [dataset.null_markers, dataset.date_order, dataset.decimal_mark, dataset.zone]
        return [table.headings, places, declared, *spelling]

    def describe(self, columns: list[pa.Array]) -> Rows:
        lines = csv_lines(columns)
        digests = _digests(lines)
        key = [
            self._typed(name, columns[index]) for name, index in zip(self.dataset.key, self.key_indexes, strict=True)
        ]
        has_key = np.logical_and.reduce([_is_filled(values) for values in key])
        keys = _digests(csv_lines([values.cast(pa.string()) for values in key]) if len(key) > 1 else key[0])
        days = day_numbers(self.dataset, self.table, columns)
        return Rows(columns, lines, np.where(has_key, keys, digests), has_key, digests, days, self._changed(columns))

    def read_extract(self, stream: BinaryIO) -> Iterator[Extracted]:
        for batch in read_back(stream):
            headings = batch.schema.names
            nothing = pa.nulls(len(batch), pa.binary())
            columns = [nothing if place is None else batch.column(place) for place in self._places_in(headings)]
            change = batch[CHANGE_HEADING] if CHANGE_HEADING in headings else nothing
            yield Extracted(columns, as_mask(pc.equal(change, GONE.encode())))

    def _places_in(self, headings: list[str]) -> list[int | None]:
        """Where each of the table's columns is in a file, which may be from before a column was added or renamed."""

        def meaning(heading: str) -> str:
            return self.dataset.column_for(heading) or fold(heading)

        by_heading = {heading: place for place, heading in enumerate(headings)}
        by_meaning = {meaning(heading): place for heading, place in by_heading.items()}
        return [by_heading.get(heading, by_meaning.get(meaning(heading))) for heading in self.table.headings]

    def _typed(self, name: str, text: pa.Array) -> pa.Array:
        """As cleaning reads it, so that two spellings which the warehouse takes for one key are one key here."""
        text = text.cast(pa.binary()).view(pa.string())
        if (is_damaged := damaged(text)) is not None:
            text = without(text, is_damaged)
        return convert(self.dataset, self.dataset.columns[name], text).values

    def _changed(self, columns: list[pa.Array]) -> Numbers:
        if self.changed_index is None:
            return np.full(len(columns[0]), NO_TIME)
        times = read_times(self.dataset, self.table.headings[self.changed_index], columns[self.changed_index])
        milliseconds: Numbers = (
            times.cast(pa.timestamp("ms"), safe=False).view(pa.int64()).fill_null(NO_TIME).to_numpy()
        )
        return milliseconds


def _is_filled(values: pa.Array) -> Mask:
    return as_mask(pc.not_equal(values, "") if pa.types.is_string(values.type) else values.is_valid())


def _digests(values: pa.Array) -> Numbers:
    if values.type != pa.binary():
        values = values.cast(pa.string()).view(pa.binary())
    digests = value_digests(values.fill_null(b""), lambda each: b"".join(map(xxhash.xxh3_64_digest, each)))
    return np.frombuffer(digests, np.uint64)
