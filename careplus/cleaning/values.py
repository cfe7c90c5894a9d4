"""From text to a column's type.

`_Reader.one` defines what a value means. Two faster ways come before it, and take only what they read alike: Arrow's
cast of the whole column, then the common spellings in bulk. Each distinct value that is left is read once in Python.
"""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning import bulk_times, numbers
from careplus.cleaning.text import without, without_marks
from careplus.cleaning.time_layouts import Spelling
from careplus.cleaning.times import times_meant
from careplus.cleaning.wall_times import as_instants
from careplus.declarations.columns import NUMBER_TYPES, TIME_TYPES, Column
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import arrow_type
from careplus.declarations.time_formats import normalized
from careplus.readers.arrays import Mask, as_mask, has_valid_years, offsets_and_bytes

PLACEHOLDER = "holds a placeholder such as N/A."

_LOST_DIGITS = "has been rounded to a spreadsheet's E+ form. Export it again with all its digits."
_MAX_VALUE_CHARACTERS = 400
_MISSING = re.compile(r"|null|\\n|0000-00-00(?:[ T]00:00(?::00(?:\.0+)?)?)?", re.IGNORECASE)
_PLACEHOLDERS = ("none", "nan", "nat", "n/a", "#n/a", "na")
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_CAST_SAMPLE = 32


class UnreadableError(ValueError):
    """Its message is the reason, and holds nothing of the value."""


@dataclass(frozen=True)
class Typed:
    """`values` is NULL wherever `unreadable`, which is by reason, says that the text has no one meaning."""

    values: pa.Array
    unreadable: dict[str, Mask] = field(default_factory=dict)


def convert(
    dataset: Dataset, column: Column, text: pa.Array, point_may_group: bool = False, file_day: date | None = None
) -> Typed:
    """A value's meaning never depends on its neighbours, so it is the same wherever a file is cut into chunks.

    `point_may_group` says that the file is of a kind in which 1.234 can be 1234.
    `file_day` is the raw file's day, which gives the year of a time that has none.
    """
    if markers := (*dataset.null_markers, *column.null_markers):
        text = without_marks(text, markers)
    if column.type == "string":
        return Typed(respell(column, text) if column.allowed or column.misspellings else text)
    if text.null_count == len(text):
        return Typed(pa.nulls(len(text), arrow_type(column)))

    reader = _Reader(dataset, column, point_may_group, file_day)
    if reader.may_cast and (values := _cast(column, text, dataset.zone)) is not None:
        return Typed(values)
    values = reader.in_bulk(text)
    if values.null_count == text.null_count:
        return Typed(values)
    rest = reader.one_by_one(without(text, values.is_valid()))
    return Typed(pc.coalesce(values, rest.values), rest.unreadable)


def read_value(
    dataset: Dataset, column: Column, text: str, point_may_group: bool = False, file_day: date | None = None
) -> Any:
    """One value of a column that is not text. Raises UnreadableError."""
    return _Reader(dataset, column, point_may_group, file_day).one(text)


def is_readable(dataset: Dataset, column: Column, text: str) -> bool:
    try:
        if column.type != "string":
            read_value(dataset, column, text)
    except UnreadableError as error:
        return str(error) == PLACEHOLDER
    return True


def respell(column: Column, text: pa.Array) -> pa.Array:
    """Known misspellings, and allowed values in another letter case, become the declared spelling."""
    right = {normalized(value).casefold(): value for value in column.allowed}
    right |= {normalized(wrong).casefold(): value for wrong, value in column.misspellings.items()}
    encoded = text.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    mended = [
        value if value in column.allowed else right.get(normalized(value).casefold(), value) for value in distinct
    ]
    return text if mended == distinct else pa.array(mended, pa.string()).take(encoded.indices)


