"""The day of each row of a table, as a number of days since 1970."""

from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa

from careplus.cleaning.wall_times import days_in
from careplus.declarations.datasets import Dataset
from careplus.lake import layout
from careplus.readers.arrays import Mask, Numbers
from ingestion.sources.database.table import Table
from ingestion.sources.database.times import read_times
from ingestion.tracker import Tracker

_EPOCH = date(1970, 1, 1).toordinal()
# The years that a raw file's name can carry. Any other day, such as 9999-12-31, stands for "unknown".
_FIRST = date(1900, 1, 1).toordinal() - _EPOCH
_LAST = date(2099, 12, 31).toordinal() - _EPOCH
UNDATED = _LAST + 1


def day_numbers(dataset: Dataset, table: Table, columns: list[pa.Array]) -> Numbers:
    if table.day_index is None:
        return np.full(len(columns[0]), UNDATED, np.int32)
    times = read_times(dataset, table.headings[table.day_index], columns[table.day_index])
    days = days_in(times, dataset.zone).view(pa.int32()).fill_null(UNDATED).to_numpy()
    return np.where((days < _FIRST) | (days > _LAST), UNDATED, days)


def number_of(day: date | None) -> int:
    return UNDATED if day is None else day.toordinal() - _EPOCH


@lru_cache(maxsize=4096)
def day_of(number: int) -> date | None:
    return None if number == UNDATED else date.fromordinal(number + _EPOCH)


def is_between(days: Numbers, first: date | None, last: date | None) -> Mask:
    """A row with no day is within every span of days."""
    within: Mask = (days >= number_of(first or date.min)) & (days <= number_of(last or date.max))
    return within | (days == UNDATED)


def count_by_day(days: Numbers) -> dict[date | None, int]:
    numbers, counts = np.unique(days, return_counts=True)
    return {day_of(number): count for number, count in zip(numbers.tolist(), counts.tolist(), strict=True)}


def day_files(tracker: Tracker) -> dict[date | None, str]:
    """The day files that raw has. Files under other names came from elsewhere, and are left alone."""
    named = {name: layout.day_in(name) for name in tracker.stored}
    return {day: name for name, day in named.items() if name == layout.day_name(tracker.dataset, day)}
