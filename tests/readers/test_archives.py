import gzip
import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest

from careplus.declarations.config import parse_config
from careplus.exceptions import FileError
from careplus.readers import parse, read_chunks
from tests.support.records import clean

COLUMNS = 'columns = { id = "integer", note = "string", state = "string" }\n'
JULY, AUGUST = "id,note,state\n1,a,x\n", "state;id;note\nx;2;b\n"
HEADINGS = ["id", "note", "state"]


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(sheets, change=lambda book: None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content)
    return content.getvalue()


def rewritten(content, pattern, replacement):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: re.sub(pattern, replacement, archive.read(name)) for name in archive.namelist()})


def read(content, toml="", **options):
    return clean("d", content, COLUMNS + toml, **options)


@pytest.mark.parametrize(
    "content",
    [
        zipped({"export/": "", "export/a.csv": JULY, "__MACOSX/export/._a.csv": b"\0\5", ".DS_Store": b"\0"}),
        zipped({"a.csv.gz": gzip.compress(JULY.encode())}, zipfile.ZIP_STORED),
        workbook({"Sheet1": [HEADINGS, [1, "a", "x"]]}),
        zipped({"a.xlsx": workbook({"Sheet1": [HEADINGS, [1, "a", "x"]]})}),
        rewritten(workbook({"Sheet1": [HEADINGS, [1, "a", "x"]]}), b'ref="A1:C2"', b'ref="A1"'),
    ],
    ids=["zip", "gzip in zip", "workbook", "workbook in zip", "wrong stated size"],
)
def test_a_packed_file_gives_the_rows_of_the_plain_one(content):
    assert read(content) == read(JULY)


def test_a_stream_that_only_goes_forwards_is_read():
    class Forwards(io.RawIOBase):
        source = io.BytesIO(workbook({"Sheet1": [HEADINGS, [1, "a", "x"]]}))

        def readable(self):
            return True

        def readinto(self, buffer):
            return self.source.readinto(memoryview(buffer)[:100])

    dataset = parse_config(f"[datasets.d]\n{COLUMNS}").dataset("d")
    [chunk] = read_chunks(dataset, [Forwards()])
    assert parse(dataset, chunk).fields["note"].to_pylist() == ["a"]


def test_members_with_the_same_columns_are_one_file_and_the_others_are_named():
    cleaned = read(zipped({"2.csv": AUGUST + "x;no;c\n", "1.csv": JULY, "README": "Hello", "users.csv": "id,age\n9,3"}))
    assert (cleaned.column("note"), cleaned.findings) == (["a", "b"], [(10_000_003, "reject", "type", "id")])
    assert cleaned.facts["warnings"] == (
        "These members are not read: 'README', 'users.csv'. To choose, set datasets.d.members.",
        "Line 1 of the member '2.csv' is counted as line 10000001.",
    )


def test_a_member_that_has_most_of_the_columns_needs_a_choice():
    content = zipped({"out/tickets.csv": JULY, "out/comments.csv": "id,note\n7,c\n"})
    with pytest.raises(FileError, match=r"'out/comments.csv', 'out/tickets.csv'. Set datasets.d.members"):
        read(content)
    assert read(content, 'members = "Tickets*"') == read(JULY)
    assert read(content, 'members = "*"').column("id") == [7, 1]
    with pytest.raises(FileError, match="no member that matches"):
        read(content, 'members = "users.csv"')


def test_members_with_no_header_belong_together_only_if_numbered():
    assert read(zipped({"p-1.json": '{"id":1}', "p-2.json": '{"id":2}'}), 'format = "jsonl"').column("id") == [1, 2]
    with pytest.raises(FileError, match="several members"):
        read(zipped({"tickets.json": '{"id":1}', "users.json": '{"id":2}'}), 'format = "jsonl"')


def test_the_sheets_that_hold_the_dataset_are_read_but_for_hidden_ones():
    sheets = {"Notes": [["Hello"]], "July": [HEADINGS, [1]], "Old": [HEADINGS, [9]], "August": [HEADINGS, [2]]}
    content = workbook(sheets, lambda book: setattr(book["Old"], "sheet_state", "hidden"))
    assert read(content).column("id") == [1, 2]
    assert "not read: 'Notes', 'Old'" in read(content).facts["warnings"][0]
    assert read(content, 'sheets = "Old"').column("id") == [9]


@pytest.mark.parametrize("block_bytes", [8, 2**20])
def test_a_position_in_a_workbook_is_the_row(block_bytes):
    rows = [["Report"], [], [None, "ID", "No\nte"], [None, 1, "a\nb\t\\n \\", "aside"], [], [None, "x"], [None, 3]]
    cleaned = read(workbook({"Sheet1": rows}), block_bytes=block_bytes)
    assert (cleaned.column("note"), cleaned.findings) == (["a\nb\t\\n \\", None], [(6, "reject", "type", "id")])


