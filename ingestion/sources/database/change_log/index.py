"""What raw holds of each key: 37 bytes a key, in arrays sorted by the key's digest.

It is a cache. The saved copy names the raw files that it covers and their etags; whatever it lacks is read from raw.
Digests have 64 bits. Two keys that shared one, a chance of 3 in a million among 10 million keys, would still have
their changes sent, but one of them would not be marked as deleted while the other remained.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash
from loguru import logger

from careplus.declarations.datasets import Dataset
from careplus.lake import layout
from careplus.readers.arrays import Mask, Numbers, find
from ingestion.console import progress
from ingestion.sources.database.change_log.rows import Extracted, RowDescriber, Rows
from ingestion.tracker import Tracker

# Arrays of one length, by name: a line for each key, or for each row before the rows of a key are put together.
Facts = dict[str, Numbers]
_TYPES = {
    "key": np.uint64,
    "digest": np.uint64,  # The sum of its rows' digests, so that their order does not count and their number does.
    "rows": np.uint32,  # None once the key has gone.
    "has_key": np.bool_,
    "day": np.int32,
    "changed": np.int64,  # The latest time that its changed column has had.
    "raw_file": np.uint32,  # The raw file with its newest version, as a place in `KeyIndex.files`.
}
_BATCH_BYTES = 4 * 2**20
_ROWS_AT_ONCE = 2_000_000
# Raise it when a row's digest comes to be made in another way.
_VERSION = 1


def facts_of(rows: Rows, file: int | Numbers = 0, is_gone: Mask | None = None) -> Facts:
    is_present = np.ones(len(rows.keys), bool) if is_gone is None else ~is_gone
    return {
        "key": rows.keys,
        "digest": np.where(is_present, rows.digests, np.uint64(0)),
        "rows": is_present.astype(np.uint32),
        "has_key": rows.has_key,
        "day": rows.days,
        "changed": rows.changed,
        "raw_file": np.full(len(rows.keys), file, np.uint32),
    }


def taken(facts: Facts, which: Mask | Numbers) -> Facts:
    return {name: values[which] for name, values in facts.items()}


def joined(parts: Sequence[Facts]) -> Facts:
    """Empties the parts as it goes, so that memory does not double."""
    return {
        name: np.concatenate([np.zeros(0, kind), *(part.pop(name) for part in parts)]) for name, kind in _TYPES.items()
    }


class KeyIndex:
    def __init__(self, dataset: Dataset, basis: object) -> None:
        self.dataset = dataset
        self.basis = json.dumps([_VERSION, basis], sort_keys=True, default=str)
        # The etag of each raw file that it covers.
        self.files: dict[str, str] = {}
        self.facts = joined([])
        self.is_saved = False

    def __len__(self) -> int:
        return len(self.facts["key"])

    def __getitem__(self, name: str) -> Numbers:
        return self.facts[name]

    def load(self, path: Path, tracker: Tracker) -> None:
        """Takes the saved copy, unless it is damaged, has another basis, or covers a file that raw no longer has."""
        with suppress(OSError, ValueError), path.open("rb") as file:
            about, checksum = file.readline(), file.readline()
            basis, files, count = json.loads(about)
            present = {name: stored.etag for name, stored in tracker.stored.items()}
            if basis == self.basis and files.items() <= present.items():
                facts: Facts = {name: np.fromfile(file, kind, count) for name, kind in _TYPES.items()}
                if checksum == _checksum(about, facts):
                    self.facts, self.files, self.is_saved = facts, files, True

    def save(self, path: Path) -> None:
        """With no wait for the disk: a copy that a crash has damaged fails its checksum, and is made anew."""
        if not self.is_saved:
            about = json.dumps([self.basis, self.files, len(self)]).encode() + b"\n"
            path.unlink(missing_ok=True)  # Linux would flush a file that takes another's place.
            with path.open("wb") as file:
                file.writelines([about, _checksum(about, self.facts), *(self[name].data for name in _TYPES)])
            self.is_saved = True

    def catch_up(self, tracker: Tracker, describer: RowDescriber) -> None:
        """Reads the raw files that it does not cover yet."""
        lacking = sorted(name for name in tracker.stored.keys() - self.files if layout.is_extract(self.dataset, name))
        if not lacking:
            return
        logger.debug(f"Reading {len(lacking):,} raw file(s) to learn their keys.")
        parts, rows = [], 0
        for part in _facts_in_batches(describer, self._read(tracker, describer, lacking)):
            parts.append(part)
            rows += len(part["key"])
            if rows > _ROWS_AT_ONCE:
                self.absorb(joined(parts))
                parts, rows = [], 0
        self.absorb(joined(parts))

    def cover(self, name: str, etag: str) -> int:
        """Notes a raw file whose rows are about to be absorbed, and returns its number."""
        self.files[name], self.is_saved = etag, False
        return len(self.files) - 1

    def absorb(self, rows: Facts) -> None:
        """Takes in rows of the files that it covers, in any order."""
        places, is_known = find(self["key"], rows["key"])
        if is_known.any():
            rows = joined([taken(self.facts, np.unique(places[is_known])), rows])
        keys = _by_key(rows, self._ranks())
        if not len(self):
            self.facts = keys
            return
        places, is_known = find(self["key"], keys["key"])
        for name, values in keys.items():
            self.facts[name][places[is_known]] = values[is_known]
            if not is_known.all():
                self.facts[name] = np.insert(self.facts[name], places[~is_known], values[~is_known])

    def names_of(self, files: Iterable[int]) -> list[str]:
        names = list(self.files)
        return [names[number] for number in files]

    def _read(self, tracker: Tracker, describer: RowDescriber, names: list[str]) -> Iterator[tuple[int, Extracted]]:
        """The files' rows, each piece with its file's number."""
        with progress(f"{self.dataset.name}: reading raw", len(names)) as advance:
            for name in names:
                number = self.cover(name, tracker.stored[name].etag)
                # A file that is not CSV at all fails in plain sight when it is cleaned. Its rows are sent again.
                with suppress(pa.ArrowInvalid, UnicodeError), tracker.open(name) as stream:
                    yield from ((number, piece) for piece in describer.read_extract(stream))
                advance(1)

    def _ranks(self) -> Numbers:
        """For each file, its place in the order of versions. All day files share the lowest."""
        times = [layout.observed_at(self.dataset, name) or datetime.min for name in self.files]
        return np.unique(np.array(times, "datetime64[ms]"), return_inverse=True)[1].astype(np.uint32)


def _facts_in_batches(describer: RowDescriber, pieces: Iterable[tuple[int, Extracted]]) -> Iterator[Facts]:
    """Small files are described together, since most of the time that one takes alone is not spent on its rows."""
    waiting: list[tuple[int, Extracted]] = []
    size = 0
    for number, piece in pieces:
        waiting.append((number, piece))
        size += sum(column.get_total_buffer_size() for column in piece.columns)
        if size >= _BATCH_BYTES:
            yield _facts_of_pieces(describer, waiting)
            waiting, size = [], 0
    if waiting:
        yield _facts_of_pieces(describer, waiting)


def _facts_of_pieces(describer: RowDescriber, numbered: list[tuple[int, Extracted]]) -> Facts:
    numbers, pieces = zip(*numbered, strict=True)
    by_column = zip(*(piece.columns for piece in pieces), strict=True)
    rows = describer.describe([pa.concat_arrays(parts) for parts in by_column])
    files = np.repeat(numbers, [len(piece.is_gone) for piece in pieces])
    return facts_of(rows, files, np.concatenate([piece.is_gone for piece in pieces]))


def _checksum(about: bytes, facts: Facts) -> bytes:
    digest = xxhash.xxh3_128(about)
    for name in _TYPES:
        digest.update(facts[name].data)
    return digest.hexdigest().encode() + b"\n"


def _by_key(rows: Facts, ranks: Numbers) -> Facts:
    """A line for each key, in order: the sum of its rows in the newest file that has it. It uses `rows` up."""
    order = np.argsort(rows["key"])
    for name in rows:
        rows[name] = rows[name][order]
    del order
    is_first = np.ones(len(rows["key"]), bool)
    is_first[1:] = rows["key"][1:] != rows["key"][:-1]
    if is_first.all():
        return rows

    # Most keys have one row, so only the others are worked on.
    is_shared = ~is_first
    is_shared[:-1] |= ~is_first[1:]
    shared = taken(rows, is_shared)
    starts = np.flatnonzero(is_first[is_shared])
    rank = ranks[shared["raw_file"]]
    newest_rank = np.repeat(np.maximum.reduceat(rank, starts), np.diff(starts, append=len(rank)))
    is_newest = rank == newest_rank
    combined = {"changed": np.maximum.reduceat(shared["changed"], starts)}
    for name in ("digest", "rows"):
        combined[name] = np.add.reduceat(np.where(is_newest, shared[name], 0), starts)
    for name in ("day", "raw_file"):
        lowest = np.iinfo(shared[name].dtype).min
        combined[name] = np.maximum.reduceat(np.where(is_newest, shared[name], lowest), starts)
    firsts = np.flatnonzero(is_first & is_shared)
    for name, values in combined.items():
        rows[name][firsts] = values
    for name in rows:
        rows[name] = rows[name][is_first]
    return rows
