"""How the `careplus` process starts. None of this touches a program that imports our packages."""

import atexit
import ctypes
import gc
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from careplus.lake.scratch import Scratch

if TYPE_CHECKING:
    from careplus.operations.sites import Site
    from careplus.settings import Settings

_WITHOUT_PANDAS = str(Path(__file__).with_name("without_pandas"))
_OBJECTS_BETWEEN_COLLECTIONS = 300_000
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # NumPy would start a thread pool for linear algebra, which nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator cannot reuse what NumPy frees, which adds some 60 MB to the peak.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _keep_freed_memory()
    # pyarrow and DuckDB import pandas wherever it is installed, only to check the types of their arguments. That
    # costs 0.2 s and 40 MB, and neither has a setting against it.
    sys.path.insert(0, _WITHOUT_PANDAS)
    # Imports make some 100,000 objects and no garbage, and by default the collector would look at them many times.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # The interpreter's last collections would walk every object of every library, for 0.1 s or more.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Cron's locale may be plain ASCII.


def _keep_freed_memory() -> None:
    """glibc would hand each chunk's memory back to the system and fetch it again, which adds 5% to cleaning."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    """All temporary files go in one folder, which the next command clears if this one is killed."""
    with suppress(OSError):  # With no room there, `status` must still work.
        scratch = Scratch(Path(tempfile.gettempdir()))
        tempfile.tempdir = str(scratch.path)
    yield


def site_to_query(settings: "Settings") -> "Site":
    """The home's site, with pandas at hand if its engine needs it."""
    from careplus.operations.sites import open_site

    site = open_site(settings)
    if site.needs_pandas and _WITHOUT_PANDAS in sys.path:
        sys.path.remove(_WITHOUT_PANDAS)
    return site
