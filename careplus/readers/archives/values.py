"""What one cell holds, and how that is spelt for a column. This is the plain path."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from careplus.declarations.columns import NUMBER_TYPES, TIME_TYPES, Column
from careplus.declarations.datasets import Dataset
from careplus.readers.archives.cells import Kind
from careplus.readers.archives.styles import Style

EPOCH_1900, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
# Excel counts a 29 February 1900, as this day. The epoch is right only for the days after it.
FALSE_LEAP_DAY = 60
SECONDS_IN_A_DAY = 86_400
# How a workbook spells a control character, such as the CR of a line break, and an underscore that could start one.
_ESCAPE = re.compile("_x(00[01][0-9A-Fa-f]|005[Ff])_")


class Cell(NamedTuple):
    value: Any
    number_format: str


def read_cell(kind: Kind, text: str, style: Style, epoch: datetime) -> Cell:
    """`text` is as stored, or else the shared text that the cell refers to."""
    value: Any = text
    if kind is Kind.EMPTY:
        value = None
    elif kind is Kind.NUMBER:
        value = float(text) if "." in text or "e" in text or "E" in text else int(text)
        if style.is_time:
            try:
                value = _duration(value) if style.is_duration else _time(value, epoch)
            except (OverflowError, ValueError):
                value = "#VALUE!"
    elif kind is Kind.BOOLEAN:
        value = bool(int(text))
    elif kind is Kind.ISO_TIME:
        # Imported here, since openpyxl is slow to import and few programs store a time as text.
        from openpyxl.utils.datetime import from_ISO8601

        value = from_ISO8601(text)
    return Cell(value, style.number_format)


def _time(days: float, epoch: datetime) -> datetime | time:
    """To the millisecond, which is all that Excel keeps."""
    whole_days, fraction = divmod(days, 1)
    since_midnight = timedelta(milliseconds=round(fraction * SECONDS_IN_A_DAY * 1000))
    if whole_days == 0 and since_midnight.days == 0:
        return (epoch + since_midnight).time()
    if epoch == EPOCH_1900 and 0 < days < FALSE_LEAP_DAY:
        whole_days += 1
    return epoch + timedelta(days=whole_days) + since_midnight


def _duration(days: float) -> timedelta:
    exact = timedelta(days=days)
    return timedelta(exact.days, exact.seconds, round(exact.microseconds, -3))


def cell_text(dataset: Dataset, column: Column, cell: Cell) -> str:
    """A cell's value, spelt so that the column reads it back as that value."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value) if "_x00" in value else value
    if isinstance(value, bool):
        return str(int(value)) if column.type in NUMBER_TYPES else str(value).upper()
    if isinstance(value, int | float):
        return _number_text(dataset, column, value, cell)
    if isinstance(value, datetime):
        return _time_text(column, value, cell)
    if isinstance(value, timedelta):
        return _duration_text(value)
    assert isinstance(value, date | time)
    return value.isoformat()


def _number_text(dataset: Dataset, column: Column, value: float, cell: Cell) -> str:
    text = repr(value)
    if isinstance(value, float) and column.type in ("decimal", "integer"):
        # Excel keeps 15 digits. What lies past a run of zeros or nines, as in 0.30000000000000004, is binary noise.
        shown = f"{value:.15g}"
        if len(Decimal(shown).as_tuple().digits) <= 12:
            text = shown
    if "e" in text:
        text = f"{Decimal(text):f}"
    text = text.removesuffix(".0")
    if column.type in NUMBER_TYPES:
        return text.replace(".", dataset.decimal_mark or ".")
    if column.type == "string" and text.isdigit() and re.fullmatch("0+", cell.number_format):
        return text.zfill(len(cell.number_format))  # A code, such as a postcode, that is shown with its zeros.
    return text


def _time_text(column: Column, value: datetime, cell: Cell) -> str:
    if column.type in TIME_TYPES and column.time_format:
        with suppress(ValueError):
            text = value.strftime(column.time_format)
            if datetime.strptime(text, column.time_format) == value:
                return text
    is_day = value.time() == time() and (column.type == "date" or "h" not in cell.number_format.lower())
    return value.date().isoformat() if is_day else value.isoformat(" ")


def _duration_text(value: timedelta) -> str:
    minutes, rest = divmod(abs(value), timedelta(minutes=1))
    fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
    return f"{'-' if value < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
