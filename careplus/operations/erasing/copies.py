"""Every object that holds a dataset's records as they came: raw files, and their earlier versions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from careplus.declarations.datasets import Dataset
from careplus.lake import Lake, layout
from careplus.lake.base import Earlier
from careplus.pipeline.erasure.matching import Matcher
from careplus.pipeline.erasure.sieve import sifting
from careplus.pipeline.erasure.text import Sifted
from careplus.readers import Origin
from careplus.readers.stream import BLOCK_BYTES

# Tells a copy from every other, and from what its key held at another time.
type Identity = tuple[str, datetime, str | None, Earlier | None]


@dataclass(frozen=True)
class Copy:
    """An object, or with `earlier` one of the versions that S3 keeps of it."""

    lake: Lake
    dataset: Dataset
    key: str
    modified: datetime
    etag: str | None = None
    earlier: Earlier | None = None

    @property
    def identity(self) -> Identity:
        return self.key, self.modified, self.etag, self.earlier

    @property
    def original_key(self) -> str:
        is_kept_version = self.key.startswith(layout.VERSIONS)
        return self.key.removeprefix(layout.VERSIONS).rpartition("/")[0] if is_kept_version else self.key

    @property
    def name(self) -> str:
        return self.original_key.removeprefix(layout.raw_prefix(self.dataset))

    @property
    def is_current(self) -> bool:
        return self.earlier is None and self.key == self.original_key

    def sifted(self, matcher: Matcher) -> AbstractContextManager[Sifted]:
        stream = self.lake.open_earlier(self.earlier) if self.earlier else self.lake.open(self.key, self.etag)
        day = layout.day_in(self.name) or self.modified.date()
        return sifting(matcher, stream, Origin(day, layout.is_extract(self.dataset, self.name)))

    def replace_with(self, path: Path) -> None:
        """S3 cannot change a version, so what is left of one becomes an object under versions/."""
        lake = self.lake
        if self.is_current:
            lake.open(self.key, self.etag).close()  # It raises if a newer file has arrived, which must not be lost.
            lake.upload(self.key, path)
        elif self.earlier:
            if self.key == self.original_key and not self._is_as_raw_is_now(path):
                lake.upload(layout.version_key(self.key, self.modified, self.earlier.version_id), path)
            lake.destroy(self.earlier)
        elif self._is_as_raw_is_now(path):
            lake.delete(self.key)
        else:
            lake.upload(self.key, path)

    def _is_as_raw_is_now(self, path: Path) -> bool:
        present = self.lake.stat(self.original_key)
        if present is None or present.size != path.stat().st_size:
            return False
        with closing(self.lake.open(present.key)) as theirs, path.open("rb") as ours:
            return all(ours.read(len(block)) == block for block in iter(lambda: theirs.read(BLOCK_BYTES), b""))


def copies(lake: Lake, dataset: Dataset) -> Iterator[Copy]:
    """Replacing a copy makes an earlier version, so each kind is listed only once those before it have been taken."""
    sent = (layout.raw_prefix(dataset), layout.inbox_prefix(dataset))
    kept = [layout.VERSIONS + prefix for prefix in sent]
    current = [Copy(lake, dataset, it.key, it.modified, it.etag) for it in lake.list(sent[0])]
    # A key's mark of deletion can be found only by its versions, so the newest change file goes first.
    changes = [copy for copy in current if layout.observed_at(dataset, copy.name)]
    yield from sorted(changes, key=lambda copy: copy.key, reverse=True)
    others = [copy for copy in current if not layout.observed_at(dataset, copy.name)]
    yield from sorted(others, key=lambda copy: (copy.modified, copy.etag or "", copy.key))
    for prefix in kept:
        yield from [Copy(lake, dataset, it.key, it.modified, it.etag) for it in lake.list(prefix)]
    for prefix in (*sent, *kept):
        yield from [Copy(lake, dataset, it.key, it.modified, earlier=it) for it in lake.earlier_versions(prefix)]
