"""Lift the values out of JSON records without a step in Python for each, which leaves the records' shapes.

Only what is surely a sound value is lifted. All else stays in the shape, where the JSON parser judges it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from careplus.readers.arrays import LF, SPACE, Mask, Numbers, binary_view, matches, offsets_and_bytes, slices
from careplus.readers.jsonl.shapes import BARE, SCALAR, STRING
from careplus.readers.records import Spans

_QUOTE, _BACKSLASH, _COLON, _BRACKET = b'"\\:['
_MAX_PUNCTUATION = 8


def _among(characters: bytes) -> Mask:
    return np.isin(np.arange(256), list(characters))


_ENDS_A_VALUE, _PUNCTUATION, _STARTS_A_SCALAR = _among(b",}]"), _among(b",}]{ \t\r\n"), _among(b"-0123456789tfnNI")
_ESCAPES, _HEX = _among(b'"\\/bfnrtu'), _among(b"0123456789abcdefABCDEF")


@dataclass(frozen=True)
class Scan:
    """Value n is `text[n]`, without its quotes. A piece's values are those from `firsts` to the next's."""

    shapes: pa.Array
    firsts: Numbers
    text: pa.Array
    is_null: Mask
    is_escaped: Mask
    # The scalars with which an array opens, such as `1, 2`, are one value.
    is_list: Mask


def scan(data: bytes, pieces: Spans) -> Scan:
    octets = np.frombuffer(data, np.uint8)
    escapes = find_escapes(data)
    starts, ends, is_string = _values(data, pieces, *_strings(octets, pieces, escapes))
    firsts = starts.searchsorted(np.append(pieces.starts, len(data)).astype(np.int32))

    # What lies between the values is kept, with each value's first byte, which becomes its mark.
    bounds = np.empty(2 * len(starts) + 2, np.int32)
    bounds[0], bounds[1:-1:2], bounds[2:-1:2], bounds[-1] = 0, starts + 1, ends, len(data)
    offsets, kept = offsets_and_bytes(binary_view(bounds, data).take(np.arange(0, len(bounds) - 1, 2, dtype=np.int32)))
    kept, marks = kept.copy(), offsets[1:-1] - 1
    is_null = kept.take(marks) == ord("n")
    kept[marks] = marks_for(is_string)
    places = offsets.take(firsts) + np.append(pieces.starts, len(data)) - bounds.take(2 * firsts)

    is_escaped = hold_escapes(starts, ends, escapes)
    is_list = ~is_string & (octets.take(starts - 1) == _BRACKET)
    text = value_texts(data, starts, ends, is_string)
    return Scan(binary_view(places.astype(np.int32), kept), firsts, text, is_null, is_escaped, is_list)


def marks_for(is_string: Mask) -> Numbers:
    return np.where(is_string, np.uint8(STRING), np.uint8(BARE))


def value_texts(data: bytes, starts: Numbers, ends: Numbers, is_string: Mask) -> pa.Array:
    """Copied close together, so that they stay in the processor's cache while each column picks out its own."""
    return slices(data, starts + is_string, ends - is_string)


def find_escapes(data: bytes) -> Numbers:
    """The backslashes that start an escape: every second one of a run."""
    if b"\\" not in data:
        return np.zeros(0, np.intp)
    at = np.flatnonzero(np.frombuffer(data, np.uint8) == _BACKSLASH)
    run_starts = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
    found: Numbers = at[(at - run_starts) % 2 == 0]
    return found


def wrong_escapes(octets: Numbers, escapes: Numbers) -> Numbers:
    letters = octets.take(escapes + 1, mode="clip")
    coded = escapes[letters == ord("u")]
    is_hex = _HEX.take(octets.take(coded[:, None] + np.arange(2, 6), mode="clip")).all(axis=1)
    return np.concatenate((escapes[~_ESCAPES.take(letters)], coded[~is_hex]))


def hold_escapes(starts: Numbers, ends: Numbers, escapes: Numbers) -> Mask:
    """Which of some ascending ranges have an escape past their first byte."""
    found = np.zeros(len(starts), bool)
    if len(escapes) and len(starts):
        holders = starts.searchsorted(escapes.astype(starts.dtype)) - 1
        found[holders[(holders >= 0) & (escapes < ends.take(holders))]] = True
    return found


