"""What a source is asked, and its answer: how it differs from raw."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from careplus.declarations.datasets import Dataset
from careplus.declarations.sources import Source
from careplus.exceptions import SourceError
from careplus.pipeline.erasure.erased import Erased
from careplus.pipeline.notices.notice import Notice
from careplus.pipeline.notices.store import SourceNote
from careplus.settings import Settings
from ingestion.tracker import Content, Tracker
from ingestion.window import Span

CONFIRM = "If that is intended, run again with --confirm-loss."


class HeldError(SourceError):
    """Nothing is uploaded until the source or the declaration is mended, or the notice is accepted."""

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice.advice)
        self.notice = notice


@dataclass(frozen=True)
class Request:
    """`scratch` is a folder for any files, and `staging` one for those that are written only to be uploaded.

    An audit takes nothing on the word of this host's caches.
    """

    settings: Settings
    tracker: Tracker
    span: Span
    scratch: Path
    staging: Path
    now: datetime
    # What the source's last survey left, and the ids of the notices that were accepted.
    last_note: SourceNote
    accepted: Collection[str]
    is_audit: bool = False

    @property
    def dataset(self) -> Dataset:
        return self.tracker.dataset

    @cached_property
    def erased(self) -> Erased:
        """What must not reach raw again."""
        return Erased.read(self.tracker.lake, self.dataset.name)

    @property
    def today(self) -> date:
        """By the source's own clock."""
        return self.dataset.raw_day_at(self.now)

    @property
    def source(self) -> Source:
        assert self.dataset.source
        return self.dataset.source


@dataclass(frozen=True)
class Upload:
    """A file for raw. `replaces` is what raw holds under that name now. `stamp` is set if it may change under us."""

    name: str
    day: date | None
    path: Path
    content: Content
    replaces: Content | None
    stamp: str | None = None
    # It follows the run's other files, so that a crash in between hides no row.
    goes_last: bool = False


@dataclass
class Survey:
    uploads: list[Upload] = field(default_factory=list)
    # The days for which the source has data, whether or not this run covers them.
    days: set[date] = field(default_factory=set)
    # By raw name, for what the run covers: a table's number of rows, or the source file.
    found: dict[str, int | Path] = field(default_factory=dict)
    # False if only the recent rows of a table were read, so that `days` and `found` are of those alone.
    is_whole: bool = True
    # Why nothing may be uploaded until an operator confirms.
    loss: str | None = None
    # Files that could not be read. They hold up no other.
    unreadable: list[str] = field(default_factory=list)
    # By the name of a day's file: what the change file brings of that day, in words.
    changes: dict[str, str] = field(default_factory=dict)
    # For a table: how many of its rows raw has now.
    rows_in_raw: int = 0
    # What is suspect about the source, and what it needs in order to tell that next time. The lake keeps both.
    notices: list[Notice] = field(default_factory=list)
    memory: dict[str, Any] = field(default_factory=dict)
    # Called once the uploads are in raw, but for any that were put off, so that the source can update its caches.
    after_upload: Callable[[], object] = lambda: None


def stamp(path: Path) -> str:
    """Changes with a file's content. The change time gives away a copy that keeps the modification time."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"
