"""Judging a file's chunks on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

from careplus.cleaning.judge import Judged
from careplus.readers import Chunk

# More threads would wait for the one that writes, and each holds a chunk in memory.
MAX_THREADS = 4
# These keep the threads busy while the caller settles one chunk and cuts the next.
_WAITING_CHUNKS = 2


def judge_in_threads(judge: Callable[[Chunk], Judged], chunks: Iterator[Chunk]) -> Iterator[Judged]:
    """The judged chunks in order, only a few chunks ahead of the caller."""
    first = list(islice(chunks, 2))
    if len(first) < 2:
        yield from map(judge, first)
        return
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Judged]] = deque()
        for chunk in chain(first, chunks):
            pending.append(pool.submit(judge, chunk))
            if len(pending) >= threads + _WAITING_CHUNKS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