@dataclass(frozen=True)
class _Reader:
    """Reads the values of one column, which is not text, in one file."""

    dataset: Dataset
    column: Column
    point_may_group: bool
    file_day: date | None

    @property
    def may_cast(self) -> bool:
        """Whether ISO times and decimal points, which are all that Arrow knows, mean here what they usually do."""
        if self.column.type in NUMBER_TYPES:
            mark = self.dataset.decimal_mark
            # Arrow takes no mark at all in an integer.
            return self.column.type == "integer" or mark == "." or not (mark or self.point_may_group)
        return not self.column.time_format

    def in_bulk(self, text: pa.Array) -> pa.Array:
        """NULL for each value that is left to `one`."""
        if self.column.type in TIME_TYPES:
            return bulk_times.read_in_bulk(self._spelling, text, arrow_type(self.column), self.file_day)
        if self.column.type in NUMBER_TYPES:
            return numbers.read_in_bulk(self.column, text, self.dataset.decimal_mark, self.point_may_group)
        return pa.nulls(len(text), arrow_type(self.column))

    def one_by_one(self, text: pa.Array) -> Typed:
        encoded = text.dictionary_encode()
        values = []
        indexes_by_reason = defaultdict(list)
        for index, value in enumerate(encoded.dictionary.to_pylist()):
            try:
                values.append(self.one(value))
            except UnreadableError as error:
                values.append(None)
                indexes_by_reason[str(error)].append(index)
        unreadable = {
            reason: as_mask(pc.is_in(encoded.indices, pa.array(indexes, pa.int32())))
            for reason, indexes in sorted(indexes_by_reason.items())
        }
        return Typed(pa.array(values, arrow_type(self.column)).take(encoded.indices), unreadable)

    def one(self, text: str) -> Any:
        text = normalized(text)
        if _MISSING.fullmatch(text):
            return None
        if text.lower() in _PLACEHOLDERS:
            raise UnreadableError(PLACEHOLDER)
        if numbers.has_lost_digits(self.column, text):
            raise UnreadableError(_LOST_DIGITS)
        meanings = self._meanings(text) if len(text) <= _MAX_VALUE_CHARACTERS else set()
        if len(meanings) > 1:
            raise UnreadableError(f"is ambiguous: it can be read in two ways. Set {self._deciding_setting(text)}.")
        value = meanings.pop() if meanings else None
        if value is not None and self.column.type in NUMBER_TYPES:
            value = numbers.fitted(self.column, value)
        if value is None:
            raise UnreadableError(self._invalid)
        return value

    def _meanings(self, text: str) -> set[Any]:
        if self.column.type == "boolean":
            return {_BOOLEANS[text.lower()]} if text.lower() in _BOOLEANS else set()
        if self.column.type in NUMBER_TYPES:
            return numbers.numbers_meant(text, self.dataset.decimal_mark, self.point_may_group)
        times = times_meant(self._spelling, text, self.file_day)
        # A date is the calendar day as written, whatever time and offset follow it.
        return {time.written.date() if self.column.type == "date" else time.utc for time in times}

    def _deciding_setting(self, text: str) -> str:
        if self.column.type in NUMBER_TYPES:
            return f'datasets.{self.dataset.name}.decimal_mark = "." or ","'
        if text.isdigit():
            return 'the column\'s time_format = "%s" or "%Y%m%d%H"'
        return f'datasets.{self.dataset.name}.date_order = "dmy", "mdy" or "ymd"'

    @property
    def _invalid(self) -> str:
        column = self.column
        if column.type == "decimal":
            return f"is not a valid decimal({column.precision},{column.scale})."
        if column.time_format:
            return f'is not a valid {column.type} of the time_format "{column.time_format}".'
        return f"is not a valid {column.type}."

    @property
    def _spelling(self) -> Spelling:
        return Spelling(self.column.time_format, self.column.month_names, self.dataset.date_order, self.dataset.zone)


def _cast(column: Column, text: pa.Array, zone: str) -> pa.Array | None:
    """The whole column by Arrow, unless it holds something that Arrow and `_Reader.one` would read differently."""
    if _arrow_is_too_lenient(column, text):
        return None
    kind = arrow_type(column)
    # Arrow takes times that all have an offset, or times of which none has.
    for target in (kind, pa.timestamp("us", "UTC")) if column.type == "timestamp" else (kind,):
        with suppress(pa.ArrowInvalid):
            # Arrow is slow to fail, as it words an error for every bad value, so a sample goes first.
            text[:_CAST_SAMPLE].cast(target)
            values = text.cast(target).view(kind)
            if not _are_in_range(column, values):
                return None
            return as_instants(values, zone) if target == pa.timestamp("us") else values
    return None


def _arrow_is_too_lenient(column: Column, text: pa.Array) -> bool:
    """It takes hexadecimal numbers, and an hour with no minutes."""
    offsets, octets = offsets_and_bytes(text)
    if not len(octets):
        return False
    if column.type in ("integer", "decimal"):
        return bool(octets.max() > ord("9"))
    if column.type == "timestamp":
        has_hour = np.diff(offsets) > len("2025-07-01")
        after_hour = octets.take(offsets[:-1] + len("2025-07-01 09"), mode="clip")
        return bool((has_hour & (after_hour != ord(":"))).any())
    return False


def _are_in_range(column: Column, values: pa.Array) -> bool:
    """Arrow takes "inf" and "nan", and the year 0."""
    if column.type == "float":
        return bool(pc.all(pc.is_finite(values)).as_py())
    if column.type in TIME_TYPES:
        return has_valid_years(values)
    return True
