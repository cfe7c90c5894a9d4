"""A lake in a folder."""

import errno
import fcntl
import os
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from filelock import FileLock

from careplus.exceptions import ConflictError, LakeError, SettingError
from careplus.lake.base import ABSENT, Lake, Stored
from careplus.lake.layout import LEDGER, STATUS, version_key
from careplus.lake.scratch import Scratch, clear_abandoned

if TYPE_CHECKING:
    import pyarrow as pa

_DRAFTS = ".tmp"
_THREAD_LOCK = threading.Lock()


class FolderLake(Lake):
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).absolute()
        # DuckDB and `tempfile` take link/.. for the folder that holds the link, and the system does not.
        if self.root.resolve() != Path(os.path.normpath(self.root)).resolve():
            self.root = self.root.resolve()

    def url(self, key: str = "") -> str:
        return str(self._path(key))

    def lock(self, name: str) -> FileLock:
        """The system frees it when its holder dies, so nobody ever unlocks by hand."""
        (self.root / "control").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "control" / f"{name}.lock")

    def list(self, prefix: str) -> Iterator[Stored]:
        for found in self.list_or_errors(prefix):
            if isinstance(found, OSError):
                raise found
            yield found

    def list_or_errors(self, prefix: str) -> Iterator[Stored | OSError]:
        return _walk(str(self._path(prefix)), prefix)

    def stat(self, key: str) -> Stored | None:
        try:
            return _stored(key, self._path(key).stat())
        except FileNotFoundError:
            return None

    def open(self, key: str, etag: str | None = None, part: range | None = None) -> BinaryIO:
        try:
            file = self._path(key).open("rb")
        except FileNotFoundError as error:
            raise ConflictError(f"{self.url(key)} is gone.") from error
        if etag and _etag(os.fstat(file.fileno())) != etag:
            file.close()
            raise ConflictError(f"{self.url(key)} was replaced.")
        file.seek(part.start if part else 0)
        return file

    def read(self, key: str) -> tuple[bytes, str] | None:
        try:
            with self._path(key).open("rb") as file:
                return file.read(), _etag(os.fstat(file.fileno()))
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes, *, expect: str | None = None) -> str:
        with self._new_draft() as draft:
            draft.write_bytes(content)
            return self._put(key, draft, expect).etag

    def upload(self, key: str, path: Path) -> Stored:
        """A file in a `staging` folder is moved in, which spares a copy."""
        if str(path).startswith(f"{self.root}/{_DRAFTS}/"):
            return self._put(key, path, None)
        with self._new_draft() as draft:
            return self._put(key, shutil.copyfile(path, draft), None)

    @contextmanager
    def staging(self, scratch: Path | None = None) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._drafts()) as folder:
            yield Path(folder)

    def delete(self, key: str) -> None:
        path = self._path(key)
        with self._locked_for(key):
            path.unlink(missing_ok=True)
            if "=" in path.parent.name:
                with suppress(OSError):
                    path.parent.rmdir()

    def move(self, source: Stored, key: str) -> None:
        """A program that is still writing the file goes on writing to it in its new place, so nothing is cut off."""
        target = self._path(key)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            # A file that we may not read stays where its owner can mend it.
            self._path(source.key).open("rb").close()
            self._path(source.key).rename(target)
        except OSError as error:
            with suppress(OSError):
                target.parent.rmdir()
            if not isinstance(error, FileNotFoundError):
                raise
            raise ConflictError(f"{self.url(source.key)} is gone.") from error
        # Only its owner may set a file's time, and that may be the partner's account.
        with suppress(PermissionError):
            os.utime(target, ns=(time.time_ns(),) * 2)

    def arrival(self, dropped: Stored, now: datetime) -> tuple[datetime, str]:
        """A copied file may keep a time long past. A move is one rename, so the answer need not be repeatable."""
        return now, f"{time.time_ns():x}"

    def read_parquet(self, keys: Sequence[str], columns: Sequence[str]) -> "pa.Table":
        import pyarrow.dataset as ds

        return ds.dataset([str(self._path(key)) for key in keys], format="parquet").to_table([*columns])

    def key_of(self, url: str) -> str | None:
        path, root = Path(url), self.root.resolve()
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else None

    def check_exists(self) -> None:
        try:
            self._path(LEDGER).stat()
        except (FileNotFoundError, NotADirectoryError):
            fix = "Check the path and that it is mounted, or load some with: careplus run"
            raise SettingError(f"There is no lake with any files in {self.root}. {fix}") from None
        except OSError as error:
            raise LakeError(f"Cannot read the lake in {self.root}: {error.strerror}.") from error

    def remove_abandoned_drafts(self) -> None:
        clear_abandoned(self.root / _DRAFTS)

    def _drafts(self) -> Path:
        """A private folder for files that are about to enter the lake."""
        with _THREAD_LOCK:
            folder = self._scratch.path
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch(self.root / _DRAFTS)

    @contextmanager
    def _new_draft(self) -> Iterator[Path]:
        draft = self._drafts() / uuid.uuid4().hex
        try:
            yield draft
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def _put(self, key: str, draft: Path, expect: str | None) -> Stored:
        path = self._path(key)
        with draft.open("rb+", buffering=0) as file:
            # The file system's own clock is too coarse to tell two quick writes apart.
            os.utime(file.fileno(), ns=(time.time_ns(),) * 2)
            stored = _stored(key, os.fstat(file.fileno()))
            if not key.startswith(STATUS):
                os.fsync(file.fileno())
        with self._locked_for(key):
            is_raw = key.split("/")[1:2] == ["raw"]
            present = self.stat(key) if is_raw or expect is not None else None
            if expect is not None and expect != (present.etag if present else ABSENT):
                raise ConflictError(f"{path} was changed by someone else.")
            if present and is_raw:
                self._keep_version(present)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
        return stored

    @contextmanager
    def _locked_for(self, key: str) -> Iterator[None]:
        """Holds the lake's write lock. status/ needs none, and no sync: it is only a mirror, which the sweep mends."""
        if key.startswith(STATUS):
            yield
        else:
            # The system makes other threads and processes wait, and frees the lock when the file is closed.
            with self._write_lock.open("ab", buffering=0) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield

    @cached_property
    def _write_lock(self) -> Path:
        return Path(self.lock("write").lock_file)

    def _keep_version(self, present: Stored) -> None:
        kept = self._path(version_key(present.key, present.modified, present.etag))
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(self._path(present.key), kept)

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise LakeError(f"{key!r} points outside the lake.")
        return self.root / key


def _walk(folder: str, prefix: str) -> Iterator[Stored | OSError]:
    try:
        with os.scandir(folder) as listing:
            items = sorted(listing, key=lambda item: item.name)
    except FileNotFoundError:
        return
    except OSError as error:
        yield error
        return
    for item in items:
        try:
            if item.is_dir():
                yield from _walk(item.path, f"{prefix}{item.name}/")
            elif item.is_file():
                yield _stored(prefix + item.name, item.stat())
            elif "/inbox/" in prefix:
                yield OSError(errno.EINVAL, "It is a pipe, a device or a broken link", item.path)
        except FileNotFoundError:
            continue
        except OSError as error:
            yield error


def _etag(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns:x}-{status.st_size:x}"


def _stored(key: str, status: os.stat_result) -> Stored:
    modified = datetime.fromtimestamp(int(status.st_mtime), UTC).replace(tzinfo=None)
    return Stored(key, status.st_size, _etag(status), modified)
