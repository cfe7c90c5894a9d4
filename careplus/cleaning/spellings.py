"""The ways people write one date or number. Each function gives every reading; the caller refuses to choose."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

_TIME = re.compile(
    r"(?P<day>.+?)(?:(?:T|,? at |,? +|:(?=\d\d:\d\d:))(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[AP])\.?M\.?)? ?"
    r"(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>2[0-3]|[01]?\d):?(?P<minutes>[0-5]\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +|(?<=\d)(?:st|nd|rd|th)\b", re.IGNORECASE)
_NAMED_MONTH = [form.format(name) for name in ("%b", "%B") for form in ("%d {} %Y", "{} %d %Y", "%Y {} %d", "%d {} %y")]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
_NUMBER = re.compile(r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_SWAP_MARKS, _UNGROUP = str.maketrans(".,", ",."), str.maketrans("", "", ", '")
_TYPOGRAPHY = str.maketrans("\u2019\u2212", "'-")


def times_meant(text: str, order: str | None) -> set[datetime]:
    """A time with an offset becomes UTC. One without stays as it is written."""
    found = _TIME.fullmatch(text)
    if not found:
        return set()
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] in "pP") if 1 <= hour <= 12 else -1
    micros = int((found["fraction"] or "")[:6].ljust(6, "0"))
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    try:
        local = (
            datetime(day.year, day.month, day.day, hour, minute, second, micros) for day in _days(found["day"], order)
        )
        return {time + offset if found["sign"] == "-" else time - offset for time in local}
    except (ValueError, OverflowError):
        return set()


def day_written(text: str, order: str | None) -> set[date]:
    """The calendar day as written, whatever time and offset follow it."""
    found = _TIME.fullmatch(text)
    return set(_days(found["day"], order)) if found and times_meant(text, order) else set()


@lru_cache(maxsize=8192)
def _days(text: str, order: str | None) -> frozenset[date]:
    text = re.sub(r"[\s/.,-]+", " ", _WEEKDAY.sub("", text)).strip()
    forms = ["%Y %m %d", *_NAMED_MONTH]
    forms += _ORDERS[order] if order else [*_ORDERS["dmy"], *_ORDERS["mdy"], "%y %m %d"]
    days = set()
    for form in ["%Y%m%d"] if len(text) == 8 and text.isdigit() else forms:
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    return frozenset(days)


def numbers_meant(text: str, marks: str) -> set[Decimal]:
    """`marks` lists the characters that may be the decimal mark."""
    text = text.translate(_TYPOGRAPHY)
    numbers = set()
    for mark in marks:
        written = text if mark == "." else text.translate(_SWAP_MARKS)
        if _NUMBER.fullmatch(written):
            numbers.add(Decimal(written.translate(_UNGROUP)))
    return numbers
