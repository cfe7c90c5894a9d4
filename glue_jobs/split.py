"""One large plain file, cleaned in parts, so that no step is left to one task.

1. The file is cut into ranges of whole records, and their lines are counted.
2. Each range is read and judged.
3. The records' digests are dealt out by key, so that each task finds the repeats among its own keys.
4. Each range is settled with its repeats, and written as Parquet. The driver adds up the accounting.
5. If the file passes, each task uploads its own objects.

A file that would fail is left to the plain way, which names the same cause as a local run does.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from loguru import logger

from careplus.cleaning.judge import Judge, Judged
from careplus.cleaning.repeats import Digests, Repeats, repeats_among
from careplus.cleaning.tolerance import AnyShare
from careplus.declarations.datasets import MB
from careplus.exceptions import FileError
from careplus.lake import Stored, layout
from careplus.pipeline.cleaned import Claim, Cleaned, clean
from careplus.pipeline.outputs import MAX_DAYS
from careplus.pipeline.processing import Upload
from careplus.pipeline.raw import RawFile
from careplus.pipeline.units import units_of
from careplus.readers.arrays import Numbers
from careplus.readers.ranges import CannotSplitError, Range, RangeReader
from careplus.readers.stream import check_size
from glue_jobs.place import Place, processor_at

# A task holds one part in memory, and each part is an object in the lake.
PART_BYTES = 64 * MB


class _Share(NamedTuple):
    """Some records of a part: their numbers in it, and their digests."""

    part: int
    rows: Numbers
    digests: Digests


class _Written(NamedTuple):
    cleaned: Cleaned
    contents: dict[str, bytes]


@dataclass(frozen=True)
class SplitFile:
    """It travels to the executors, which call its private methods."""

    place: Place
    claim: Claim
    judge: Judge
    now: datetime

    def clean(self, spark: Any, part_bytes: int) -> tuple[Cleaned, Upload] | None:
        """What came of the file, and how to upload its outputs. None if it must be cleaned in one piece."""
        from pyspark import StorageLevel

        context = spark.sparkContext
        try:
            reader = self._reader()
            ranges = self._find_ranges(context, reader, part_bytes)
            first_lines = accumulate((it.line_breaks for it in ranges), initial=reader.first_line)
            parts = list(enumerate(zip(ranges, first_lines, strict=False)))
            judged = context.parallelize(parts, len(parts)).mapValues(self._judge).persist(StorageLevel.DISK_ONLY)
            repeats = self._find_repeats(judged, len(parts))
            written = judged.zip(repeats).map(self._write).persist(StorageLevel.DISK_ONLY)
            summaries = written.map(lambda it: it and it.cleaned).collect()
            judged.unpersist()
            return self._added_up(summaries), lambda _: dict(written.flatMap(self._upload).collect())
        except (CannotSplitError, FileError) as cause:
            logger.bind(file=self.claim.entry.source_file).info(f"The file is cleaned in one piece: {cause}")
            return None

    def _reader(self) -> RangeReader:
        assert self.claim.raw
        return _reader(self.place, self.claim.dataset.name, self.claim.raw)

    def _find_ranges(self, context: Any, reader: RangeReader, part_bytes: int) -> list[Range]:
        """Part n reaches up to ends[n]. Wrong guesses are rare, and each round proves at least one more."""
        count = -(-(reader.size - reader.first) // part_bytes)
        ends = [reader.first + (reader.size - reader.first) * (n + 1) // count for n in range(count)]
        ranges: dict[int, Range] = {}
        starts: dict[int, int | None] = dict.fromkeys(range(count)) | {0: reader.first}
        while starts:
            tasks = [(start, ends[n - 1], ends[n]) for n, start in starts.items()]
            found = context.parallelize(tasks, len(tasks)).map(self._find_range).collect()
            if None in found:
                raise CannotSplitError("a part of it cannot be cut")
            ranges |= zip(starts, found, strict=True)
            starts = {n: ranges[n - 1].end for n in range(1, count) if ranges[n].start != ranges[n - 1].end}
        return list(ranges.values())

    def _find_range(self, task: tuple[int | None, int, int]) -> Range | None:
        start, near_start, near_end = task
        with suppress(CannotSplitError, FileError):
            reader = self._reader()
            return reader.find_range(reader.guess_start(near_start) if start is None else start, near_end)
        return None

    def _judge(self, part: tuple[Range, int]) -> list[Judged] | None:
        with suppress(FileError):
            return list(map(self.judge, self._reader().chunks(*part)))
        return None

    def _find_repeats(self, judged: Any, parts: int) -> Any:
        """For each part, one list of (rows, their repeats)."""
        shares = judged.flatMap(lambda part: self._deal(part[0], part[1], parts))
        found = shares.partitionBy(parts, int).mapPartitions(self._repeats_in)
        return found.partitionBy(parts, int).values().glom()

    def _deal(self, part: int, chunks: list[Judged] | None, hands: int) -> Iterator[tuple[int, _Share]]:
        if not chunks or chunks[0].identities is None:
            return
        columns = zip(*map(Digests.of, chunks), strict=True)
        identities, keys, rejected = (None if each[0] is None else np.concatenate(each) for each in columns)
        assert identities is not None and rejected is not None
        # The low bits place a digest within a task's own hash table.
        hand_of = ((identities if keys is None else keys)[:, 0] >> 40) % hands
        order = np.argsort(hand_of, kind="stable")
        for hand, rows in enumerate(np.split(order, hand_of[order].searchsorted(np.arange(1, hands)))):
            digests = Digests(identities[rows], None if keys is None else keys[rows], rejected[rows])
            yield hand, _Share(part, rows, digests)

    def _repeats_in(self, hand: Iterable[tuple[int, _Share]]) -> Iterator[tuple[int, tuple[Numbers, Repeats]]]:
        shares = sorted((share for _, share in hand), key=lambda share: share.part)
        found = repeats_among(self.claim.dataset, [share.digests for share in shares])
        for share, (is_distinct, is_replaced) in zip(shares, found, strict=True):
            told = ~is_distinct | is_replaced
            yield share.part, (share.rows[told], Repeats(is_distinct[told], is_replaced[told]))

    def _write(self, task: tuple[tuple[int, list[Judged] | None], list[tuple[Numbers, Repeats]]]) -> _Written | None:
        (part, chunks), found = task
        if chunks is None:
            return None
        *edges, count = accumulate(len(chunk.rejected) for chunk in chunks)
        is_distinct, is_replaced = np.ones(count, bool), np.zeros(count, bool)
        for rows, repeats in found:
            is_distinct[rows], is_replaced[rows] = repeats
        by_chunk = map(Repeats, np.split(is_distinct, edges), np.split(is_replaced, edges))
        with tempfile.TemporaryDirectory() as folder:
            # Only the whole file's share of rejects counts.
            cleaned = clean(self.claim, chunks, AnyShare(self.claim.dataset), Path(folder), self.now, by_chunk)
            contents = {layout.part_key(key, part): path.read_bytes() for key, path in cleaned.files.items()}
        return None if cleaned.error else _Written(cleaned, contents)

    def _added_up(self, parts: list[Cleaned | None]) -> Cleaned:
        sound = [part for part in parts if part]
        if len(sound) < len(parts) or sum(len(part.files) for part in sound) > MAX_DAYS:
            raise CannotSplitError("a part of it fails, or its parts have too many days")
        whole, *later = sound
        for part in later:
            whole.tally.absorb(part.tally)
            whole.note.absorb(part.note)
        processor = processor_at(self.place)
        processor.tolerance(self.claim).check_file(whole.tally)
        return replace(whole, files={}, seconds=(processor.stages.clock() - self.now).total_seconds())

    def _upload(self, written: _Written) -> Iterator[tuple[str, Stored]]:
        lake = processor_at(self.place).stages.lake
        for key, content in written.contents.items():
            yield key, Stored(key, len(content), lake.write(key, content), self.now)


@lru_cache(maxsize=1)
def _reader(place: Place, dataset_name: str, raw: RawFile) -> RangeReader:
    """An executor reads a file's top once, for all its tasks."""
    processor = processor_at(place)
    dataset = processor.config.dataset(dataset_name)
    check_size(dataset, raw.size)
    if reader := units_of(dataset).ranges(processor.stages.lake, raw):
        return reader
    raise CannotSplitError("its outputs need all of it")
