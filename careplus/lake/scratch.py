"""Temporary folders that do not outlive a killed process for long."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX = "careplus-scratch-"


class Scratch:
    """A private folder in `parent`, removed when this object or the process ends.

    It is locked meanwhile. So a folder whose lock is free was left by a killed process, and the next one clears it.
    """

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(parent)
        # It gets the name that others look for only once it is locked.
        unlocked = Path(tempfile.mkdtemp(prefix=".careplus-", dir=parent))
        lock = _lock_file(unlocked)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.path = unlocked.rename(parent / f"{_PREFIX}{unlocked.name.rpartition('-')[2]}")
        weakref.finalize(self, _remove, self.path, lock, os.getpid())


def clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        # Another user's folder, or a link to anywhere, is not ours to clear. A lock that is held is an OSError too.
        with suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                with _lock_file(folder) as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)


def _lock_file(folder: Path) -> BinaryIO:
    """Every command has a scratch folder, and filelock would add a tenth to the time that the quickest take."""
    return (folder / "lock").open("ab", buffering=0)


def _remove(folder: Path, lock: BinaryIO, owner: int) -> None:
    if os.getpid() == owner:  # A forked child ends without taking its parent's folder.
        shutil.rmtree(folder, ignore_errors=True)
    lock.close()
