"""Which records of a file repeat another, and which are replaced by a later one with their key."""

import pickle
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from careplus.cleaning.digests import RowDigests, Seen, repeat_filter
from careplus.cleaning.judge import Judged
from careplus.declarations.datasets import Dataset
from careplus.readers.arrays import Mask, Numbers

_HELD_BYTES = 128 * 2**20


class Repeats(NamedTuple):
    """For each record of a chunk: it is no duplicate, and a later record has its key."""

    is_distinct: Mask
    is_replaced: Mask


class Digests(NamedTuple):
    """All that tells of some records' repeats. See `Judged`."""

    identities: Numbers | RowDigests | None
    keys: Numbers | None
    rejected: Mask

    @classmethod
    def of(cls, chunk: Judged) -> "Digests":
        return cls(chunk.identities.complete() if chunk.identities else None, chunk.keys, chunk.rejected)


def with_repeats(dataset: Dataset, judged: Iterable[Judged]) -> Iterator[tuple[Judged, Repeats]]:
    if dataset.key:
        return _by_key(judged)
    seen = Seen()
    return ((chunk, _repeats_of_earlier(seen, Digests.of(chunk))) for chunk in judged)


def repeats_among(dataset: Dataset, batches: list[Digests]) -> list[Repeats]:
    """For batches in the file's order, which hold every record that has a key, or an identity, of theirs."""
    if dataset.key:
        return _repeats_from_the_end(batches)
    seen = Seen()
    return [_repeats_of_earlier(seen, batch) for batch in batches]


def _repeats_of_earlier(seen: Seen, batch: Digests) -> Repeats:
    assert not isinstance(batch.identities, RowDigests)
    count = len(batch.rejected)
    is_distinct = np.ones(count, bool) if batch.identities is None else seen.add(batch.identities)
    return Repeats(is_distinct, np.zeros(count, bool))


def _by_key(judged: Iterable[Judged]) -> Iterator[tuple[Judged, Repeats]]:
    """A key's last record is its newest, so nothing is sure until the file's end. Chunks wait, on disk if many."""
    held: deque[Judged] = deque()
    summaries, size = [], 0
    with tempfile.SpooledTemporaryFile(max_size=1) as spill:  # No file is made until it is written to.
        for chunk in judged:
            summaries.append(Digests(chunk.identities, chunk.keys, chunk.rejected))
            size += chunk.size()
            if size <= _HELD_BYTES:
                held.append(chunk)
            else:
                pickle.dump(chunk, spill, pickle.HIGHEST_PROTOCOL)
        spill.seek(0)
        for repeats in _repeats_from_the_end(summaries):
            yield held.popleft() if held else pickle.load(spill), repeats


def _repeats_from_the_end(summaries: list[Digests]) -> list[Repeats]:
    """`summaries` is emptied, to free their memory."""
    may_repeat = repeat_filter([keys for _, keys, _ in summaries if keys is not None])
    records_seen, keys_seen, found = Seen(), Seen(), []
    while summaries:
        identities, keys, rejected = summaries.pop()
        assert identities is not None and keys is not None
        is_distinct, is_replaced = np.ones(len(keys), bool), np.zeros(len(keys), bool)
        # Backwards, so that the last record comes first. Most keys occur once, and need no look-up.
        rows = np.flatnonzero(may_repeat(keys))[::-1]
        if len(rows):
            is_distinct[rows] = records_seen.add(identities[rows])
            rows = rows[is_distinct[rows] & ~rejected[rows]]
            is_replaced[rows] = ~keys_seen.add(keys[rows])
        found.append(Repeats(is_distinct, is_replaced))
    return found[::-1]