CELLS = [
    ('"timestamp"', datetime(2025, 7, 1, 9, 30, 59, 250_000), datetime(2025, 7, 1, 9, 30, 59, 250_000)),
    ('{ type = "timestamp", time_format = "%d.%m.%Y %H:%M" }', datetime(2025, 7, 1, 9), datetime(2025, 7, 1, 9)),
    ('"date"', date(2025, 7, 1), date(2025, 7, 1)),
    ('"string"', date(2025, 7, 1), "2025-07-01"),
    ('"string"', time(9, 30), "09:30:00"),
    ('"string"', timedelta(hours=26, seconds=5), "26:00:05"),
    ('"string"', 123456789012345, "123456789012345"),
    ('"string"', 1e20, "100000000000000000000"),
    ('"string"', "a_x000D_\nb", "a\r\nb"),
    ('"string"', "a_x005F_x000D_b x005F_", "a_x000D_b x005F_"),
    ('"integer"', 9007199254740991, 9007199254740991),
    ('"float"', 1.234, 1.234),
    ('"float"', 1.5e-9, 1.5e-9),
    ('"decimal"', 1.1 * 8.2, Decimal("9.02")),
    ('"decimal"', 12345678901234.56, Decimal("12345678901234.56")),
    ('"boolean"', False, False),
]


@pytest.mark.parametrize("settings", ["", 'decimal_mark = ","\ndate_order = "dmy"\n'])
def test_a_cell_keeps_its_value(settings):
    toml = "".join(f"columns.c{number} = {declared}\n" for number, (declared, _, _) in enumerate(CELLS))
    content = workbook({"Sheet1": [[f"c{number}" for number in range(len(CELLS))], [cell for _, cell, _ in CELLS]]})
    [row] = clean("d", content, settings + toml).rows
    assert [row[f"c{number}"] for number in range(len(CELLS))] == [value for _, _, value in CELLS]


def test_a_code_keeps_the_zeros_that_it_is_shown_with():
    content = workbook({"S": [HEADINGS, [1, 501]]}, lambda book: setattr(book["S"]["B2"], "number_format", "00000"))
    assert read(content).column("note") == ["00501"]


def test_a_date_is_one_in_an_east_asian_format_and_wherever_the_styles_are_kept():
    content = workbook({"S": [HEADINGS, [1, date(2025, 7, 1)]]})
    assert read(rewritten(content, b'<xf numFmtId="164"', b'<xf numFmtId="31"')).column("note") == ["2025-07-01"]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        moved = zipped({name.replace("xl/styles", "styles"): archive.read(name) for name in archive.namelist()})
    assert read(moved).column("note") == ["2025-07-01"]


def test_a_formula_is_its_saved_result_and_fails_the_file_without_one():
    content = workbook({"S": [HEADINGS, ["=1+1", "a"]]})
    with pytest.raises(FileError, match="sheet 'S': line 2: id is a formula with no saved result"):
        read(content)
    assert read(rewritten(content, rb"</f><v ?/>|</f><v></v>", b"</f><v>2</v>")).column("id") == [2]


@pytest.mark.parametrize(
    ("make", "toml", "cause"),
    [
        (lambda: zipped({"a.csv": JULY + "\n" * 60_000_000}), "", "over the limit of 200 times its own size"),
        (lambda: zipped({"a.csv": JULY * 100_000}), "max_file_mb = 1", "over the limit of 1 MB"),
        (lambda: zipped({"a.csv": JULY})[:-30], "", "damaged zip file"),
        (lambda: zipped({"a.csv": JULY}, zipfile.ZIP_STORED).replace(b"1,a", b"1,b"), "", "damaged zip file"),
        (lambda: zipped({"a.csv": JULY}, zipfile.ZIP_BZIP2), "", "not compressed by Deflate"),
        (lambda: zipped({"a.zip": zipped({"a.csv": JULY})}), "", "within a zip file"),
        (lambda: zipped({}), "", "has no members"),
        (lambda: zipped({"a.csv": "1,2\n"}), "", "member 'a.csv': has no header"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "", r"is an \.xls workbook"),
        (lambda: rewritten(workbook({"S": [HEADINGS]}), b"</row>", b"<"), "", "not a readable .xlsx workbook"),
        (lambda: workbook({"S": [HEADINGS]}), 'format = "jsonl"', "is a workbook"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(make, toml, cause):
    with pytest.raises(FileError, match=cause):
        read(make(), toml)


def test_cells_past_the_last_heading_tell_rows_apart_by_their_places():
    rows = [HEADINGS, *([1, "a", "x", *aside] for aside in ([], [None, 7], [7], ["=1+1", 7], [None, 7, None]))]
    dataset = parse_config(f"[datasets.d]\n{COLUMNS}").dataset("d")
    [chunk] = read_chunks(dataset, [io.BytesIO(workbook({"S": rows}))])
    assert [line.split(b"\t")[-1] for line in chunk.data.splitlines()] == [b"", b",7", b"7", b"7", b",7"]


def test_a_long_text_that_many_cells_share_is_read_a_block_at_a_time():
    content = workbook({"S": [HEADINGS, *([number, "long"] for number in range(100))]})
    content = rewritten(content, rb't="inlineStr"><is><t>long</t></is>', b't="s"><v>0</v>')
    kind = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    content = rewritten(content, b"</Types>", b'<Override PartName="/texts.xml" ContentType="%s"/></Types>' % kind)
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    with zipfile.ZipFile(stream := io.BytesIO(content), "a") as archive:
        archive.writestr("texts.xml", f'<sst xmlns="{namespace}"><si><t>{"a" * 1000}</t></si></sst>')
    stream.seek(0)
    dataset = parse_config(f"[datasets.d]\n{COLUMNS}").dataset("d")
    sizes = [len(chunk.data) for chunk in read_chunks(dataset, [stream], 10_000)]
    assert sum(sizes) > 100_000 and max(sizes) < 25_000
