"""Other processes of a local run. They leave Ctrl-C to the run, and never outlive it."""

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from careplus.exceptions import CarePlusError


def process_pool(processes: int) -> ProcessPoolExecutor:
    # A fork has our imports already, but is not safe on macOS.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return ProcessPoolExecutor(processes, context, _start_process, (tempfile.gettempdir(),))


@contextmanager
def in_another_process[Result](name: str, task: Callable[[], Result]) -> Iterator[Future[Result]]:
    """The task runs while the block does. If the block is left early, the task is interrupted, and can tidy up."""
    with process_pool(1) as pool:
        try:
            # The pool would pickle it on another thread, while the block may be changing what it refers to.
            yield pool.submit(_interruptibly, pickle.dumps(task))
        except BrokenExecutor as error:
            cause = f"The process for {name} was killed, perhaps for lack of memory."
            raise CarePlusError(f"{cause} Nothing is lost; run it again to go on.") from error
        except BaseException:
            for process in multiprocessing.active_children():
                process.terminate()
            raise


def _interruptibly(pickled_task: bytes) -> Any:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return pickle.loads(pickled_task)()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _start_process(temporary_folder: str) -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    tempfile.tempdir = temporary_folder
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
