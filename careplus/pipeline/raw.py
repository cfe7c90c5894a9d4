"""What is in raw for one unit of work."""

import hashlib
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from careplus.lake import Stored, layout


@dataclass(frozen=True)
class RawFile:
    """One raw object, or several that are cleaned as one file. `name` starts below the dataset's raw/ folder."""

    name: str
    parts: tuple[Stored, ...]
    # Set where the parts' own times are later, because an erasure wrote them again.
    arrived_at: datetime | None = None

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def modified(self) -> datetime:
        return self.arrived_at or max(part.modified for part in self.parts)

    @cached_property
    def day(self) -> date:
        return layout.day_in(self.name) or self.modified.date()

    @cached_property
    def version(self) -> str:
        """Changes whenever a part is written again."""
        parts = sorted(f"{part.key} {part.etag} {part.modified}" for part in self.parts)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