def unescaped_quotes(octets: Numbers, escapes: Numbers) -> Mask:
    is_quote: Mask = octets == _QUOTE
    is_quote[np.minimum(escapes + 1, len(octets) - 1)] = False
    return is_quote


def are_scalars(data: bytes, starts: Numbers, ends: Numbers, is_list: Mask) -> Mask:
    """Which of some ascending ranges hold one scalar, or several if they are lists."""
    sound: Mask = ends > starts
    for among, pattern in ((sound & ~is_list, SCALAR), (sound & is_list, rf"(?:{SCALAR})(?:, ?(?:{SCALAR}))*")):
        sound[among] = _match(data, starts[among], ends[among], pattern)
    return sound


def _strings(octets: Numbers, pieces: Spans, escapes: Numbers) -> tuple[Numbers, Numbers]:
    """Opening and closing quotes. A piece with an open string or a wrong escape has none, and so harms no other."""
    quotes = np.flatnonzero(unescaped_quotes(octets, escapes)).astype(np.int32)
    counts = np.diff(quotes.searchsorted(pieces.starts.astype(np.int32)), append=len(quotes))
    broken = counts % 2 == 1
    broken[pieces.starts.searchsorted(wrong_escapes(octets, escapes), "right") - 1] = True
    if broken.any():
        quotes = quotes[np.repeat(~broken, counts)]
    return quotes[0::2].copy(), quotes[1::2].copy()


def _values(data: bytes, pieces: Spans, opens: Numbers, closes: Numbers) -> tuple[Numbers, Numbers, Mask]:
    """A string is a value itself, or a key that a scalar may follow. Either way it gives one value at most."""
    octets = np.frombuffer(data, np.uint8)
    starts, ends = opens, closes + 1
    after, second = octets.take(ends, mode="clip"), octets[1:].take(ends, mode="clip") if len(ends) else ends
    is_string = _ENDS_A_VALUE.take(after)
    if len(spaced := np.flatnonzero(after == SPACE)):
        is_string[spaced] = _ENDS_A_VALUE.take(second.take(spaced))

    keys = np.flatnonzero((after == _COLON) & (second != _QUOTE))
    begins = ends.take(keys) + 1 + (second.take(keys) == SPACE)
    begins += octets.take(begins, mode="clip") == _BRACKET
    is_scalar = _STARTS_A_SCALAR.take(octets.take(begins, mode="clip"))
    keys, begins = keys[is_scalar], begins[is_scalar]
    limits = np.append(opens[1:], np.int32(len(data)))
    lasts = opens.searchsorted(pieces.ends.astype(np.int32)) - 1
    is_own = np.diff(lasts, prepend=-1) > 0
    limits[lasts[is_own]] = pieces.ends[is_own]
    stops = _before_punctuation(octets, limits.take(keys))
    sound = are_scalars(data, begins, stops, is_list=octets.take(begins - 1) == _BRACKET)
    if not sound.all():
        keys, begins, stops = keys[sound], begins[sound], stops[sound]

    is_value = is_string.copy()
    is_value[keys], starts[keys], ends[keys] = True, begins, stops
    chosen = np.flatnonzero(is_value)
    return starts.take(chosen), ends.take(chosen), is_string.take(chosen)


def _before_punctuation(octets: Numbers, stops: Numbers) -> Numbers:
    for _ in range(_MAX_PUNCTUATION):
        steps = _PUNCTUATION.take(octets.take(stops - 1))
        if not steps.any():
            break
        stops -= steps
    return stops


def _match(data: bytes, starts: Numbers, ends: Numbers, pattern: str) -> Mask:
    """One match for them all, each on a line of its own, is several times quicker than one for each."""
    if not len(starts):
        return np.zeros(0, bool)
    if ends[-1] < len(data):
        offsets, lines = offsets_and_bytes(slices(data, starts, ends + 1))
        lines = lines.copy()
        lines[offsets[1:] - 1] = LF
        if matches(binary_view(np.array([0, len(lines)], np.int32), lines), rf"^(?:(?:{pattern})\n)*$")[0]:
            return np.ones(len(starts), bool)
    return matches(slices(data, starts, ends), rf"^(?:{pattern})$")
