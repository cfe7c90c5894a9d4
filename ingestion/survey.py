"""How a source differs from raw."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from ingestion.tracker import Content

CONFIRM = "If that is intended, run again with --confirm-loss."


@dataclass(frozen=True)
class Upload:
    """`replaces` is what raw holds under that name now. `stamp` is set if the file may change under us."""

    name: str
    day: date | None
    path: Path
    content: Content
    replaces: Content | None
    stamp: str | None = None

    @property
    def shrinks(self) -> bool:
        return self.replaces is not None and self.content.amount < self.replaces.amount


@dataclass
class Survey:
    uploads: list[Upload] = field(default_factory=list)
    # The days for which the source has data, whether or not this run covers them.
    days: set[date] = field(default_factory=set)
    # By raw name, for what the run covers: a table's number of rows, or the source file.
    found: dict[str, int | Path] = field(default_factory=dict)
    # Why nothing may be uploaded until an operator confirms.
    loss: str | None = None
    # Files that could not be read. They hold up no other.
    unreadable: list[str] = field(default_factory=list)


def stamp(path: Path) -> str:
    """Changes with a file's content. The change time gives away a copy that keeps the modification time."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"
