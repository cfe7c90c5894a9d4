"""Text fields made safe to store: valid UTF-8, no NUL, no stray space, and a known length."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.records import SPACE, Mask, offsets_and_bytes

_NULL_MARKS = ["", "NULL", "null", "Null", "\\N"]
_MAY_BE_SPACE = (np.arange(256) <= SPACE) | (np.arange(256) > 127)
_OPENS_NULL_MARK = np.isin(np.arange(256), list(b"Nn\\"))


def damaged(text: pa.Array) -> Mask | None:
    """Which values are not UTF-8 or hold a NUL. None if all are sound."""
    _, octets = offsets_and_bytes(text)
    if not len(octets):
        return None
    if octets.min():
        with suppress(pa.ArrowInvalid):
            if octets.max() > 127:
                text.view(pa.string()).validate(full=True)
            return None
    return np.array([value is not None and not _is_sound(value) for value in text.view(pa.binary()).to_pylist()])


def _is_sound(value: bytes) -> bool:
    return b"\0" not in value and (value.isascii() or value.decode(errors="replace").encode() == value)


def tidy(text: pa.Array) -> pa.Array:
    """Trim, and read blanks and NULL marks as NULL. The values' two ends usually show that none needs it."""
    offsets, octets = offsets_and_bytes(text)
    if len(octets):
        lengths = np.diff(offsets)
        first, last = octets.take(offsets[:-1], mode="clip"), octets.take(offsets[1:] - 1, mode="clip")
        if _MAY_BE_SPACE.take(first).any() or _MAY_BE_SPACE.take(last).any():
            text = pc.utf8_trim_whitespace(text)
        elif np.count_nonzero(lengths) == len(text) - text.null_count and not (
            _OPENS_NULL_MARK.take(first[lengths <= 4]).any()
        ):
            return text
    return without(text, pc.is_in(text, pa.array(_NULL_MARKS)))


def without(values: pa.Array, dropped: Mask | pa.Array) -> pa.Array:
    return pc.if_else(dropped, pa.scalar(None, values.type), values)


def longer_than(text: pa.Array, max_bytes: int) -> Mask:
    long: Mask = np.diff(offsets_and_bytes(text)[0]) > max_bytes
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
