"""The cells of a sheet as its XML stores them, in arrays."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import lru_cache
from typing import IO
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.exceptions import FileError
from careplus.readers.archives.items import MAIN, Item, Items, Listing
from careplus.readers.archives.shapes import read_items
from careplus.readers.arrays import Mask, Numbers, offsets_and_bytes

XML_BLOCK_BYTES = 2**20
_MAX_ROWS = 1_048_576
_INLINE_TEXT, _RUN, _TEXT, _ROW, _VALUE, _FORMULA = (MAIN + name for name in ("is", "r", "t", "row", "v", "f"))


class Kind(IntEnum):
    ROW = auto()
    EMPTY = auto()
    UNSAVED_FORMULA = auto()
    TEXT = auto()
    SHARED_TEXT = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    ISO_TIME = auto()


_KINDS = {"s": Kind.SHARED_TEXT, "n": Kind.NUMBER, "b": Kind.BOOLEAN, "d": Kind.ISO_TIME}


@dataclass(frozen=True)
class Cells:
    """The cells of the rows in `span`, in reading order. Rows count from 1, and columns from 0.

    Each cell has an index into `forms`, which are pairs of a kind and the index of a style. Its text is at
    `text_indexes` in `shared_texts` or else in `own_texts`, so that a long text that many cells share is not copied.
    """

    span: range
    rows: Numbers
    columns: Numbers
    form_indexes: Numbers
    text_indexes: Numbers
    forms: list[tuple[Kind, int]]
    own_texts: pa.Array
    shared_texts: pa.Array

    def __getitem__(self, which: Numbers | slice) -> "Cells":
        return replace(
            self,
            rows=self.rows[which],
            columns=self.columns[which],
            form_indexes=self.form_indexes[which],
            text_indexes=self.text_indexes[which],
        )

    def within(self, span: range) -> "Cells":
        start, stop = self.rows.searchsorted([span.start, span.stop])
        return replace(self[start:stop], span=span)

    def are(self, kind: Kind) -> Mask:
        return _are(kind, self.forms, self.form_indexes)

    def texts_of(self, kind: Kind) -> pa.Array:
        """The array in which cells of this kind have their texts."""
        return self.shared_texts if kind is Kind.SHARED_TEXT else self.own_texts

    def text_sizes(self) -> Numbers:
        sizes = np.zeros(len(self.rows), np.intp)
        is_shared = self.are(Kind.SHARED_TEXT)
        for texts, is_among in ((self.shared_texts, is_shared), (self.own_texts, ~is_shared)):
            offsets, indexes = offsets_and_bytes(texts)[0], self.text_indexes[is_among]
            sizes[is_among] = offsets.take(indexes + 1) - offsets.take(indexes)
        return sizes


def read_shared_texts(xml: IO[bytes]) -> pa.Array:
    listing = Listing("sst", "si", None, lambda element: ("", _plain_text(element), None))
    batches = [items.texts for items in read_items(listing, xml, XML_BLOCK_BYTES)]
    return pa.chunked_array(batches, pa.string()).combine_chunks()


def read_cells(xml: IO[bytes], shared_texts: pa.Array, block_bytes: int) -> Iterator[Cells]:
    """From row 1, with each span starting where the one before it stops."""
    last_row = 0
    batches = read_items(Listing("sheetData", "row", "c", _item), xml, block_bytes)
    # Another core unzips and reads the next batch while the caller works on this one.
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while items := coming.result():
            coming = thread.submit(next, batches, None)
            cells = _cells(items, shared_texts, last_row)
            last_row = cells.span[-1]
            yield cells


def _item(element: Element) -> Item:
    place = element.get("r", "")
    if element.tag == _ROW:
        return place, "", (Kind.ROW, 0)
    stored_type, style = element.get("t", "n"), int(element.get("s") or 0)
    if stored_type == "inlineStr":
        if (inline := element.find(_INLINE_TEXT)) is not None:
            return place, _plain_text(inline), (Kind.TEXT, style)
    elif text := element.findtext(_VALUE):
        return place, text, (_KINDS.get(stored_type, Kind.TEXT), style)
    # A formula whose result is the empty text has the type "str".
    is_unsaved = stored_type != "str" and element.find(_FORMULA) is not None
    return place, "", (Kind.UNSAVED_FORMULA if is_unsaved else Kind.EMPTY, 0)


def _plain_text(item: Element) -> str:
    """Without its formatting, and without the phonetic guide that Japanese text may have."""
    text = item.findtext(_TEXT, "")
    for run in item.findall(_RUN):
        text += run.findtext(_TEXT, "")
    return text


def _are(kind: Kind, forms: list[tuple[Kind, int]], form_indexes: Numbers) -> Mask:
    return np.array([form_kind is kind for form_kind, _ in forms]).take(form_indexes)


def _cells(items: Items, shared_texts: pa.Array, last_row: int) -> Cells:
    is_row = _are(Kind.ROW, items.forms, items.form_indexes)
    row_numbers = _row_numbers(items.places.filter(is_row), last_row)
    text_indexes = np.arange(len(is_row))
    is_shared = _are(Kind.SHARED_TEXT, items.forms, items.form_indexes)
    text_indexes[is_shared] = _shared_indexes(items.texts.filter(is_shared), len(shared_texts))
    cells = Cells(
        span=range(last_row + 1, row_numbers[-1] + 1),
        rows=row_numbers.take(is_row.cumsum() - 1),
        columns=_column_numbers(items.places, is_row) - 1,
        form_indexes=items.form_indexes,
        text_indexes=text_indexes,
        forms=items.forms,
        own_texts=items.texts,
        shared_texts=shared_texts,
    )
    return _in_reading_order(cells[np.flatnonzero(~is_row)])


def _row_numbers(places: pa.Array, last_row: int) -> Numbers:
    try:
        stated = places.cast(pa.uint32()).to_numpy().astype(np.intp)
        is_stated = np.ones(len(places), bool)
    except pa.ArrowInvalid:
        # Some programs leave the number out, and some write it as 1.0.
        stated = np.array([min(int(float(place or 0)), _MAX_ROWS + 1) for place in places.to_pylist()])
        is_stated = np.diff(offsets_and_bytes(places)[0]) > 0
    numbers = _counted_on(np.append(last_row, stated), np.append(True, is_stated))
    if numbers.max() > _MAX_ROWS:
        raise FileError(f"has more than {_MAX_ROWS:,} rows, the most that a sheet can hold. Save it as CSV.")
    if (np.diff(numbers) <= 0).any():
        raise ValueError("the rows are out of order")
    return numbers[1:]


def _column_numbers(places: pa.Array, is_row: Mask) -> Numbers:
    """From 1. A row's own item has 0, so that its cells count on from there."""
    is_stated = np.diff(offsets_and_bytes(places)[0]) > 0
    letters = pc.ascii_rtrim(places, "0123456789").dictionary_encode()
    numbers = np.array([_column_number(it) for it in letters.dictionary.to_pylist()]).take(letters.indices.to_numpy())
    if (is_stated & ~is_row & (numbers == 0)).any():
        raise ValueError("a cell's place has no column")
    return _counted_on(np.where(is_row, 0, numbers), is_stated | is_row)


