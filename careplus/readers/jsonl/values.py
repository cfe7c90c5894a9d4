"""Fetch the records' values, by what each record's shape says."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import Mask, Numbers, binary_view, offsets_and_bytes, spread, stable_order
from careplus.readers.jsonl.scan import Scan
from careplus.readers.jsonl.shapes import Template, as_utf8, unescaped

_NO_MARK = -1


@dataclass(frozen=True)
class Parts:
    """Whole records, or single leaves of records. A record's parts come in the order of the texts that they make up.

    Each has the number of its record, of its shape, and of its first value in the scan.
    """

    owners: Numbers
    shapes: Numbers
    firsts: Numbers

    def __getitem__(self, which: Numbers) -> "Parts":
        if which.dtype == bool and which.all():
            return self
        return Parts(self.owners[which], self.shapes[which], self.firsts[which])

    def __add__(self, other: "Parts") -> "Parts":
        owners = np.append(self.owners, other.owners)
        return Parts(owners, np.append(self.shapes, other.shapes), np.append(self.firsts, other.firsts))


class Values:
    def __init__(self, scan: Scan, parts: Parts, count: int) -> None:
        """`count` is the number of records."""
        self.scan, self.parts, self.count = scan, parts, count
        self._by_shape = stable_order(parts.shapes)
        self._owners, self._firsts = parts.owners.take(self._by_shape), parts.firsts.take(self._by_shape)
        # For each shape, where its parts are in those three arrays.
        starts = parts.shapes.take(self._by_shape).searchsorted(np.arange(parts.shapes.max(initial=0) + 1))
        self._runs = [slice(start, stop) for start, stop in pairwise([*starts.tolist(), len(parts.shapes)])]

    def column(self, sources: Sequence[int | Template | None]) -> pa.Array:
        """`sources` says for each shape where the column's value is: at one mark, in a template, or nowhere."""
        numbers = np.full(self.count, _NO_MARK)
        for run, source in zip(self._runs, sources, strict=False):
            if isinstance(source, int):
                numbers[self._owners[run]] = self._firsts[run] + source
        values = self._at(numbers)
        has_template = [isinstance(source, tuple) for source in sources]
        if not any(has_template):
            return values
        templates = [source if isinstance(source, tuple) else () for source in sources]
        return pc.if_else(self.has_any(has_template), self.rendered(templates), values)

    def has_any(self, is_wanted: Sequence[bool]) -> Mask:
        """Which records have a part of one of the wanted shapes."""
        found = np.zeros(self.count, bool)
        found[self.parts.owners.take(self._indexes_of(is_wanted))] = True
        return found

    def rendered(self, templates: Sequence[Template]) -> pa.Array:
        """Each record's templates, filled in. All texts are copied in one call; a record's run of them is a value."""
        indexes = np.sort(self._indexes_of([bool(template) for template in templates]))
        if not len(indexes):
            return pa.repeat(b"", self.count)
        scan, parts = self.scan, self.parts[indexes.take(self.parts.owners.take(indexes).argsort(kind="stable"))]
        # A text's code is its mark's number or, below zero, the complement of its constant's number.
        constants: dict[bytes, int] = {}
        template_codes = [
            item if isinstance(item, int) else ~constants.setdefault(item, len(constants))
            for template in templates
            for item in template
        ]
        template_sizes = np.array([len(template) for template in templates])
        template_starts = np.cumsum(template_sizes) - template_sizes

        sizes = template_sizes.take(parts.shapes)
        bounds = np.append(0, np.cumsum(sizes))
        places = np.repeat(template_starts.take(parts.shapes) - bounds[:-1], sizes) + np.arange(bounds[-1])
        codes = np.array(template_codes).take(places)
        numbers = np.repeat(parts.firsts, sizes) + codes

        known = pa.concat_arrays([scan.text, pa.array(list(constants), pa.binary())])
        texts = known.take(np.where(codes < 0, len(scan.text) + ~codes, numbers))
        if scan.is_list.any() and (is_list := (codes >= 0) & scan.is_list.take(numbers, mode="clip")).any():
            texts = pc.replace_with_mask(texts, is_list, pc.replace_substring(texts.filter(is_list), " ", ""))
        offsets, octets = offsets_and_bytes(texts)
        first_parts = parts.owners.searchsorted(np.arange(self.count + 1))
        return binary_view(offsets.take(bounds.take(first_parts)), octets)

    def _indexes_of(self, is_wanted: Sequence[bool]) -> Numbers:
        """Those of the parts that have one of the wanted shapes."""
        return np.concatenate([np.zeros(0, np.intp), *(self._by_shape[run] for run in compress(self._runs, is_wanted))])

    def _at(self, numbers: Numbers) -> pa.Array:
        has_value = numbers != _NO_MARK
        if not has_value.any():
            return pa.nulls(len(numbers), pa.binary())
        has_value &= ~self.scan.is_null.take(numbers)
        numbers = numbers.compress(has_value)
        values = pc.take(self.scan.text, numbers, boundscheck=False)
        is_escaped = self.scan.is_escaped.take(numbers)
        if is_escaped.any():
            values = pc.replace_with_mask(values, is_escaped, _unescaped(values.filter(is_escaped)))
        return spread(values, has_value)


def _unescaped(values: pa.Array) -> pa.Array:
    [joined] = pc.binary_join(pa.ListArray.from_arrays([0, len(values)], values), b'","').to_pylist()
    texts = unescaped(b'"%s"' % joined)
    try:
        return pa.array(texts, pa.binary())
    except UnicodeEncodeError:
        return pa.array(map(as_utf8, texts), pa.binary())
