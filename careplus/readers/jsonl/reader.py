"""From a chunk of JSON records to a column of text for each declared path.

Arrow's own JSON reader fails a whole block for one bad line or one value of another type, and rounds numbers.
So `scan` lifts each value out as text, `shapes` says which column it belongs to, and the cleaning types it as it
would a CSV field.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from careplus.declarations.datasets import Dataset
from careplus.declarations.headings import looks_like_a_name
from careplus.readers.arrays import Mask, Numbers, matches
from careplus.readers.jsonl.by_leaf import ByLeaf, read_by_leaf
from careplus.readers.jsonl.chunking import Unpacked
from careplus.readers.jsonl.envelopes import Fault
from careplus.readers.jsonl.in_step import scan_in_step
from careplus.readers.jsonl.paths import MAX_DEPTH, Paths
from careplus.readers.jsonl.pieces import pieces, salvage
from careplus.readers.jsonl.scan import Scan, scan
from careplus.readers.jsonl.shapes import Shape, shape_of
from careplus.readers.jsonl.values import Parts, Values
from careplus.readers.records import MAX_RECORD_BYTES, MAX_WARNINGS, Chunk, Records, Spans, too_long, unknown_column

# In place of the number of a shape.
_MALFORMED, _BLANK = -1, -2
# To read a shape takes about as long as to read this many records by their leaves.
_RECORDS_FOR_A_SHAPE = 50
_FEW_SHAPES = 64
_KEY = re.compile(rb'"(?=([^"]*+)"\s*+:)')
_OBJECT_START = re.compile(rb'\s*\{\s*(?:"|$)')


@dataclass(frozen=True)
class _Shaped:
    """For each record: its place, the number of its shape, and the number of its first value in the scan."""

    spans: Spans
    shapes: Numbers
    firsts: Numbers


class _Shapes:
    """Numbers the shapes of a chunk."""

    def __init__(self, paths: Paths, of_leaves: list[Shape]) -> None:
        self.paths = paths
        # A record that was read by its leaves has nothing besides them.
        self.known = [*of_leaves, Shape(0, {}, (), (), {})]
        self.empty = len(of_leaves)

    def number_of(self, text: bytes, may_have_marks: bool = True) -> int:
        shape = shape_of(self.paths, text)
        if shape and (may_have_marks or not shape.marks):
            self.known.append(shape)
            return len(self.known) - 1
        return _MALFORMED if text.strip(b" \t\r\n\x1a") else _BLANK


def parse(dataset: Dataset, chunk: Chunk) -> Records:
    data = chunk.data
    unpacked: Unpacked | None = chunk.header
    if unpacked:
        ends = np.append(unpacked.starts, len(data))[1:]
        spans = Spans(unpacked.starts, ends, chunk.first_line + unpacked.lines_below)
    else:
        spans = pieces(data, chunk.first_line)
    for line in spans.lines[spans.ends - spans.starts > MAX_RECORD_BYTES + len("\r\n")]:
        raise too_long(line)

    scanned = scan_in_step(data, spans) or scan(data, spans)
    paths = Paths.of(dataset, unpacked.records if unpacked else None)
    by_leaf = read_by_leaf(paths, scanned) if _has_many_shapes(scanned) else ByLeaf.none(len(spans))
    shapes = _Shapes(paths, by_leaf.shapes)
    numbers = _shape_numbers(shapes, scanned, by_leaf.is_read)
    records = _Shaped(Spans(spans.starts, _without_line_ends(data, spans), spans.lines), numbers, scanned.firsts[:-1])
    if unpacked:
        records.shapes[unpacked.faults != Fault.NONE] = _MALFORMED
        faults = np.maximum(unpacked.faults, Fault.NOT_A_RECORD)
    else:
        records = _with_salvaged(shapes, data, records)
        faults = np.full(len(records.spans), Fault.NOT_A_RECORD)

    is_sound, is_malformed = records.shapes >= 0, records.shapes == _MALFORMED
    values = Values(scanned, _sound_parts(records, spans, by_leaf.parts), int(np.count_nonzero(is_sound)))
    reasons, undeclared = _reasons(dataset), _undeclared_paths(shapes.known, values)
    return Records(
        spans=records.spans[is_sound],
        fields={
            name: values.column([shape.columns.get(name) for shape in shapes.known]).view(pa.string())
            for name in dataset.read_columns
            if any(name in shape.columns for shape in shapes.known)
        },
        malformed=records.spans[is_malformed],
        malformed_reason=reasons[Fault.NOT_A_RECORD],
        malformed_reasons=(reasons, faults[is_malformed]),
        # JSON has a null of its own, so free text such as "NULL" or " " means itself.
        verbatim=frozenset(
            name
            for name, column in dataset.read_columns.items()
            if column.type == "string" and not (column.allowed or column.lookup or name in dataset.key)
        ),
        extra=[values.rendered([shape.extra for shape in shapes.known])],
        warnings=tuple(unknown_column(dataset, path) for path in undeclared),
        new_columns=tuple(filter(looks_like_a_name, undeclared)),
        has_unread_fields=bool(dataset.ignore) or values.has_any([bool(shape.extra) for shape in shapes.known]),
        malformed_has_unread_fields=_may_have_unread_fields(dataset, records.spans[is_malformed].text(data)),
        can_shift=False,
    )


def _may_have_unread_fields(dataset: Dataset, malformed: pa.Array) -> Mask:
    """Broken text is safe to show only if it starts as an object, and each key in it is a column."""

    @cache
    def is_column(key: bytes) -> bool:
        return bool(dataset.column_for(key.decode(errors="replace")))

    def is_safe(text: bytes) -> bool:
        return bool(_OBJECT_START.match(text)) and all(map(is_column, _KEY.findall(text)))

    return np.array([not is_safe(text) for text in malformed.to_pylist()], bool)


def _reasons(dataset: Dataset) -> tuple[str, ...]:
    """One for each `Fault`."""
    return (
        f"The text is not a whole JSON object, nests more than {MAX_DEPTH} deep, or gives a column twice. "
        f"It must be {dataset.encoding} (datasets.{dataset.name}.encoding).",
        "The JSON is broken or cut off here, so records may be missing. Send the file again.",
        f"The object has no array of records (datasets.{dataset.name}.records).",
        "The record's envelope is broken or cut off, and a column may have been in the lost part. Send the file again.",
    )


def _has_many_shapes(scanned: Scan) -> bool:
    limit = _FEW_SHAPES + len(scanned.shapes) // _RECORDS_FOR_A_SHAPE

    def are_many(shapes: pa.Array) -> bool:
        distinct = shapes.unique()
        # A line that is cut off, or is no JSON, is a shape of its own, but is quickly turned down.
        return len(distinct) > limit and int(np.count_nonzero(matches(distinct, r"\}\s*$"))) > limit

    # Where most records have a shape of their own, the first few show it.
    return are_many(scanned.shapes[: 2 * limit]) or are_many(scanned.shapes)


def _shape_numbers(shapes: _Shapes, scanned: Scan, is_read: Mask) -> Numbers:
    """For each record. `is_read` marks those whose own shapes are not needed."""
    distinct = (scanned.shapes.filter(~is_read) if is_read.any() else scanned.shapes).dictionary_encode()
    by_index = np.array([shapes.number_of(text) for text in distinct.dictionary.to_pylist()], np.intp)
    numbers = np.full(len(is_read), shapes.empty)
    numbers[~is_read] = by_index.take(distinct.indices.to_numpy())
    # The file may hold the bytes that serve as marks. The two zeros are for the numbers below zero.
    marks = np.array([*(shape.marks for shape in shapes.known), 0, 0]).take(numbers)
    numbers[marks != np.diff(scanned.firsts)] = _MALFORMED
    numbers[is_read] = shapes.empty
    return numbers


def _sound_parts(records: _Shaped, scanned: Spans, leaves: Parts) -> Parts:
    """The sound records and their leaves. `leaves` number the records as `scanned` does."""
    is_sound = records.shapes >= 0
    parts = Parts(np.arange(np.count_nonzero(is_sound)), records.shapes[is_sound], records.firsts[is_sound])
    if not len(leaves.owners):
        return parts
    places = records.spans.starts.searchsorted(scanned.starts)
    owners = np.where(is_sound, is_sound.cumsum() - 1, -1).take(places, mode="clip").take(leaves.owners)
    return parts + Parts(owners, leaves.shapes, leaves.firsts)[owners >= 0]


def _with_salvaged(shapes: _Shapes, data: bytes, records: _Shaped) -> _Shaped:
    """Each malformed piece gives way to the whole records that it holds, and the text between them."""
    is_kept = records.shapes != _MALFORMED
    is_kept[~is_kept] = ~matches(records.spans[~is_kept].text(data), r"\}")
    if is_kept.all():
        return records
    broken, parts = records.spans[~is_kept], []
    for start, end, line in zip(broken.starts.tolist(), broken.ends.tolist(), broken.lines.tolist(), strict=True):
        piece = data[start:end]
        for left, right in salvage(shapes.paths, piece):
            # These were not scanned, so each is a shape with all its values in place.
            parts.append((start + left, start + right, line, shapes.number_of(piece[left:right], may_have_marks=False)))
    starts, ends, lines, numbers = np.array(parts, np.intp).reshape(-1, 4).T
    kept = records.spans[is_kept]
    order = np.append(kept.starts, starts).argsort(kind="stable")
    return _Shaped(
        spans=kept.merged(Spans(starts, ends, lines)),
        shapes=np.append(records.shapes[is_kept], numbers).take(order),
        firsts=np.append(records.firsts[is_kept], np.zeros_like(starts)).take(order),
    )


def _without_line_ends(data: bytes, spans: Spans) -> Numbers:
    octets, ends = np.frombuffer(data, np.uint8), spans.ends
    for character in b"\n\r":
        ends = ends - ((octets.take(ends - 1) == character) & (ends > spans.starts))
    return ends


def _undeclared_paths(shapes: list[Shape], values: Values) -> list[str]:
    unknown = list(dict.fromkeys(path for shape in shapes for path in shape.unknown))[:MAX_WARNINGS]
    for path in list(dict.fromkeys(path for shape in shapes for path in shape.scalars_for_objects))[:MAX_WARNINGS]:
        scalars = values.column([shape.scalars_for_objects.get(path) for shape in shapes])
        if scalars.null_count < len(scalars):
            unknown.append(path)
    return unknown
