"""Work out from the top of a file how it is written.

RFC 4180 is the starting point. Another reading is chosen only on evidence, and a setting overrules the evidence.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa

from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from careplus.readers.arrays import matches
from careplus.readers.csv.boundaries import find_records
from careplus.readers.csv.dialect import INSIDE, Dialect, Escapes
from careplus.readers.csv.escapes import hide_escapes, stray_backslash
from careplus.readers.csv.header import MAX_TITLE_LINES, Header, delimiters, find_header, header_or_declared

SAMPLE_BYTES = 2**20
# Delimiters and trailing separators show in any few rows, so there is no need to match the whole sample.
_FEW_ROWS_BYTES = 2**14
_MAX_TRAILING_SEPARATORS = 8


@dataclass(frozen=True)
class Layout:
    """A row has `fields` fields under headings, and then `blanks` empty ones that trailing separators make."""

    header: Header
    dialect: Dialect
    fields: int
    blanks: int = 0
    warnings: tuple[str, ...] = ()
    # The file ends its lines with CR alone, so its CRs and LFs have been swapped.
    has_swapped_line_ends: bool = False

    @property
    def row(self) -> str:
        return self.dialect.row(self.fields, self.blanks)

    @property
    def point_may_group_digits(self) -> bool:
        """Semicolons are what a spreadsheet writes where the comma is the decimal mark."""
        return self.dialect.delimiter == ";"


def find_layout(dataset: Dataset, top: bytes, may_be_extract: bool = False) -> tuple[Layout, int, int]:
    """The layout, and how many lines and bytes come before the first row. `top` is the file's first bytes."""
    lines = top.split(b"\n", 2 * MAX_TITLE_LINES)[:-1]
    if may_be_extract and (found := _header_of_extract(dataset, top, lines)):
        header, header_lines = found
        return Layout(header, Dialect(",", is_exact=True), len(header.columns)), header_lines, len(header.text) + 1

    header, header_lines = header_or_declared(dataset, lines)
    header_bytes = sum(len(line) + 1 for line in lines[:header_lines])
    sample = top[header_bytes : top.rfind(b"\n") + 1]
    # A header of one heading, or none at all, does not show the delimiter.
    choices = header.delimiter if header.text and len(header.columns) > 1 else delimiters(dataset)
    layouts = [_layout_with(dataset, replace(header, delimiter=delimiter), sample) for delimiter in choices]
    if len(layouts) > 1:
        layouts.sort(key=lambda layout: _fit(layout, _few_rows(sample)), reverse=True)
    return layouts[0], header_lines, header_bytes


def _header_of_extract(dataset: Dataset, top: bytes, lines: list[bytes]) -> tuple[Header, int] | None:
    """The header, if the file starts with it exactly as ingestion writes it."""
    with suppress(FileError):
        header, header_lines = find_header(dataset, lines, among=",")
        quoted = ('"' + it.replace('"', '""') + '"' if re.search('[,"\r\n]', it) else it for it in header.headings)
        if top.startswith(",".join(quoted).encode() + b"\n"):
            return header, header_lines
    return None


def _layout_with(dataset: Dataset, header: Header, sample: bytes) -> Layout:
    dialect = Dialect(header.delimiter, has_quoting=dataset.quoting is not False)
    layout = Layout(header, dialect, len(header.columns))
    layout = _with_escapes(dataset, layout, sample)
    if dataset.quoting is None and _quotes_are_text(layout, sample):
        layout = replace(layout, dialect=replace(layout.dialect, has_quoting=False))
    return _with_trailing_separators(layout, _few_rows(sample))


