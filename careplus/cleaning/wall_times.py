"""Whole columns between wall times and instants, as `careplus.zones` does it for one.

Arrow's own kernels would read another copy of the zones' rules than Python does, and stop at the year 2037.
"""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from careplus.readers.arrays import Numbers, as_mask
from careplus.zones import UTC, OffsetChange, offset_at, offset_changes

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_DAY = timedelta(days=1) // _MICROSECOND
# To count the times in each such period is far quicker than to find their distinct days.
_PERIOD_DAYS = 128
# No zone changed its clocks before the first. The last leaves room for Python's own arithmetic.
_FIRST_YEAR, _LAST_YEAR = 1800, 9998
_EARLIEST, _LATEST = ((time - _EPOCH) // _MICROSECOND for time in (datetime.min, datetime.max))


def instants(wall: Numbers, zone: str) -> Numbers:
    """Both are microseconds since 1970. A placeholder such as 9999-12-31 23:59 stays within the calendar."""
    if zone == UTC or not len(wall):
        return wall
    changes, offsets = _offsets(wall, zone)
    starts = [_microseconds(change.at + max(change.before, change.after)) for change in changes]
    return np.clip(wall - offsets[np.searchsorted(starts, wall, "right")], _EARLIEST, _LATEST)


def as_instants(wall: pa.Array, zone: str) -> pa.Array:
    if zone == UTC:
        return wall
    return pa.array(instants(_numbers(wall), zone), wall.type, mask=as_mask(wall.is_null()))


def as_wall_times(times: pa.Array, zone: str) -> pa.Array:
    """Dates stay as they are."""
    if zone == UTC or not len(times) or not pa.types.is_timestamp(times.type):
        return times
    utc = _numbers(times)
    changes, offsets = _offsets(utc, zone)
    starts = [_microseconds(change.at) for change in changes]
    wall = np.clip(utc + offsets[np.searchsorted(starts, utc, "right")], _EARLIEST, _LATEST)
    return pa.array(wall, pa.timestamp("us"), mask=as_mask(times.is_null()))


def days_in(times: pa.Array, zone: str) -> pa.Array:
    """The day of each instant or date."""
    return as_wall_times(times, zone).cast(pa.date32())


def _offsets(times: Numbers, zone: str) -> tuple[list[OffsetChange], Numbers]:
    """The changes that may bear on these times, and the offset before the first of them and after each."""
    periods = times // (_PERIOD_DAYS * _DAY)
    earliest = periods.min()
    first_days = (earliest + np.flatnonzero(np.bincount(periods - earliest))) * _PERIOD_DAYS
    nearby = np.concatenate([first_days - 1, first_days + _PERIOD_DAYS]).astype("datetime64[D]")
    years = np.unique(np.clip(nearby.astype("datetime64[Y]").astype(int) + 1970, _FIRST_YEAR, _LAST_YEAR)).tolist()
    changes = []
    for year in years:
        # The years between these are passed over, so each begins by stating its offset.
        new_year = datetime(year, 1, 1)
        offset = offset_at(new_year, zone)
        if year - 1 not in years:
            changes.append(OffsetChange(new_year, offset, offset))
        changes += offset_changes(zone, year)
    offsets = [changes[0].before, *(change.after for change in changes)]
    return changes, np.array([offset // _MICROSECOND for offset in offsets])


def _numbers(times: pa.Array) -> Numbers:
    numbers: Numbers = times.cast(pa.timestamp("us")).cast(pa.int64()).fill_null(0).to_numpy()
    return numbers


def _microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND
