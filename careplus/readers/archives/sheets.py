"""Hand a sheet to the CSV reader, as tab-separated text with backslash escapes. Line n is then the sheet's row n."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.readers.archives.lines import DIALECT, LineWriter
from careplus.readers.archives.values import Cell, cell_text
from careplus.readers.archives.workbooks import Sheet
from careplus.readers.csv.header import MAX_TITLE_LINES, Header, header_or_declared
from careplus.readers.csv.layout import Layout
from careplus.readers.records import Chunk

_TEXT = Column()


def sheet_chunks(dataset: Dataset, sheet: Sheet, block_bytes: int) -> Iterator[Chunk]:
    top = [_as_csv(dataset, row) for row in islice(sheet.rows(), MAX_TITLE_LINES)]
    header, header_rows = header_or_declared(replace(dataset, delimiter=","), top)
    writer = LineWriter(dataset, sheet, header.columns)
    # The cells to the right of the last heading make one more field.
    header = replace(header, columns=(*header.columns, None), unknown=(*header.unknown, len(header.columns)), text=b"")

    lines: list[bytes] = []
    size, first_row = 0, header_rows + 1
    for cells in sheet.cells():
        if header_rows in cells.span:
            header = replace(header, text=writer.lines(cells.within(range(header_rows, header_rows + 1)))[:-1])
        below_header = cells.within(range(max(cells.span.start, header_rows + 1), cells.span.stop))
        for part in writer.parts(below_header, block_bytes):
            if size >= block_bytes:
                yield _chunk(header, lines, first_row)
                lines, size, first_row = [], 0, part.span.start
            lines.append(writer.lines(part))
            size += len(lines[-1])
    yield _chunk(header, lines, first_row)


def _chunk(header: Header, lines: list[bytes], first_row: int) -> Chunk:
    return Chunk(b"".join(lines), first_row, Layout(header, DIALECT, len(header.columns)))


def _as_csv(dataset: Dataset, cells: list[Cell | None]) -> bytes:
    """A row that may be the header, on one line."""
    texts = [" ".join(cell_text(dataset, _TEXT, cell).split()) if cell else "" for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return ",".join('"' + text.replace('"', '""') + '"' for text in texts).encode(errors="replace")
