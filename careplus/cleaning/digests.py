"""Telling repeats from new records by 128-bit digests, so that memory does not depend on the records' size.

Among a billion different records, the chance that two share a digest is below 1 in 10^20.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import Mask, Numbers, as_mask

Digest = Callable[[Iterable[bytes]], bytes]
_BATCH = 2**16
# Each row becomes a Python object. A few at a time reuse the same memory, and let other threads have the global lock.
_ROWS_AT_A_TIME = 1024


def fast_digest(values: Iterable[bytes]) -> bytes:
    import xxhash

    return b"".join(map(xxhash.xxh3_128_digest, values))


def portable_digest(values: Iterable[bytes]) -> bytes:
    """For Glue, which has no xxhash."""
    return b"".join([hashlib.sha256(value).digest()[:16] for value in values])


class RowDigests:
    """The digests of some columns' rows, made only when they are asked for. It is indexed as their array would be."""

    def __init__(self, columns: Sequence[pa.Array], digest: Digest) -> None:
        self.columns, self._digest = columns, digest
        self._all: Numbers | None = None

    def __getitem__(self, rows: Numbers) -> Numbers:
        if self._all is not None:
            return self._all.take(rows, axis=0)
        indexes = pa.array(rows)
        return row_digests([values.take(indexes) for values in self.columns], self._digest)

    def __getstate__(self) -> dict[str, object]:
        """Only digests go to a disk or to another machine, since the columns may hold personal values in clear."""
        self.complete()
        return vars(self)

    def part(self, rows: slice) -> "RowDigests":
        part = RowDigests([values[rows] for values in self.columns], self._digest)
        part._all = None if self._all is None else self._all[rows]
        return part

    def complete(self) -> Numbers:
        """Makes them all, and lets go of the columns."""
        if self._all is None:
            self._all, self.columns = row_digests(self.columns, self._digest), ()
        return self._all


def row_digests(columns: Sequence[pa.Array], digest: Digest) -> Numbers:
    """Two 64-bit words a row. Sound text has no NUL or 0xFF byte, so those can part values and stand for NULL."""
    rows, texts, numbers = len(columns[0]), [], []
    for values in columns:
        if pa.types.is_primitive(values.type):
            numbers.append(values)
        else:
            texts.append((values.cast(pa.string()) if pa.types.is_decimal(values.type) else values).view(pa.binary()))
    if numbers:
        # A word for each value, then a bit for each that is NULL.
        packed = np.zeros((rows, len(numbers) + len(numbers) // 63 + 1), np.int64)
        for index, values in enumerate(numbers):
            values = pc.add(values, 0.0) if values.type == pa.float64() else values  # -0.0 becomes 0.0.
            whole = values.view(pa.int64()) if values.type.bit_width == 64 else values.cast(pa.int32())
            if values.null_count:
                packed[:, len(numbers) + index // 63] |= as_mask(values.is_null()).astype(np.int64) << index % 63
                whole = whole.fill_null(0)
            packed[:, index] = whole.to_numpy()
        offsets = np.arange(rows + 1, dtype=np.int32) * (8 * packed.shape[1])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(packed.reshape(-1).view(np.uint8))]
        texts.insert(0, pa.Array.from_buffers(pa.binary(), rows, buffers))
    if len(texts) > 1 or texts[0].null_count:
        texts = [pc.binary_join_element_wise(*texts, b"\0", null_handling="replace", null_replacement=b"\xff")]
    return np.frombuffer(value_digests(texts[0], digest), np.uint64).reshape(rows, 2)


def value_digests(values: pa.Array, digest: Digest) -> bytes:
    """Of a binary array that has no NULL."""
    pieces = (values[start : start + _ROWS_AT_A_TIME] for start in range(0, len(values), _ROWS_AT_A_TIME))
    return b"".join([digest(piece.to_numpy(zero_copy_only=False)) for piece in pieces])


def repeat_filter(batches: Sequence[Numbers]) -> Callable[[Numbers], Mask]:
    """A test that is true of every digest that occurs twice in `batches`, and of few others."""
    words = np.concatenate([np.zeros(0, np.uint64), *(digests[:, 1] for digests in batches)])
    words.sort()
    repeated = words[1:][words[1:] == words[:-1]].view(np.int64)
    marks = np.zeros(16 << len(repeated).bit_length(), bool)
    marks[repeated & len(marks) - 1] = True
    return lambda digests: marks.take(digests[:, 1].view(np.int64) & len(marks) - 1)


class Seen:
    """A set of digests at about 30 bytes each: a hash table with linear probing, filled a batch at a time."""

    def __init__(self) -> None:
        self._digests = np.zeros((2, 1), np.uint64)  # Number 0 marks an empty slot.
        self._slots = np.zeros(1, np.uint32)
        self._count = 1

    def add(self, digests: Numbers) -> Mask:
        """Which of them are new: in no earlier call, and not earlier in this one."""
        start, end = self._count, self._count + len(digests)
        if end > self._digests.shape[1]:
            grown = np.zeros((2, 2 * end), np.uint64)
            grown[:, :start] = self._digests[:, :start]
            self._digests = grown
        if 2 * end > len(self._slots):
            self._slots = np.zeros(1 << (2 * end).bit_length() + 2 * (end < 2**21), np.uint32)
            self._insert(1, start)
        self._digests[:, start:end], self._count = digests.T, end
        return self._insert(start, end)

    def _insert(self, start: int, end: int) -> Mask:
        slots, (low, high), wrap = self._slots, self._digests, len(self._slots) - 1
        new = np.ones(end - start, bool)
        for first in range(start, end, _BATCH):
            # Backwards, because when several take one slot the last write stays, and it must be the earliest.
            numbers = np.arange(min(first + _BATCH, end) - 1, first - 1, -1)
            places = low.take(numbers).view(np.int64) & wrap
            while len(numbers):
                free = slots.take(places) == 0
                slots[places[free]] = numbers[free]
                holders = slots.take(places)
                lost = holders != numbers
                numbers, places, holders = numbers[lost], places[lost], holders[lost]
                repeat = (low.take(holders) == low.take(numbers)) & (high.take(holders) == high.take(numbers))
                new[numbers[repeat] - start] = False
                numbers, places = numbers[~repeat], (places[~repeat] + 1) & wrap
        return new
