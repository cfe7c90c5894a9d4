"""The fast path for `scan`, where all records have the same text between their values, as a program writes them.

The first records give those constants. Going through all records in step then takes one search for each value.
"""

import re
from itertools import pairwise

import numpy as np

from careplus.readers.arrays import Numbers, binary_view, byte_windows
from careplus.readers.bits import Bits
from careplus.readers.jsonl.scan import (
    Scan,
    are_scalars,
    find_escapes,
    hold_escapes,
    marks_for,
    scan,
    unescaped_quotes,
    value_texts,
    wrong_escapes,
)
from careplus.readers.jsonl.shapes import BARE, DECODER, STRING
from careplus.readers.records import Spans

# With fewer, a step for each value of a record costs more than it saves.
_MIN_RECORDS = 500
_SAMPLE_RECORDS = 20
_QUOTE = ord('"')
_MARK = re.compile(b"[%c%c]" % (STRING, BARE))


def scan_in_step(data: bytes, pieces: Spans) -> Scan | None:
    """None unless every piece is sound and has the same constants. A value may be of any type in any record."""
    if len(pieces) < _MIN_RECORDS or not (constants := _constants(data, pieces[np.arange(_SAMPLE_RECORDS)])):
        return None
    octets, escapes = np.frombuffer(data, np.uint8), find_escapes(data)
    if len(wrong_escapes(octets, escapes)):
        return None
    quotes = Bits.of(unescaped_quotes(octets, escapes), True) if len(escapes) else Bits.of(octets, _QUOTE)
    if not (found := _values(data, pieces, quotes, constants)):
        return None
    starts, ends, first_bytes = found
    is_string = first_bytes == _QUOTE
    is_list = ~is_string & np.tile([constant.endswith(b"[") for constant in constants[:-1]], len(pieces))
    bare = np.flatnonzero(~is_string)
    if not are_scalars(data, starts.take(bare), ends.take(bare), is_list.take(bare)).all():
        return None

    shapes = np.tile(np.frombuffer(bytes([BARE]).join(constants), np.uint8), (len(pieces), 1))
    mark_places = np.flatnonzero(shapes[0] == BARE)
    shapes[:, mark_places] = marks_for(is_string).reshape(len(pieces), -1)
    records = np.arange(len(pieces) + 1)
    return Scan(
        shapes=binary_view((records * shapes.shape[1]).astype(np.int32), shapes),
        firsts=records * len(mark_places),
        text=value_texts(data, starts, ends, is_string),
        is_null=first_bytes == ord("n"),
        is_escaped=hold_escapes(starts, ends, escapes),
        is_list=is_list,
    )


def _constants(data: bytes, sample: Spans) -> list[bytes] | None:
    """The texts before, between and after the values, if the sample's records are sound and agree on them."""
    scanned = scan(data[: sample.ends[-1]], sample)
    constants, *others = map(_MARK.split, scanned.shapes.to_pylist())
    # The file may hold the bytes that serve as marks.
    if len(constants) != scanned.firsts[1] + 1 or any(other != constants for other in others):
        return None
    try:
        DECODER.decode(b'""'.join(constants).decode("latin-1"))
    except (ValueError, RecursionError):
        return None
    return constants if len(constants) > 1 and all(constants) else None


def _values(data: bytes, pieces: Spans, quotes: Bits, constants: list[bytes]) -> tuple[Numbers, ...] | None:
    """Their starts, ends and first bytes, in the order of the text. None if a piece lacks one of the constants."""
    octets = np.frombuffer(data, np.uint8)
    steps = len(constants) - 1
    starts, ends, first_bytes = (np.empty((steps, len(pieces)), dtype) for dtype in (np.int32, np.int32, np.uint8))
    places, last_places = pieces.starts, pieces.ends - len(constants[-1])
    for step, (before, after) in enumerate(pairwise(constants)):
        value_starts = places + len(before)
        if (value_starts >= last_places).any() or not _is_at_each(data, places, before):
            return None
        first_bytes[step] = octets.take(value_starts)
        # The next quote closes a string, or else opens the next key.
        next_quotes = quotes.next_from(value_starts + 1)
        bare_ends = last_places if step == steps - 1 else next_quotes - after.find(b'"')
        places = np.where(first_bytes[step] == _QUOTE, next_quotes + 1, bare_ends)
        if (places <= value_starts).any():
            return None
        starts[step], ends[step] = value_starts, places
    if (places != last_places).any() or not _is_at_each(data, places, constants[-1]):
        return None
    return starts.T.ravel(), ends.T.ravel(), first_bytes.T.ravel()


def _is_at_each(data: bytes, places: Numbers, text: bytes) -> bool:
    return byte_windows(data, len(text))[places].tobytes() == text * len(places)
