"""Opening the DuckDB file. A reader waits for a load, and a load waits for no reader."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from filelock import ReadWriteLock, Timeout

from careplus.exceptions import WarehouseError
from careplus.lake import Lake, layout
from careplus.lake.scratch import Scratch, clear_abandoned
from careplus.lake.waiting import wait_for

_READERS_GRACE_SECONDS = 1
_RETRY_SECONDS = 0.2

Connection = duckdb.DuckDBPyConnection


class _InUseError(WarehouseError):
    """Another program has the file open."""


class ReadOnlyLakeError(WarehouseError):
    """This user may at most read the lake."""


@contextmanager
def read_only(lake: Lake) -> Iterator[Connection]:
    """The file or, while another program has it open for writing, a copy."""
    path = Path(lake.url(layout.WAREHOUSE))
    try:
        held = _lock(lake, "warehouse")
    except ReadOnlyLakeError:
        with _as_guest(path) as connection:
            yield connection
        return
    with held as lock, ExitStack() as opened:
        wait_for("a load of the warehouse", lock.acquire_read)
        try:
            connection = opened.enter_context(connect(path, read_only=True))
        except _InUseError:
            copy = Path(opened.enter_context(TemporaryDirectory())) / path.name
            connection = opened.enter_context(connect(shutil.copyfile(path, copy), read_only=True))
        yield connection


@contextmanager
def _as_guest(path: Path) -> Iterator[Connection]:
    """For a user who cannot take our lock. DuckDB's own makes a load change a copy, and shows when one is under way."""
    with TemporaryDirectory() as spilled, ExitStack() as opened:

        def open_within(seconds: float) -> Connection:
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                with suppress(_InUseError):
                    return opened.enter_context(connect(path, read_only=True, temp_directory=spilled))
                time.sleep(_RETRY_SECONDS)
            raise Timeout(str(path))

        yield wait_for("a load of the warehouse", open_within)


def change_file[Result](lake: Lake, change: Callable[[Path], Result]) -> Result:
    """Changes the file or, while anyone reads that, a copy which then takes its place. They keep what they opened."""
    path = Path(lake.url(layout.WAREHOUSE))
    with _lock(lake, "load") as alone, _lock(lake, "warehouse") as readers:
        wait_for("another load of the warehouse", alone.acquire_write)
        with suppress(Timeout, _InUseError):
            readers.acquire_write(_READERS_GRACE_SECONDS)
            for spilled in path.parent.glob("*.duckdb.*.tmp"):
                shutil.rmtree(spilled)
            clear_abandoned(path.parent)
            return change(path)
        scratch = Scratch(path.parent)
        copy = scratch.path / path.name
        if path.exists():
            shutil.copyfile(path, copy)
        result = change(copy)
        # A log that a killed load left belongs to the old file. The copy has caught up without it.
        Path(f"{path}.wal").unlink(missing_ok=True)
        copy.replace(path)
        return result


def discard(lake: Lake) -> None:
    """Deleted rows stay in the file's free blocks, so only a new file is without them."""
    with _lock(lake, "load") as alone:
        wait_for("a load of the warehouse", alone.acquire_write)
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(lake.url(layout.WAREHOUSE)).parent)


def _lock(lake: Lake, name: str) -> closing[ReadWriteLock]:
    """DuckDB's own lock fails instead of waiting. The system frees this one when its holder dies."""
    try:
        Path(lake.url("control")).mkdir(parents=True, exist_ok=True)
        return closing(ReadWriteLock(lake.url(f"control/{name}.lock"), is_singleton=False))
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS):
            raise
        cause = f"The warehouse needs a load, and this user may not write {error.filename}."
        raise ReadOnlyLakeError(f"{cause} Have the lake's owner run: careplus run") from error


@contextmanager
def connect(path: Path | str, read_only: bool = False, **options: str) -> Iterator[Connection]:
    settings: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False, **options}
    if isinstance(path, Path):
        path.parent.mkdir(exist_ok=True)
        # Processes that spill to disk would otherwise write the same files.
        settings.setdefault("temp_directory", f"{path}.{os.getpid()}.tmp")
    try:
        connection = duckdb.connect(path, read_only=read_only, config=settings)
    except duckdb.Error as error:
        cause = f"Cannot open {path}: {str(error).rstrip('.')}."
        # DuckDB has one type of error for a lock and for damage.
        if isinstance(error, duckdb.ConnectionException) or "Could not set lock" in str(error):
            raise _InUseError(f"{cause} Close any program that has it open.") from error
        if os.strerror(errno.EACCES) in str(error):
            raise WarehouseError(f"{cause} Ask the lake's owner for access.") from error
        raise WarehouseError(f"{cause} If it is damaged, delete it: it is rebuilt from the lake.") from error
    with connection:
        try:
            connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection
        except duckdb.Error as error:
            raise WarehouseError(f"{path}: {error}") from error
