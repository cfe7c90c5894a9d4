"""Files whose lines end with CR alone, as Excel's "CSV (Macintosh)" does.

Their CRs and LFs are swapped for reading, and swapped back within the values, which may hold either.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import CR, LF, offsets_and_bytes
from careplus.readers.csv.splitting import QUOTE, is_outside_quotes

_SAMPLE_BYTES = 2**16
SWAP = bytes.maketrans(b"\r\n", b"\n\r")


def ends_lines_with_cr(top: bytes) -> bool:
    """The last byte is left out: it may be the first of a CRLF, or the LF that is added to every file."""
    if b"\r" not in top:
        return False
    octets = np.frombuffer(top[:_SAMPLE_BYTES], np.uint8)
    quotes = np.flatnonzero(octets == QUOTE)
    returns = np.flatnonzero((octets[:-1] == CR) & (octets[1:] != LF))
    feeds = np.flatnonzero(octets[:-1] == LF)
    return bool(is_outside_quotes(returns, quotes).any() and not is_outside_quotes(feeds, quotes).any())


def with_line_ends_swapped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        yield block.translate(SWAP)
    yield b"\n"


def swapped_back(values: pa.Array) -> pa.Array:
    offsets, octets = offsets_and_bytes(values)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(octets.tobytes().translate(SWAP))]
    swapped = pa.Array.from_buffers(values.type, len(values), buffers)
    return pc.if_else(values.is_valid(), swapped, values)
