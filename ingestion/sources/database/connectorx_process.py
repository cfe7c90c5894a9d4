"""Running ConnectorX in a process of its own, `connectorx_child.py`.

ConnectorX has no read timeout, and holds the interpreter while it waits, so in this process neither a timer nor Ctrl-C
could stop it. It also reads ahead without limit. The child saves each batch as a file as soon as it has it, so what we
have yet to take waits on disk and not in memory.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

import pyarrow as pa

from ingestion.sources.database.deadline import NoAnswerError
from ingestion.sources.database.server import Batches, ReadError

_CHILD = Path(__file__).with_name("connectorx_child.py")
# ConnectorX allocates each value apart, and frees them by the hundred. By default glibc keeps only seven at hand.
_TUNING = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=1024"}


class Request(TypedDict):
    """ConnectorX gives `rows_at_once`, and these are joined until they reach `batch_rows` or `batch_bytes`."""

    url: str
    session: list[str]
    statement: str
    rows_at_once: int
    batch_rows: int
    batch_bytes: int
    read_seconds: int


def read(request: Request, scratch: Path) -> Batches:
    pipe = subprocess.PIPE
    with (
        TemporaryDirectory(dir=scratch) as folder,
        # -P keeps the modules beside the script from hiding others. On standard error, a Rust panic fills a page.
        subprocess.Popen(
            [sys.executable, "-P", _CHILD, folder],
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            text=True,
            env=_TUNING | os.environ,
        ) as child,
    ):
        assert child.stdin
        assert child.stdout
        try:
            # Not as an argument, where other users could see the password.
            print(json.dumps(request), file=child.stdin, flush=True)
            for message in map(json.loads, child.stdout):
                if "error" in message:
                    raise ReadError(message["error"])
                path = Path(message["batch"])
                with pa.memory_map(str(path)) as file:
                    batch = pa.ipc.open_stream(file).read_next_batch()
                path.unlink()
                yield batch.columns
            status = child.wait()
        finally:
            child.kill()
    if status == -signal.SIGALRM:
        raise NoAnswerError
    if status:
        raise ReadError(f"the process that reads it ended with status {status}")
