"""Cleaning many small files on every core.

A large file's chunks are judged in threads. A small file is mostly Python's time, which threads cannot share, so
these go to processes. They only write scratch files: this process claims, publishes and records, a batch at a time.
"""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cache
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

from careplus.declarations.config import parse_config
from careplus.declarations.datasets import MB, Dataset
from careplus.lake.folder import FolderLake
from careplus.operations.processes import process_pool
from careplus.pipeline.cleaned import Claim, Cleaned
from careplus.pipeline.entry import Entry
from careplus.pipeline.notices.holds import absent_columns
from careplus.pipeline.processing import Processor
from careplus.pipeline.raw import RawFile
from careplus.pipeline.stages import Stages

# With fewer, starting the processes takes longer than they save.
ENOUGH_FILES = 40
FILES_A_BATCH = 24
_SMALL_BYTES = 8 * MB
# Each takes about 100 MB, and more would wait for the one that records.
_MAX_PROCESSES = 4
# Publishing is mostly waiting for the disk.
_PUBLISHERS = 8


class _Site(NamedTuple):
    """What another process needs to open the lake."""

    root: str
    config_text: str
    hash_key: bytes | None


class _Started(NamedTuple):
    claim: Claim
    folder: str
    cleaning: Future[Cleaned]


def process_all(processor: Processor, dataset: Dataset, due: list[Entry]) -> Iterator[Entry | None]:
    """As `Processor.process` on each file in turn."""
    processes = min(_MAX_PROCESSES, os.process_cpu_count() or 1)
    for can_be_shared, entries in groupby(due, lambda entry: _can_be_shared(dataset, entry)):
        names = [entry.source_file for entry in entries]
        if can_be_shared and len(names) >= ENOUGH_FILES and processes > 1:
            yield from _Cleaners(processor, dataset, processes).process(names)
        else:
            yield from (processor.process(dataset, name) for name in names)


def _can_be_shared(dataset: Dataset, entry: Entry) -> bool:
    """A snapshot is judged by the one before it, and a file that has failed may be what kills a process."""
    return entry.size <= _SMALL_BYTES and not (dataset.has_snapshot_drops or entry.attempts or entry.needs_no_cleaning)


class _Cleaners:
    def __init__(self, processor: Processor, dataset: Dataset, processes: int) -> None:
        processor.judge(dataset)  # A wrong setting stops the run before any file is claimed.
        self._processor, self._dataset = processor, dataset
        lake = processor.stages.lake
        assert isinstance(lake, FolderLake)
        self._drafts = lake.drafts
        self._site = _Site(lake.url(), processor.config.text, processor.hash_key)
        self._pool = process_pool(processes)
        self._is_broken = False

    def process(self, names: list[str]) -> Iterator[Entry | None]:
        """While one batch is recorded, the next is cleaned. If a process dies, this one cleans the rest."""
        waiting: deque[list[_Started]] = deque()
        left: list[str] = []
        try:
            for batch in batched(names, FILES_A_BATCH, strict=False):
                if self._is_broken:
                    left += batch
                else:
                    waiting.append(list(map(self._start, self._processor.claim_all(self._dataset, batch))))
                if len(waiting) > 1:
                    yield from self._finish(waiting.popleft())
            for started in waiting:
                yield from self._finish(started)
        finally:
            self._pool.shutdown(cancel_futures=True)
        yield from (self._processor.process(self._dataset, name) for name in left)

    def _start(self, claim: Claim) -> _Started:
        folder = tempfile.mkdtemp(dir=self._drafts)
        try:
            cleaning = self._pool.submit(_clean, self._site, claim.entry, claim.raw, folder)
        except BrokenExecutor as error:
            cleaning = Future()
            cleaning.set_exception(error)
        return _Started(claim, folder, cleaning)

    def _finish(self, batch: list[_Started]) -> list[Entry | None]:
        processor = self._processor
        self._is_broken |= any(isinstance(it.cleaning.exception(), BrokenExecutor) for it in batch)
        if not batch or any(map(self._needs_the_one_before, batch)):
            outcomes = [processor.conclude(it.claim, it.cleaning.result) for it in batch]
        else:
            with ThreadPoolExecutor(_PUBLISHERS) as threads:
                decisions = list(threads.map(lambda it: processor.decide(it.claim, it.cleaning.result), batch))
            outcomes = processor.record(decisions)
        for started in batch:
            shutil.rmtree(started.folder)
        return outcomes

    def _needs_the_one_before(self, started: _Started) -> bool:
        claim, _, cleaning = started
        return not cleaning.exception() and bool(absent_columns(self._dataset, claim.entry, cleaning.result().tally))


def _clean(site: _Site, entry: Entry, raw: RawFile | None, folder: str) -> Cleaned:
    processor = _processor(site)
    claim = Claim(processor.config.dataset(entry.dataset), entry, raw, None)
    return processor.clean(claim, processor.judged(claim), Path(folder))


@cache
def _processor(site: _Site) -> Processor:
    return Processor(Stages(FolderLake(site.root)), parse_config(site.config_text), site.hash_key)
