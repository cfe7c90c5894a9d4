"""Write a sheet's cells as lines of tab-separated text with backslash escapes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from careplus.readers.archives.cells import Cells, Kind
from careplus.readers.archives.spelling import cell_texts
from careplus.readers.archives.workbooks import Sheet, explained
from careplus.readers.arrays import Numbers, binary_view, offsets_and_bytes
from careplus.readers.csv.dialect import Dialect, Escapes

DIALECT = Dialect("\t", has_quoting=False, escapes=Escapes.DECLARED)
# UTF-8 has neither byte, so they can stand for the separators until the fields' own tabs and LFs have been escaped.
_FIELD_END, _LINE_END = b"\xfe", b"\xff"
_REPLACEMENTS = {b"\\": rb"\\", b"\t": rb"\t", b"\n": rb"\n", b"\r": rb"\r", _FIELD_END: b"\t", _LINE_END: b"\n"}
_TEXT = Column()


class LineWriter:
    """A line has a field for each heading, and one more for all the cells to the right of the last heading."""

    def __init__(self, dataset: Dataset, sheet: Sheet, names: Sequence[str | None]) -> None:
        """`names` has the column that each heading means, if any."""
        self._dataset, self._sheet, self._names = dataset, sheet, names
        self._is_named = np.array([*map(bool, names), False])
        columns = [dataset.columns.get(name or "", _TEXT) for name in (*names, None)]
        # Columns that are spelt alike are spelt together, or a wide sheet would take many small steps.
        spellings = [(column.type, column.time_format) for column in columns]
        self._columns, self._first_spelt_alike = columns, np.array([spellings.index(it) for it in spellings])

    def parts(self, cells: Cells, size: int) -> Iterator[Cells]:
        """Runs of rows whose lines take about `size` bytes. Shared texts and gaps make much text of little XML."""
        if not cells.span:
            return
        width = len(self._names)
        cell_sizes = cells.text_sizes() + np.maximum(cells.columns - width, 0)
        row_sizes = np.bincount(cells.rows - cells.span.start, cell_sizes, len(cells.span)) + width + 1
        part_numbers = (row_sizes.cumsum() - row_sizes).astype(np.intp) // size
        starts = np.flatnonzero(np.diff(part_numbers, prepend=-1))
        for start, stop in pairwise([*starts, len(cells.span)]):
            yield cells.within(cells.span[start:stop])

    def lines(self, cells: Cells) -> bytes:
        """One for each row of the span."""
        self._check_formulas(cells)
        width, height = len(self._names), len(cells.span)
        with explained():
            texts, indexes = self._spelt(cells)
        rows, is_aside = cells.rows - cells.span.start, cells.columns >= width
        # Each field's index into `texts`, whose first is empty.
        grid = np.zeros((height, width + 1), np.intp)
        grid[rows[~is_aside], cells.columns[~is_aside]] = indexes[~is_aside]
        if is_aside.any():
            grid[:, width] = len(texts) + np.arange(height)
            texts = pa.concat_arrays([texts, _last_fields(cells[is_aside], texts.take(indexes[is_aside]), width)])
        return _joined(texts.take(grid.ravel()), width + 1)

    def _check_formulas(self, cells: Cells) -> None:
        unsaved = cells[cells.are(Kind.UNSAVED_FORMULA)]
        for index in np.flatnonzero(self._is_named.take(unsaved.columns, mode="clip")):
            raise FileError(
                f"line {unsaved.rows[index]}: {self._names[unsaved.columns[index]]} is a formula with no saved result. "
                "Open the workbook in Excel and save it."
            )

    def _spelt(self, cells: Cells) -> tuple[pa.Array, Numbers]:
        """The cells' texts, after an empty one, and each cell's index among them."""
        # Many styles differ only in looks, which do not count here.
        forms = [(kind, self._sheet.style(style)) for kind, style in cells.forms]
        alike = {form: index for index, form in enumerate(forms)}
        form_indexes = np.array([alike[form] for form in forms]).take(cells.form_indexes)
        groups = form_indexes * len(self._columns) + self._first_spelt_alike.take(cells.columns, mode="clip")
        # NumPy sorts small integers in linear time.
        order = groups.astype(np.min_scalar_type(groups.max(initial=0))).argsort(kind="stable")
        starts = np.flatnonzero(np.diff(groups.take(order), prepend=-1))

        spelt = [pa.array([""])]
        indexes, count = np.zeros(len(order), np.intp), 1
        for start, stop in pairwise([*starts, len(order)]):
            members = order[start:stop]
            form_index, column_index = divmod(groups[members[0]], len(self._columns))
            kind, style = forms[form_index]
            if kind not in (Kind.EMPTY, Kind.UNSAVED_FORMULA):
                texts = cells.texts_of(kind).take(cells.text_indexes.take(members))
                spelt.append(
                    cell_texts(self._dataset, self._columns[column_index], kind, texts, style, self._sheet.epoch)
                )
                indexes[members] = np.arange(count, count + len(members))
                count += len(members)
        return pa.concat_arrays(spelt), indexes


def _joined(fields: pa.Array, fields_in_a_line: int) -> bytes:
    offsets, octets = offsets_and_bytes(pc.binary_join_element_wise(fields.view(pa.binary()), b"", _FIELD_END))
    octets = octets.copy()
    octets[offsets[fields_in_a_line::fields_in_a_line] - 1] = ord(_LINE_END)
    text: bytes = octets.tobytes()
    for character, replacement in _REPLACEMENTS.items():
        text = text.replace(character, replacement)
    return text


def _last_fields(cells: Cells, texts: pa.Array, width: int) -> pa.Array:
    """For each row, its cells past the headings, with a comma for each step to the right."""
    is_first_of_row = np.diff(cells.rows, prepend=0) > 0
    steps = np.where(is_first_of_row, cells.columns - width, np.diff(cells.columns, prepend=0))
    # A formula with no result takes no place.
    steps[1:] -= cells.are(Kind.UNSAVED_FORMULA)[:-1] & ~is_first_of_row[1:]
    offsets, octets = offsets_and_bytes(pc.binary_join_element_wise(pc.binary_repeat(",", steps), texts, ""))
    row_bounds = cells.rows.searchsorted(np.arange(cells.span.start, cells.span.stop + 1))
    return pc.ascii_rtrim(binary_view(offsets.take(row_bounds), octets).view(pa.string()), ",")
