"""The fast path for records of many shapes: read them a leaf at a time, all records at once.

It takes only the records in which each leaf means the same whatever the others are. The rest are read by their shapes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from careplus.readers.arrays import Mask, Numbers, binary_view, offsets_and_bytes
from careplus.readers.jsonl.leaves import Leaf, Route, Segment, part_of_record, read_segment
from careplus.readers.jsonl.paths import Paths
from careplus.readers.jsonl.scan import Scan
from careplus.readers.jsonl.shapes import Shape
from careplus.readers.jsonl.values import Parts

_MAX_LEAVES_IN_A_RECORD = 2000
# Where segments hardly repeat, as when ids are keys, reading each costs more than reading the shapes.
_MIN_RECORDS_FOR_A_SEGMENT = 2
# In place of the number of a place: the record has ended, or is given up.
_ENDED, _GIVEN_UP = -1, -2


@dataclass(frozen=True)
class ByLeaf:
    """Which of the scan's records were read, and their parts, whose shapes are numbered as in `shapes`."""

    is_read: Mask
    parts: Parts
    shapes: list[Shape]

    @classmethod
    def none(cls, records: int) -> "ByLeaf":
        nothing = np.zeros(0, np.intp)
        return cls(np.zeros(records, bool), Parts(nothing, nothing, nothing), [])


def read_by_leaf(paths: Paths, scan: Scan) -> ByLeaf:
    texts, bounds = _cut_after_commas(scan.shapes)
    encoded = texts.dictionary_encode()
    if len(encoded.dictionary) * _MIN_RECORDS_FOR_A_SEGMENT > len(scan.shapes):
        return ByLeaf.none(len(scan.shapes))
    walk = _Walk(paths, encoded.dictionary.to_pylist())
    numbers, is_read = walk.through(encoded.indices.to_numpy(), bounds)
    if not is_read.any():
        return ByLeaf.none(len(scan.shapes))

    owners = np.repeat(np.arange(len(is_read)), np.diff(bounds))
    leaves = [segment.leaf for segment in walk.segments]
    marks_before = np.append(0, np.array([leaf.shape.marks for leaf in leaves]).take(numbers).cumsum())
    # The file may hold the bytes that serve as marks.
    is_read &= np.diff(marks_before.take(bounds)) == np.diff(scan.firsts)
    is_read[_with_a_repeated_claim(walk.segments, numbers, owners)] = False

    firsts = marks_before[:-1] + (scan.firsts - marks_before.take(bounds)).take(owners)
    parts = Parts(owners, numbers, firsts)[is_read.take(owners)]
    return ByLeaf(is_read, *_with_shapes(leaves, parts))


def _cut_after_commas(shapes: pa.Array) -> tuple[pa.Array, Numbers]:
    """The segments, and the bounds of each record's run of them."""
    offsets, octets = offsets_and_bytes(shapes)
    is_last_byte = octets == ord(",")
    is_last_byte[offsets[1:] - 1] = True
    edges = np.append(0, np.flatnonzero(is_last_byte) + 1).astype(np.int32)
    return binary_view(edges, octets), edges.searchsorted(offsets)


class _Walk:
    """Goes through all records' first segments, then their second ones, and so on, since each starts where one ends."""

    def __init__(self, paths: Paths, texts: list[bytes]) -> None:
        self._paths, self._texts = paths, texts
        self.segments: list[Segment] = []
        self._places: list[Route] = [()]
        self._place_numbers: dict[Route, int] = {(): _ENDED}
        self._moves: dict[int, tuple[int, int]] = {}

    def through(self, texts: Numbers, bounds: Numbers) -> tuple[Numbers, Mask]:
        """For each text its number among `segments`, and for each record whether it was read to its end."""
        numbers, is_read = np.zeros(len(texts), np.intp), np.zeros(len(bounds) - 1, bool)
        records, positions, places = np.arange(len(is_read)), bounds[:-1], np.zeros(len(is_read), np.intp)
        for _ in range(_MAX_LEAVES_IN_A_RECORD):
            pairs, which = _distinct(places * len(self._texts) + texts.take(positions))
            segment_numbers, next_places = np.array([self._move(pair) for pair in pairs]).T
            numbers[positions], places = segment_numbers.take(which), next_places.take(which)
            positions = positions + 1
            # Only a record's last segment has no comma, so a record that ends has no text left.
            is_read[records[places == _ENDED]] = True
            goes_on = (places >= 0) & (positions < bounds.take(records + 1))
            if not goes_on.any():
                break
            records, positions, places = records[goes_on], positions[goes_on], places[goes_on]
        return numbers, is_read

    def _move(self, pair: int) -> tuple[int, int]:
        """From the numbers of a place and a text, to those of a segment and the next place."""
        if pair not in self._moves:
            place, text = divmod(pair, len(self._texts))
            segment = read_segment(self._paths, self._places[place], self._texts[text])
            self._moves[pair] = self._add(segment) if segment else (0, _GIVEN_UP)
        return self._moves[pair]

    def _add(self, segment: Segment) -> tuple[int, int]:
        self.segments.append(segment)
        if segment.next_place not in self._place_numbers:
            self._place_numbers[segment.next_place] = len(self._places)
            self._places.append(segment.next_place)
        return len(self.segments) - 1, self._place_numbers[segment.next_place]


