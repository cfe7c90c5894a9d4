"""Text fields made safe to store: valid UTF-8, no NUL, no stray space, and a known length."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import SPACE, Mask, damaged, offsets_and_bytes

# As programs spell it. "Null" is a surname.
_NULL_MARKS = ("", "NULL", "null", "\\N")


def tidy(text: pa.Array) -> pa.Array:
    """Trim, and read blanks and NULL marks as NULL. A quick look at the bytes usually shows that none needs it."""
    offsets, octets = offsets_and_bytes(text)
    signed = octets.view(np.int8)  # So that bytes past ASCII, which may be a space, are low too.
    if len(signed) and signed.min() <= SPACE:
        ends = (offsets[:-1], offsets[1:] - 1)
        if any(signed.take(end, mode="clip").min() <= SPACE for end in ends):
            text = pc.utf8_trim_whitespace(text)
    return without_marks(text, _NULL_MARKS)


def without_marks(text: pa.Array, marks: Iterable[str]) -> pa.Array:
    """NULL in place of each value that is one of the marks. Most are ruled out by the values' lengths and bytes."""
    offsets, octets = offsets_and_bytes(text)
    lengths = offsets[1:] - offsets[:-1]
    has_blanks = np.count_nonzero(lengths) < len(text) - text.null_count
    highest_byte = int(octets.max(initial=0))

    def may_occur(mark: bytes) -> bool:
        if not mark:
            return has_blanks
        if max(mark) > highest_byte:
            return False
        starts = offsets.take(np.flatnonzero(lengths == len(mark)))
        return mark[0] in octets.take(starts)

    found = [pc.equal(text, pa.scalar(mark, text.type)) for mark in marks if may_occur(mark.encode())]
    found = [is_mark for is_mark in found if is_mark.true_count]
    return without(text, reduce(pc.or_, found)) if found else text


def without(values: pa.Array, dropped: Mask | pa.Array) -> pa.Array:
    return pc.if_else(dropped, pa.scalar(None, values.type), values)


def longer_than(text: pa.Array, max_bytes: int) -> Mask:
    offsets, _ = offsets_and_bytes(text)
    long: Mask = offsets[1:] - offsets[:-1] > max_bytes
    return long


def storable(text: pa.Array, max_bytes: int) -> pa.Array:
    """Any bytes as text of at most `max_bytes`. What is not text shows as an escape, such as \\xe9."""
    odd, unsound = longer_than(text, max_bytes), damaged(text)
    if unsound is not None:
        odd |= unsound
    if odd.any():
        text = text.view(pa.binary())
        shown = (
            value.decode(errors="backslashreplace").replace("\0", "\\x00") for value in text.filter(odd).to_pylist()
        )
        cut = [value.encode()[:max_bytes].decode(errors="ignore").encode() for value in shown]
        text = pc.replace_with_mask(text, odd, pa.array(cut, pa.binary()))
    return text.view(pa.string())
