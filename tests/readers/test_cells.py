"""A sheet's cells are those that openpyxl reads."""

import io
import random
from datetime import datetime, timedelta
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from careplus.declarations.config import parse_config
from careplus.exceptions import FileError
from careplus.readers.archives.cells import read_shared_texts
from careplus.readers.archives.workbooks import open_sheets

DATASET = parse_config('[datasets.d]\ncolumns.id = "integer"').dataset("d")
FORMATS = ["General", "0000", "0.000%", "d/m/yy h:mm", "[h]:mm:ss", "h:mm", '[Red]0" days"']


def random_value(rng):
    moment = datetime(2025, 7, 1) + timedelta(seconds=rng.randrange(10**8))
    rich = CellRichText("a & ", TextBlock(InlineFont(b=True), "<b>"))
    numbers = [rng.randrange(-9, 10**6), rng.random() * 10 ** rng.randint(-9, 8)]
    return rng.choice([*numbers, moment, moment.date(), moment.time(), True, " re\u00e7u\n", "#N/A", rich])


def filled_cells(rows):
    return {
        (row, column): (cell.value, cell.number_format)
        for row, cells in enumerate(rows)
        for column, cell in enumerate(cells)
        if cell.value is not None
    }


def our_cells(content):
    with open_sheets(DATASET, ZipFile(content)) as [sheet]:
        return filled_cells(sheet.rows())


@pytest.mark.filterwarnings("ignore:Cell .* is marked as a date")
@pytest.mark.parametrize("seed", range(4))
def test_random_cells_have_the_values_and_formats_that_openpyxl_gives(seed):
    rng, book, content = random.Random(seed), openpyxl.Workbook(iso_dates=seed == 3), io.BytesIO()
    book.epoch = MAC_EPOCH if seed == 2 else WINDOWS_EPOCH
    for _ in range(1000):
        cell = book.active.cell(rng.randint(1, 400), rng.randint(1, 30), random_value(rng))
        cell.number_format = rng.choice([cell.number_format] * 5 + FORMATS)
    book.save(content)

    assert our_cells(content) == filled_cells(openpyxl.load_workbook(content, read_only=True).active.iter_rows())


def test_a_shared_text_is_its_runs_without_their_phonetic_guide():
    items = "<si><t>a</t></si><si><t/></si><si><r><t>b</t></r><r><rPr/><t> c</t></r><rPh><t>d</t></rPh></si>" * 500
    xml = f'<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">{items}</sst>'
    assert read_shared_texts(io.BytesIO(xml.encode())).to_pylist() == ["a", "", "b c"] * 500


def test_a_row_that_is_out_of_order_fails_the_file_and_is_not_lost():
    book, content, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active["A1"], book.active["A2"] = "id", 1
    book.save(content)
    with ZipFile(content) as source, ZipFile(changed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'<row r="2"', b'<row r="1"'))
    with pytest.raises(FileError, match="not a readable"):
        our_cells(changed)
