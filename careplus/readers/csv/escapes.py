"""Backslash escapes, as MySQL's INTO OUTFILE and PostgreSQL's COPY write them.

Each escape is hidden as two bytes that UTF-8 never has. The text keeps its length, and can then be split like any
other. The characters are put back in the fields.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import Numbers, offsets_and_bytes
from careplus.readers.csv.dialect import Dialect, Escapes

_MARK = b"\xff"
# The backslash comes first, so that the second of a pair is never taken to start an escape.
_WRITTEN_BY_MYSQL = {b"\\": b"\\", b"\n": b"\n", b"\r": b"\r", b'"': b'"', b"0": b"\0"}
# `C:\temp` and `C:\new` hold these too, so only the setting makes escapes of them.
_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"v": b"\v", b"Z": b"\x1a", b"'": b"'"}


def hide_escapes(dialect: Dialect, data: bytes) -> bytes:
    if not dialect.has_escapes or b"\\" not in data:
        return data
    data = data.replace(_MARK, b"\xfe")  # It is no more valid than before, and cannot pass for a mark.
    escaped = _bytes_after(b"\\", np.frombuffer(data, np.uint8))
    for escape, hidden, _ in _escapes(dialect):
        if escape[1] in escaped:
            data = data.replace(escape, hidden)
    return data


def restore_escaped(dialect: Dialect, values: pa.Array) -> pa.Array:
    values = values.view(pa.binary())
    marked = _bytes_after(_MARK, offsets_and_bytes(values)[1])
    for _, hidden, character in _escapes(dialect):
        if hidden[1] in marked:
            values = pc.replace_substring(values, hidden, character)
    return values.view(pa.string())


def stray_backslash(dialect: Dialect) -> str:
    r"""A pattern for a backslash that is left once the escapes are hidden, other than a whole field of \N."""
    edge = rf"{dialect.separator}\r\n"
    return rf"\\(?:[^N]|$)|\\N[^{edge}]|[^{edge}]\\N"


def _bytes_after(mark: bytes, octets: Numbers) -> set[int]:
    """A text has few kinds of escape, and each replacement is a pass over all of it."""
    following = octets[1:].compress(octets[:-1] == ord(mark))
    return set(np.flatnonzero(np.bincount(following)).tolist())


def _escapes(dialect: Dialect) -> list[tuple[bytes, bytes, bytes]]:
    """Each escape, its hidden form, and the character that it means."""
    delimiter = dialect.delimiter.encode()
    meanings = _WRITTEN_BY_MYSQL | {delimiter: delimiter}
    if dialect.escapes is Escapes.DECLARED:
        meanings |= _LETTERS
    return [
        (b"\\" + letter, _MARK + bytes([0x80 + number]), character)
        for number, (letter, character) in enumerate(meanings.items())
    ]
