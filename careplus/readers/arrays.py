"""Tools for text in bulk: bytes as NumPy and Arrow arrays, with no step in Python for each value."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[Any]
Mask = NDArray[np.bool_]

LF, CR, SPACE = 10, 13, 32
_PIECE_BYTES = 2**19


def pieces(octets: Numbers) -> list[Numbers]:
    """Views so small that a comparison's result is still in the processor's cache when it is used."""
    return [octets[start : start + _PIECE_BYTES] for start in range(0, len(octets), _PIECE_BYTES)]


def count_lines(data: bytes) -> int:
    """Its line breaks. `bytes.count` takes ten times as long."""
    return sum(int(np.count_nonzero(piece == LF)) for piece in pieces(np.frombuffer(data, np.uint8)))


def binary_view(offsets: Numbers, data: bytes | Numbers, is_present: Mask | None = None) -> pa.Array:
    """The bytes between each two of some 32-bit offsets, with no copy. A value that is not present must be empty."""
    validity = None if is_present is None else pa.py_buffer(np.packbits(is_present, bitorder="little"))
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [validity, pa.py_buffer(offsets), pa.py_buffer(data)])


def spread(text: pa.Array, is_present: Mask) -> pa.Array:
    """The values at the places that are marked, and NULL at the others. Arrow's `take` is slow to write NULLs."""
    if len(text) == len(is_present):
        return text
    offsets, octets = offsets_and_bytes(text)
    return binary_view(offsets.take(np.append(0, is_present.cumsum())), octets, is_present)


def slices(data: bytes, starts: Numbers, ends: Numbers) -> pa.Array:
    """A binary array of ascending ranges, copied in one call: every second value of a view on `data`."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[0:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(data)
    return pc.take(binary_view(offsets, data), np.arange(0, 2 * len(starts), 2, dtype=np.uint32), boundscheck=False)


def offsets_and_bytes(text: pa.Array) -> tuple[Numbers, Numbers]:
    """A string or binary array as NumPy views. The offsets count from the first byte returned."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return np.zeros(len(text) + 1, np.int32), np.zeros(0, np.uint8)
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bounds - bounds[0] if bounds[0] else bounds, np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]


def as_mask(flags: pa.Array) -> Mask:
    """NULL counts as false."""
    validity, values = flags.buffers()
    if not len(flags):
        return np.zeros(0, bool)
    size = (flags.offset + len(flags) + 7) // 8
    bits = np.frombuffer(values, np.uint8, size)
    if flags.null_count:
        bits = bits & np.frombuffer(validity, np.uint8, size)
    # Arrow's own `to_numpy` unpacks one bit at a time, and takes up to seven times as long.
    return np.unpackbits(bits, count=flags.offset + len(flags), bitorder="little")[flags.offset :].view(bool)


def has_valid_years(times: pa.Array) -> bool:
    """Whether all of some dates or timestamps are in the years 1 to 9999, as Python's must be. Arrow's need not."""
    try:
        pc.min_max(times).as_py()
    except OverflowError:
        return False
    return True


def matches(text: pa.Array, pattern: str) -> Mask:
    """RE2, so time is linear whatever the text."""
    return as_mask(pc.match_substring_regex(text, pattern)) if len(text) else np.zeros(0, bool)


def damaged(text: pa.Array) -> Mask | None:
    """Which values are not UTF-8 or hold a NUL. None if all are sound."""
    _, octets = offsets_and_bytes(text)
    if not len(octets) or octets.view(np.int8).min() > 0:
        return None
    if octets.min():
        with suppress(pa.ArrowInvalid):
            text.view(pa.string()).validate(full=True)
            return None
    return np.array([value is not None and not _is_sound(value) for value in text.view(pa.binary()).to_pylist()])


def _is_sound(value: bytes) -> bool:
    return b"\0" not in value and (value.isascii() or value.decode(errors="replace").encode() == value)


def holds(text: pa.Array, *parts: bytes) -> bool:
    """False only if no value has any of the parts. This is many times quicker than to search each."""
    content = offsets_and_bytes(text)[1].tobytes()
    return any(part in content for part in parts)


def byte_windows(data: bytes, width: int) -> Numbers:
    """A view of the `width` bytes that start at each byte."""
    return np.ndarray((len(data) - width + 1,), f"V{width}", data, strides=(1,))


def stable_order(numbers: Numbers) -> Numbers:
    """For small whole numbers, such as days. NumPy sorts 16-bit numbers ten times as fast."""
    unsigned = numbers - numbers.min(initial=0)
    return np.argsort(unsigned.astype(np.min_scalar_type(unsigned.max(initial=0))), kind="stable")


def find(sorted_keys: Numbers, keys: Numbers) -> tuple[Numbers, Mask]:
    """Where each key is, or would go, and whether it is there."""
    if not len(sorted_keys):
        return np.zeros(len(keys), np.int64), np.zeros(len(keys), bool)
    # In order, neighbouring searches go the same way through memory, which makes them several times faster.
    order = np.argsort(keys)
    places = np.empty(len(keys), np.int64)
    places[order] = sorted_keys.searchsorted(keys[order])
    return places, sorted_keys.take(places, mode="clip") == keys