def _with_escapes(dataset: Dataset, layout: Layout, sample: bytes) -> Layout:
    r"""Backslashes are escapes if every one is as MySQL writes them, and they mend broken rows or NULL is \N."""

    def choose(escapes: Escapes) -> Layout:
        return replace(layout, dialect=replace(layout.dialect, escapes=escapes))

    if dataset.backslash_escapes is not None:
        return choose(Escapes.DECLARED if dataset.backslash_escapes else Escapes.NO)
    escaped = choose(Escapes.DETECTED)
    hidden = hide_escapes(escaped.dialect, sample)
    if b"\\" in hidden and matches(pa.array([hidden]), stray_backslash(layout.dialect))[0]:
        return layout
    if hidden == sample:
        return choose(Escapes.UNKNOWN)
    plain_share, escaped_share = _share_that_fits(layout, sample), _share_that_fits(escaped, sample)
    if escaped_share < plain_share:
        return layout
    # MySQL never doubles a quote, so a file that does has been written by RFC 4180.
    spells_null_as_mysql = rb"\N" in hidden and not re.search(rb'[^\t,;|\n]""', hidden)
    if escaped_share == plain_share and not spells_null_as_mysql:
        return choose(Escapes.UNKNOWN)
    warning = (
        "Backslashes are read as the escapes of MySQL's INTO OUTFILE. "
        f"Set datasets.{dataset.name}.backslash_escapes to true to confirm that, or to false to keep them."
    )
    return replace(escaped, warnings=(warning,))


def _quotes_are_text(layout: Layout, sample: bytes) -> bool:
    """Many programs write tab-separated text with no quoting at all.

    The sign is a value that starts with a quote but is not quoted, in a file where nothing needs quoting.
    """
    dialect = layout.dialect
    if dialect.delimiter != "\t" or b'"' not in sample or b'"' in layout.header.text:
        return False
    rows = _rows(dialect, sample)
    if matches(rows, dialect.any_row).all():
        return False
    has_doubled_quote = matches(rows, rf'(?:^|\t)"{INSIDE}""{INSIDE}"(?:\t|$)').any()
    unquoted = replace(layout, dialect=replace(dialect, has_quoting=False))
    return not has_doubled_quote and _share_that_fits(unquoted, sample) > _share_that_fits(layout, sample)


def _with_trailing_separators(layout: Layout, sample: bytes) -> Layout:
    """Only if most rows have them. In a single row, an extra separator is more likely to have shifted the values."""
    rows = _rows(layout.dialect, sample)

    def is_usual(fields: int, blanks: int) -> bool:
        return bool(matches(rows, layout.dialect.row(fields, blanks)).mean() > 0.5)

    if not len(rows) or is_usual(layout.fields, 0):
        return layout
    named = max(index for index, heading in enumerate(layout.header.headings, 1) if heading.strip())
    for blanks in range(layout.fields - named + _MAX_TRAILING_SEPARATORS + 1):
        if is_usual(named, blanks):
            is_doubtful = len(rows) == 1 and named + blanks > layout.fields
            warning = "The only row has more separators than the header. Check that no value holds one unquoted."
            warnings = (*layout.warnings, warning) if is_doubtful else layout.warnings
            return replace(layout, fields=named, blanks=blanks, warnings=warnings)
    return layout


def _few_rows(sample: bytes) -> bytes:
    return sample[: sample.find(b"\n", _FEW_ROWS_BYTES) + 1 or len(sample)]


def _rows(dialect: Dialect, sample: bytes) -> pa.Array:
    """The sample's records, less the blank ones and a last one that the sample's end may have cut."""
    sample = hide_escapes(dialect, sample)
    is_cut = len(sample) >= _FEW_ROWS_BYTES
    rows = find_records(dialect, sample, more_follows=is_cut).records.text(sample)
    return rows.filter(~matches(rows, dialect.blank_row))


def _fit(layout: Layout, sample: bytes) -> tuple[float, int]:
    """Of two delimiters that fit alike, the better is the one that takes fewer lines for blank rows."""
    return _share_that_fits(layout, sample), len(_rows(layout.dialect, sample))


def _share_that_fits(layout: Layout, sample: bytes) -> float:
    rows = _rows(layout.dialect, sample)
    return float(matches(rows, layout.row).mean()) if len(rows) else 0.0