@lru_cache(maxsize=2**14)
def _column_number(letters: str) -> int:
    """0 unless the letters name a column."""
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        return 0
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _counted_on(numbers: Numbers, is_stated: Mask) -> Numbers:
    """A number that is not stated is one more than the one before it. The first is always stated."""
    if is_stated.all():
        return numbers
    indexes = np.arange(len(numbers))
    last_stated = np.maximum.accumulate(np.where(is_stated, indexes, 0))
    counted: Numbers = numbers.take(last_stated) + indexes - last_stated
    return counted


def _shared_indexes(texts: pa.Array, count: int) -> Numbers:
    try:
        indexes = texts.cast(pa.uint32()).to_numpy()
    except pa.ArrowInvalid:
        # Unlike Arrow, Python allows spaces around a number.
        indexes = np.array([int(text) for text in texts.to_pylist()], np.intp)
    if ((indexes < 0) | (indexes >= count)).any():
        raise IndexError("a cell refers to a text that the workbook lacks")
    found: Numbers = indexes
    return found


def _in_reading_order(cells: Cells) -> Cells:
    """A row's cells may be stored in any order. Of two in one place, the later counts."""
    places = cells.rows * (cells.columns.max(initial=0) + 1) + cells.columns
    if (np.diff(places) > 0).all():
        return cells
    order = places.argsort(kind="stable")
    return cells[order[np.diff(places.take(order), append=-1) != 0]]
