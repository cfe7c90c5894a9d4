"""Open a workbook's sheets, within the size limits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import ZipFile

import pyarrow as pa

from careplus.declarations.datasets import MB, Dataset
from careplus.exceptions import FileError
from careplus.readers.archives.cells import XML_BLOCK_BYTES, Cells, Kind, read_cells, read_shared_texts
from careplus.readers.archives.items import FEED_BYTES
from careplus.readers.archives.package import read_package
from careplus.readers.archives.styles import Style, read_styles
from careplus.readers.archives.values import EPOCH_1900, EPOCH_1904, Cell, read_cell

# A sheet's XML is streamed. The other parts, mainly the table of texts, are held in memory.
MAX_SHEET_MB = 2000
MAX_OTHER_MB = 250
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml|(?:.*/)?sheet[0-9]*\.xml")
_EMPTY = Cell(None, Style().number_format)


@dataclass(frozen=True)
class Sheet:
    """`part` is the name of its XML within the workbook. The fields after it are those of the whole workbook."""

    name: str
    is_visible: bool
    part: str
    archive: ZipFile
    shared_texts: pa.Array
    styles: dict[int, Style]
    epoch: datetime

    def style(self, index: int) -> Style:
        """Some programs refer to a style that they do not write."""
        return self.styles.get(index, Style())

    def cells(self, xml_bytes: int = XML_BLOCK_BYTES) -> Iterator[Cells]:
        with explained(), self.archive.open(self.part) as xml:
            yield from read_cells(xml, self.shared_texts, xml_bytes)

    def rows(self) -> Iterator[list[Cell | None]]:
        """Each row's cells, from row 1, for a look at the sheet's top. A formula that has no saved result is None."""
        with explained():
            for cells in self.cells(FEED_BYTES):
                for number in cells.span:
                    yield self._row(cells.within(range(number, number + 1)))

    def _row(self, cells: Cells) -> list[Cell | None]:
        row: list[Cell | None] = [_EMPTY] * (cells.columns.max(initial=-1) + 1)
        for column, form_index, text_index in zip(cells.columns, cells.form_indexes, cells.text_indexes, strict=True):
            kind, style = cells.forms[form_index]
            text = cells.texts_of(kind)[text_index].as_py()
            row[column] = None if kind is Kind.UNSAVED_FORMULA else read_cell(kind, text, self.style(style), self.epoch)
        return row


@contextmanager
def open_sheets(dataset: Dataset, archive: ZipFile) -> Iterator[list[Sheet]]:
    if dataset.format != "csv":
        raise FileError(f'is a workbook, which only format = "csv" reads. Set datasets.{dataset.name}.format.')
    _check_sizes(archive)
    with explained():
        package = read_package(archive)
        styles = read_styles(fromstring(archive.read(package.styles_part))) if package.styles_part else {}
        texts = pa.array([], pa.string())
        if package.texts_part:
            with archive.open(package.texts_part) as xml:
                texts = read_shared_texts(xml)
    epoch = EPOCH_1904 if package.counts_from_1904 else EPOCH_1900
    yield [Sheet(it.name, it.is_visible, it.part, archive, texts, styles, epoch) for it in package.sheets]


@contextmanager
def explained() -> Iterator[None]:
    """Damage to a workbook shows as any of these errors, whose messages may quote a cell."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, OSError, ParseError, TypeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise FileError("is not a readable .xlsx workbook. Save it again as .xlsx, or as CSV.") from error


def _check_sizes(archive: ZipFile) -> None:
    parts = [part for part in archive.infolist() if not part.filename.startswith("xl/media/")]
    sheets = sum(part.file_size for part in parts if _SHEET.fullmatch(part.filename))
    others = sum(part.file_size for part in parts) - sheets
    if sheets > MAX_SHEET_MB * MB or others > MAX_OTHER_MB * MB:
        raise FileError(
            f"is over the limit for a workbook: {MAX_SHEET_MB:,} MB of sheets and {MAX_OTHER_MB} MB of texts and "
            "styles, unzipped. Save it as CSV."
        )
