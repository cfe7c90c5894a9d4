"""A run's log, on standard error and in a file, and its progress bar."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from loguru import logger

if TYPE_CHECKING:
    from loguru import Record

ROTATION = "10 MB"
RETENTION = "90 days"


@contextmanager
def console_log(name: str) -> Iterator[None]:
    logger.configure(handlers=[], patcher=_one_line)
    sink = logger.add(
        lambda line: print(line, end="", file=sys.stderr),
        level="INFO",
        format=f"{{time:HH:mm:ss!UTC}} <level>{{level: <7}}</level> {name}: {{message}}",
        colorize=sys.stderr.isatty(),
        # The caller reports a failure, as its last line.
        filter=lambda record: record["level"].name != "ERROR",
    )
    try:
        yield
    finally:
        logger.remove(sink)


@contextmanager
def file_log(path: Path) -> Iterator[None]:
    sink = logger.add(
        path,
        level="DEBUG",
        format="{time:YYYY-MM-DD HH:mm:ss!UTC} {level: <7} {message}",
        rotation=ROTATION,
        retention=RETENTION,
        compression="gz",
        errors="backslashreplace",
        # A traceback's variables would show the password.
        diagnose=False,
        backtrace=False,
    )
    try:
        yield
    finally:
        logger.remove(sink)


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # Its own descriptor keeps the bar alive while a driver's noise is held back.
    with os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding) as terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(file=terminal), transient=True) as bar:
            task = bar.add_task(title, total=total)
            yield lambda steps: bar.advance(task, steps)


def _one_line(record: "Record") -> None:
    """A file's name must not forge a log line or move the cursor."""
    record["message"] = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], record["message"])
