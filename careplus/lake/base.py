"""What both kinds of lake offer."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from careplus.exceptions import ConflictError

if TYPE_CHECKING:
    import pyarrow as pa

# As the etag that a write expects: there is no object yet.
ABSENT = ""
# Within the shortest time limit of a Lambda.
_UPDATE_SECONDS = 240
# The longest pause, as a number of tries' durations. About that many writers can take turns without colliding.
_WIDEST_BACKOFF = 128
_LONGEST_PAUSE_SECONDS = 15


@dataclass(frozen=True)
class Stored:
    """`etag` is opaque. `modified` is UTC in whole seconds, without a zone, like every time that we store."""

    key: str
    size: int
    etag: str
    modified: datetime


@dataclass(frozen=True)
class Earlier:
    """A version that the store itself keeps of an object that was replaced or deleted."""

    key: str
    version_id: str
    modified: datetime


class Lake(ABC):
    """Every write is atomic: a reader sees the old object or the new one."""

    @abstractmethod
    def url(self, key: str = "") -> str:
        """A path or an s3:// address."""

    @abstractmethod
    def list(self, prefix: str) -> Iterator[Stored]:
        """Every object below a prefix that ends in "/"."""

    def list_or_errors(self, prefix: str) -> Iterator[Stored | OSError]:
        """As `list`, but an object or a folder that cannot be read is an error in its place, and hides no other."""
        return self.list(prefix)

    @abstractmethod
    def stat(self, key: str) -> Stored | None: ...

    @abstractmethod
    def open(self, key: str, etag: str | None = None, part: range | None = None) -> BinaryIO:
        """A forward-only stream, of at least the bytes of `part`. ConflictError if it is gone or has another `etag`."""

    @abstractmethod
    def read(self, key: str) -> tuple[bytes, str] | None:
        """A small object's content and etag."""

    @abstractmethod
    def write(self, key: str, content: bytes, *, expect: str | None = None) -> str:
        """Returns the etag. ConflictError unless the present etag is `expect` (ABSENT: there is no object)."""

    @abstractmethod
    def upload(self, key: str, path: Path) -> Stored:
        """Copy a file of any size in. A raw object that this replaces is kept as an earlier version."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def move(self, source: Stored, key: str) -> None:
        """`key` must be one that only this version of `source` is moved to. ConflictError if that version is gone."""

    @abstractmethod
    def arrival(self, dropped: Stored, now: datetime) -> tuple[datetime, str]:
        """When an object that someone else wrote arrived, and a mark that tells it from others of that second."""

    @abstractmethod
    def read_parquet(self, keys: Sequence[str], columns: Sequence[str]) -> "pa.Table":
        """Some columns of Parquet objects, without fetching the others. OSError if one cannot be read."""

    @abstractmethod
    def key_of(self, url: str) -> str | None:
        """The key at a resolved path or an s3:// address, or None if that is outside the lake."""

    @abstractmethod
    def check_exists(self) -> None:
        """Raises SettingError where a mistyped place would otherwise pass for an empty lake."""

    def staging(self, scratch: Path) -> AbstractContextManager[Path]:
        """A folder for files that are written only to be uploaded. It is `scratch`, unless the lake has a nearer."""
        return nullcontext(scratch)

    def earlier_versions(self, prefix: str) -> Iterator[Earlier]:
        """A folder has none. It keeps replaced raw files as objects like any other, under versions/."""
        return iter(())

    def open_earlier(self, version: Earlier) -> BinaryIO:
        raise ConflictError(f"{self.url(version.key)} has no version {version.version_id}.")

    def destroy(self, version: Earlier) -> None:
        """For good."""
        raise ConflictError(f"{self.url(version.key)} has no version {version.version_id}.")

    def update(self, key: str, change: Callable[[bytes | None], bytes | None]) -> None:
        """Read, change and write without losing a concurrent update. `change` returns None to write nothing.

        A conflict means that another writer got through, so the tries are not counted. The pause is measured in tries,
        and doubles, so the writers spread out until there is room for each, however slow the lake or large the object.
        """
        deadline, backoff = time.monotonic() + _UPDATE_SECONDS, 1
        while (began := time.monotonic()) < deadline:
            content, etag = self.read(key) or (None, ABSENT)
            changed = change(content)
            if changed is None or changed == content:
                return
            try:
                self.write(key, changed, expect=etag)
                return
            except ConflictError:
                backoff = min(2 * backoff, _WIDEST_BACKOFF)
                time.sleep(random.uniform(0, min(backoff * (time.monotonic() - began), _LONGEST_PAUSE_SECONDS)))
        raise ConflictError(f"{self.url(key)} kept changing during {_UPDATE_SECONDS} seconds of tries to update it.")
