"""The fast path for `values`: spell the usual texts, numbers and times by whole arrays, and leave it the others."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.columns import NUMBER_TYPES, TIME_TYPES, Column
from careplus.declarations.datasets import Dataset
from careplus.readers.archives.cells import Kind
from careplus.readers.archives.styles import Style
from careplus.readers.archives.values import FALSE_LEAP_DAY, SECONDS_IN_A_DAY, cell_text, read_cell
from careplus.readers.arrays import Mask, Numbers, as_mask, holds

# A number with no more digits than this is exact as a float, and has no binary noise to drop.
_EXACT_DIGITS = 15
# Between these, Arrow writes a fraction with no exponent.
_SMALLEST_FRACTION, _LARGEST_FRACTION = 1e-5, 1e9
# From either epoch, this day is before the year 10000.
_LAST_DAY = 2_950_000
_MILLISECONDS_IN_A_DAY = SECONDS_IN_A_DAY * 1000

# Some of an array's values: which they are, and their spellings.
_Spelt = tuple[Mask, pa.Array]


def cell_texts(
    dataset: Dataset, column: Column, kind: Kind, texts: pa.Array, style: Style, epoch: datetime
) -> pa.Array:
    """What `cell_text` gives for each of some cells that have one kind and style."""
    parts: list[_Spelt] = []
    if kind in (Kind.TEXT, Kind.SHARED_TEXT):
        if not holds(texts, b"_x00"):
            return texts
        is_plain = ~as_mask(pc.match_substring(texts, "_x00"))
        parts = [(is_plain, texts.filter(is_plain))]
    elif kind is Kind.NUMBER and not style.is_time:
        parts = _numbers(dataset, column, _floats(texts), style)
    elif kind is Kind.NUMBER and not style.is_duration:
        parts = _times(column, _floats(texts), style, epoch)

    is_left = np.ones(len(texts), bool)
    for is_spelt, _ in parts:
        is_left &= ~is_spelt
    if is_left.any():
        left = texts.filter(is_left).dictionary_encode()
        spelt = [cell_text(dataset, column, read_cell(kind, it, style, epoch)) for it in left.dictionary.to_pylist()]
        parts.append((is_left, pa.array(spelt, pa.string()).take(left.indices)))
    return _merged(parts)


def _floats(texts: pa.Array) -> Numbers:
    """NaN leaves a value to the plain path."""
    try:
        floats = texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return np.full(len(texts), np.nan)
    return np.where(np.isfinite(floats), floats, np.nan)


def _numbers(dataset: Dataset, column: Column, numbers: Numbers, style: Style) -> list[_Spelt]:
    if column.type == "string" and set(style.number_format) == {"0"} and style.number_format != "0":
        return []
    sizes = np.abs(numbers)
    has_fraction = numbers != np.floor(numbers)
    is_minus_zero = (numbers == 0) & np.signbit(numbers)
    is_whole = ~has_fraction & (sizes < 10**_EXACT_DIGITS) & ~is_minus_zero
    is_fraction = has_fraction & (sizes > _SMALLEST_FRACTION) & (sizes < _LARGEST_FRACTION)
    fractions = _as_text(numbers[is_fraction])
    if column.type in ("decimal", "integer"):
        is_short = pc.binary_length(fractions).to_numpy() <= _EXACT_DIGITS
        fractions = fractions.filter(is_short)
        is_fraction[is_fraction] = is_short
    if column.type in NUMBER_TYPES and dataset.decimal_mark not in (None, "."):
        fractions = pc.replace_substring(fractions, ".", dataset.decimal_mark)
    return [(is_whole, _as_text(numbers[is_whole].astype(np.int64))), (is_fraction, fractions)]


def _times(column: Column, days: Numbers, style: Style, epoch: datetime) -> list[_Spelt]:
    if column.type in TIME_TYPES and column.time_format:
        return []
    is_usual = (days > FALSE_LEAP_DAY) & (days < _LAST_DAY)
    fractions, whole_days = np.modf(np.where(is_usual, days, 0))
    since_midnight = np.rint(fractions * SECONDS_IN_A_DAY * 1000)
    milliseconds = (whole_days * _MILLISECONDS_IN_A_DAY + since_midnight).astype(np.int64)
    times = np.datetime64(epoch, "ms") + milliseconds.view("timedelta64[ms]")

    shows_only_days = column.type == "date" or "h" not in style.number_format.lower()
    is_day = (milliseconds % _MILLISECONDS_IN_A_DAY == 0) & shows_only_days
    has_fraction = milliseconds % 1000 != 0
    units = {"D": is_usual & is_day, "s": is_usual & ~is_day & ~has_fraction, "us": is_usual & has_fraction}
    return [(is_in, _as_text(times[is_in].astype(f"datetime64[{unit}]"))) for unit, is_in in units.items()]


def _as_text(values: Numbers) -> pa.Array:
    return pa.array(values).cast(pa.string())


def _merged(parts: list[_Spelt]) -> pa.Array:
    filled = [(is_spelt, texts) for is_spelt, texts in parts if len(texts)]
    if len(filled) == 1:
        return filled[0][1]
    order = np.concatenate([np.flatnonzero(is_spelt) for is_spelt, _ in filled])
    return pa.concat_arrays([texts for _, texts in filled]).take(order.argsort(kind="stable"))