def _with_a_repeated_claim(segments: list[Segment], numbers: Numbers, owners: Numbers) -> Numbers:
    """The records that repeat a key, or give a column in two ways."""
    table = _number_table(segment.claims for segment in segments)
    count = int(table.max()) + 1
    found = []
    for claims in table:
        claimed = claims.take(numbers)
        found.append((owners * count + claimed)[claimed >= 0])
    # Narrow numbers sort faster.
    pairs = np.concatenate(found).astype(np.min_scalar_type((owners[-1] + 1) * count))
    pairs.sort()
    repeated: Numbers = pairs[1:][pairs[1:] == pairs[:-1]] // count
    return repeated


def _with_shapes(leaves: list[Leaf], parts: Parts) -> tuple[Parts, list[Shape]]:
    """`parts` numbers `leaves`. Those that make up a text are put in its order, and told of their neighbours."""
    is_in_text = np.array([leaf.is_in_text for leaf in leaves]).take(parts.shapes)
    whole, in_text = parts[~is_in_text], parts[is_in_text]
    used, numbers = _distinct(whole.shapes)
    shapes = [leaves[number].shape for number in used]
    whole = Parts(whole.owners, numbers, whole.firsts)
    if not len(in_text.owners):
        return whole, shapes

    ranks = np.argsort(sorted(range(len(leaves)), key=lambda number: leaves[number].sort_key))
    in_text = in_text[np.argsort(in_text.owners * len(leaves) + ranks.take(in_text.shapes))]
    shared = _shared_steps(leaves, in_text)
    sizes = (len(leaves), int(shared.max()) + 1, int(shared.max()) + 1)
    used, numbers = _distinct(np.ravel_multi_index((in_text.shapes, shared[:-1], shared[1:]), sizes))
    in_text = Parts(in_text.owners, len(shapes) + numbers, in_text.firsts)
    for number, before, after in np.transpose(np.unravel_index(used, sizes)).tolist():
        shapes.append(part_of_record(leaves[number], before, after))
    return whole + in_text, shapes


def _shared_steps(leaves: list[Leaf], parts: Parts) -> Numbers:
    """How many steps of their routes each two neighbours in a record share, with a 0 at both ends."""
    shared = np.zeros(len(parts.owners) + 1, np.intp)
    is_shared = parts.owners[1:] == parts.owners[:-1]
    for steps in _number_table(leaf.route for leaf in leaves):
        taken = steps.take(parts.shapes)
        is_shared &= (taken[1:] == taken[:-1]) & (taken[1:] >= 0)
        shared[1:-1] += is_shared
    return shared


def _number_table(sequences: Iterable[tuple[object, ...]]) -> Numbers:
    """A column for each sequence, with the same number for equal items, and -1 past its end."""
    numbers: dict[object, int] = {}
    columns = [[numbers.setdefault(item, len(numbers)) for item in sequence] for sequence in sequences]
    return np.array(list(zip_longest(*columns, fillvalue=-1)), np.intp)


def _distinct(numbers: Numbers) -> tuple[list[int], Numbers]:
    """The distinct numbers in the order in which they come, and each number's index among those."""
    encoded = pa.array(numbers).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)
