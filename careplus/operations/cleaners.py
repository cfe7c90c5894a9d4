"""Cleaning many small files on every core.

A large file's chunks are judged in threads. A small file is mostly Python's time, which threads cannot share, so
these go to processes. They only write scratch files: this process claims, publishes and records, a batch at a time.
"""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cache
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

from careplus.declarations.config import parse_config
from careplus.declarations.datasets import MB, Dataset
from careplus.exceptions import CarePlusError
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
FILES_A_TASK = 12
_BYTES_A_TASK = 4 * MB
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


class _File(NamedTuple):
    """A claimed file."""

    entry: Entry
    raw: RawFile | None


class _Started(NamedTuple):
    """`place` is the file's among those of its task."""

    claim: Claim
    task: Future[list[Cleaned | Exception]]
    place: int

    def outcome(self) -> Cleaned | BaseException:
        return self.task.exception() or self.task.result()[self.place]

    def result(self) -> Cleaned:
        outcome = self.outcome()
        if isinstance(outcome, BrokenExecutor):
            raise CarePlusError("A cleaning process was killed, perhaps for lack of memory.")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def process_all(processor: Processor, dataset: Dataset, due: list[Entry]) -> Iterator[Entry | None]:
    """As `Processor.process` on each file in turn."""
    processes = min(_MAX_PROCESSES, os.process_cpu_count() or 1)
    for can_be_shared, entries in groupby(due, lambda entry: _can_be_shared(dataset, entry)):
        names = [entry.source_file for entry in entries]
        if can_be_shared and len(names) >= ENOUGH_FILES and processes > 1:
            lake = processor.stages.lake
            assert isinstance(lake, FolderLake)
            with lake.staging() as folder:
                yield from _Cleaners(processor, dataset, processes, folder).process(names)
        else:
            yield from (processor.process(dataset, name) for name in names)


def _can_be_shared(dataset: Dataset, entry: Entry) -> bool:
    """A snapshot is judged by the one before it, and a file that has failed may be what kills a process."""
    return entry.size <= _SMALL_BYTES and not (dataset.has_snapshot_drops or entry.attempts or entry.needs_no_cleaning)


class _Cleaners:
    def __init__(self, processor: Processor, dataset: Dataset, processes: int, folder: Path) -> None:
        """The processes write all their outputs in `folder`."""
        processor.judge(dataset)  # A wrong setting stops the run before any file is claimed.
        self._processor, self._dataset, self._folder = processor, dataset, folder
        self._site = _Site(processor.stages.lake.url(), processor.config.text, processor.hash_key)
        self._pool, self._files_a_batch = process_pool(processes), processes * FILES_A_TASK
        self._is_broken = False

    def process(self, names: list[str]) -> Iterator[Entry | None]:
        """While one batch is recorded, the next is cleaned. If a process dies, this one cleans the rest."""
        waiting: deque[list[_Started]] = deque()
        left: list[str] = []
        try:
            for batch in batched(names, self._files_a_batch, strict=False):
                if self._is_broken:
                    left += batch
                else:
                    tasks = _in_tasks(self._processor.claim_all(self._dataset, batch))
                    waiting.append([started for claims in tasks for started in self._start(claims)])
                if len(waiting) > 1:
                    yield from self._finish(waiting.popleft())
            for started in waiting:
                yield from self._finish(started)
        finally:
            self._pool.shutdown(cancel_futures=True)
        yield from (self._processor.process(self._dataset, name) for name in left)

    def _start(self, claims: list[Claim]) -> list[_Started]:
        files = [_File(claim.entry, claim.raw) for claim in claims]
        try:
            task = self._pool.submit(_clean, self._site, files, self._folder)
        except BrokenExecutor as error:
            task = Future()
            task.set_exception(error)
        return [_Started(claim, task, place) for place, claim in enumerate(claims)]

    def _finish(self, batch: list[_Started]) -> list[Entry | None]:
        processor = self._processor
        self._is_broken |= any(isinstance(it.outcome(), BrokenExecutor) for it in batch)
        if not batch or any(map(self._needs_the_one_before, batch)):
            return [processor.conclude(it.claim, it.result) for it in batch]
        with ThreadPoolExecutor(_PUBLISHERS) as threads:
            decisions = list(threads.map(lambda it: processor.decide(it.claim, it.result), batch))
        return processor.record(decisions)

    def _needs_the_one_before(self, started: _Started) -> bool:
        outcome, entry = started.outcome(), started.claim.entry
        return isinstance(outcome, Cleaned) and bool(absent_columns(self._dataset, entry, outcome.tally))


def _in_tasks(claims: list[Claim]) -> list[list[Claim]]:
    tasks: list[list[Claim]] = []
    size = 0
    for claim in claims:
        if not tasks or len(tasks[-1]) == FILES_A_TASK or size + claim.entry.size > _BYTES_A_TASK:
            tasks.append([])
            size = 0
        tasks[-1].append(claim)
        size += claim.entry.size
    return tasks


def _clean(site: _Site, files: list[_File], folder: Path) -> list[Cleaned | Exception]:
    processor = _processor(site)
    claims = [Claim(processor.config.dataset(file.entry.dataset), file.entry, file.raw, None) for file in files]
    outcomes: list[Cleaned | Exception] = []
    for claim, judged in zip(claims, processor.each_judged(claims), strict=True):
        try:
            outcomes.append(processor.clean(claim, judged, folder))
        except Exception as error:  # It is this file's alone, and is recorded with it.
            outcomes.append(error)
    return outcomes


@cache
def _processor(site: _Site) -> Processor:
    return Processor(Stages(FolderLake(site.root)), parse_config(site.config_text), site.hash_key)
