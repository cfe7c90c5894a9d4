"""What one run is asked to cover."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from careplus.exceptions import SettingError


class RelativeDay(date):
    """Today or yesterday. As a date it is that day in UTC, and `settled` makes it a dataset's own."""

    days_ago: int

    @classmethod
    def before(cls, today: date, days_ago: int) -> "RelativeDay":
        day = cls.fromordinal(today.toordinal() - days_ago)
        day.days_ago = days_ago
        return day

    def __reduce__(self) -> tuple[object, ...]:
        """A run ingests in another process, and a date is pickled without its attributes."""
        return self.before, (date.fromordinal(self.toordinal() + self.days_ago), self.days_ago)


def settled(day: date | None, today: date) -> date | None:
    """The day that was meant, where it is now `today`."""
    return today - timedelta(day.days_ago) if isinstance(day, RelativeDay) else day


@dataclass(frozen=True)
class Window:
    first: date | None = None
    through: date | None = None
    max_days: int | None = None
    confirm_loss: bool = False
    dry_run: bool = False
    compare_all: bool = False

    def __post_init__(self) -> None:
        if self.first and self.through and self.first > self.through:
            raise SettingError(f"--from {self.first} is after --through {self.through}. Swap them.")
        if self.max_days is not None and self.max_days < 1:
            raise SettingError("--max-days must be 1 or more.")

    def on(self, today: date) -> "Window":
        return replace(self, first=settled(self.first, today), through=settled(self.through, today))

    def last(self, today: date) -> date:
        last = self.through or today - timedelta(1)
        if self.first and self.first > last:
            raise SettingError(f"--from {self.first} is after yesterday, where a run ends. Give --through as well.")
        return last


@dataclass(frozen=True)
class Span:
    """The days that a run may upload. Those before `first_new` only if the lake already has them.

    `asked` is what the operator said. Nothing else limits which of a change log's known keys are kept current.
    """

    first: date
    first_new: date
    last: date
    asked: Window

    def takes(self, day: date | None, in_lake: bool) -> bool:
        return day is None or (self.first if in_lake else self.first_new) <= day <= self.last
