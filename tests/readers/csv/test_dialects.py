"""CSV as other programs write it."""

import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from careplus.declarations.config import parse_config
from careplus.exceptions import FileError, SettingError
from careplus.readers import parse, read_chunks
from careplus.readers.csv import boundaries
from careplus.readers.csv.dialect import Dialect
from tests.support.records import clean

COLUMNS = 'columns = { id = "integer", note = "string" }\n'
TEXTS = parse_config('[datasets.d]\ncolumns = { a = "string", b = "string", c = "string" }').dataset("d")


def read(content, toml="", **options):
    return clean("d", content, COLUMNS + toml, **options)


@settings(max_examples=250)
@given(
    rows=st.lists(st.lists(st.text('xy,;|\t"\r\n é\\', max_size=8), min_size=3, max_size=3), max_size=6),
    width=st.integers(1, 3),
    delimiter=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\r\n", "\n", "\r"]),
    block_bytes=st.integers(2, 60),
)
def test_what_a_csv_writer_writes_is_read_back(rows, width, delimiter, quoting, line_end, block_bytes):
    rows = [row[:width] for row in rows if "".join(row[:width]).strip()]
    lines = []
    for row in [list("abc")[:width], *rows]:
        text = io.StringIO()  # With CRLF, the writer quotes both kinds of line break.
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(text.getvalue()[:-2] + line_end)
    chunks = read_chunks(TEXTS, [io.BytesIO("".join(lines).encode())], block_bytes)
    parsed = [parse(TEXTS, chunk).fields for chunk in chunks]
    read_back = [row for fields in parsed for row in zip(*(it.to_pylist() for it in fields.values()), strict=True)]
    assert [[value or "" for value in row] for row in read_back] == rows


@settings(max_examples=150)
@given(st.lists(st.sampled_from(['"a"', '"a\nb"', '"', '""', "a", ",", ",", "\n", "\r\n", " "]), max_size=16))
def test_counting_quotes_finds_the_records_that_the_grammar_finds(pieces):
    data = "".join([*pieces, "\n"]).encode()
    fast = boundaries.find_records(Dialect(","), data).records
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boundaries._Marks, "_quotes_are_regular", lambda *_: False)
        plain = boundaries.find_records(Dialect(","), data).records
    assert (fast.starts.tolist(), fast.ends.tolist()) == (plain.starts.tolist(), plain.ends.tolist())


@pytest.mark.parametrize("seed", range(10))
def test_text_is_cut_only_where_the_whole_has_the_end_of_a_record(seed, monkeypatch):
    monkeypatch.setattr(boundaries, "_MAX_BROKEN_LINES", 3)
    monkeypatch.setattr(boundaries, "_TAIL_BYTES", 60)
    rng, dialect = random.Random(seed), Dialect(",", is_exact=seed % 5 == 0)
    fields = ["a", '"a"', '"a,b"', '"a\nb"', '"a""\n\n,b"', '""'] * 5 + ['"', 'a"', '"a"b"', ' "a', '"a"b\nc"']
    rows = [",".join(rng.choices(fields, k=rng.randint(1, 3))) + rng.choice(["\n", "\r\n"]) for _ in range(150)]
    data = "".join(rows).encode()
    whole = boundaries.find_records(dialect, data).records.starts.tolist()

    for size in rng.sample(range(len(data)), 40):
        end = boundaries.end_of_last_record(dialect, data[:size])
        before, after = (boundaries.find_records(dialect, part).records.starts for part in (data[:end], data[end:]))
        assert [*before, *(after + end)] == whole


NOTES = {
    "two-line address": ('id,note\n1,"12 High St\n2, UK"\n', ["12 High St\n2, UK"]),
    "inches beside quoting": ('id,note\n1,5" disk\n2,"a\nb"\n3,3" disk\n', ['5" disk', "a\nb", '3" disk']),
    "space before a quote": ('id, "note"\n1, "hi"\n2, "a, ""b"", \n ""c""" \n3, ok\n', ["hi", 'a, "b", \n "c"', "ok"]),
    "rows end with a separator": ("id,note\n1,a,\n2,,\n3,c\n", ["a", None, "c"]),
    "header ends with a separator": ("id,note,\n1,a\n2,b\n", ["a", "b"]),
    "unquoted tabs": ('id\tnote\n1\t"Urgent" he says\n2\t"Hi"\n3\t"open\n', ['"Urgent" he says', '"Hi"', '"open']),
    "quoted tabs": ('id\tnote\n1\t"a ""b"""\n2\t"Urgent" he says\n', ['a "b"', '"Urgent" he says']),
    "outfile": ("id\tnote\n1\tone\\\ntwo\n2\tC:\\\\temp\n3\ta\\\tb\n4\t\\N\n", ["one\ntwo", "C:\\temp", "a\tb", None]),
    "outfile with NULLs": ("id\tnote\n1\tC:\\\\temp\\\\\n2\t\\N\n", ["C:\\temp\\", None]),
    "outfile with quotes": ('id,note\n1,"say \\"hi\\", ok"\n2,"a\\\nb"\n', ['say "hi", ok', "a\nb"]),
    "paths": ("id\tnote\n1\tC:\\temp\\\n2\t\\\\host\\new\n3\t\\N\n", ["C:\\temp\\", "\\\\host\\new", None]),
    "path before a quote": ('id,note\n1,"C:\\"\n2,"\\\\"\n', ["C:\\", "\\\\"]),
    "heading of two lines": ('id,"no\nte"\n1,a\n', ["a"]),
    "repeated heading": ("Note,id,Note,Note\nvpn,1,,urgent\n,2, ,\n,3,b,\n", ["vpn, urgent", None, "b"]),
    "CR CR LF": ('id,note\r\r\n1,"a\r\nb"\r\r\n2,c\r\r\n3,\r\r\n', ["a\r\nb", "c", None]),
    "CR CR LF and a blank row": ('id,note\r\r\n1,"a"\r\r\n\r\r\n2,5" disk\r\r\n', ["a", '5" disk']),
    "Ctrl-Z": ("id,note\r\n1,a\r\n\x1a", ["a"]),
}


@pytest.mark.parametrize("block_bytes", [5, 2**20])
@pytest.mark.parametrize("way", NOTES)
def test_a_file_gives_the_values_that_were_meant(way, block_bytes):
    content, notes = NOTES[way]
    cleaned = read(content, block_bytes=block_bytes)
    assert (cleaned.column("note"), cleaned.rejects) == (notes, [])


def test_backslashes_that_could_be_either_are_kept_with_a_warning_until_a_setting_decides():
    content = "id\tnote\n1\t\\\\host\n"
    assert read(content).column("note") == ["\\\\host"]
    assert "backslash_escapes" in read(content).facts["warnings"][0]
    assert not read(content, "backslash_escapes = false").facts["warnings"]
    assert read(content + "2\ta\\nb\\", "backslash_escapes = true").column("note") == ["\\host", "a\nb\\"]


def test_detected_escapes_are_reported_and_a_later_path_is_rejected():
    cleaned = read("id\tnote\n1\ta\\\nb\n" + f"2\t{'x' * 1000}\n" * 1100 + "3\tC:\\temp\n")
    assert "read as the escapes" in cleaned.facts["warnings"][0]
    assert cleaned.findings == [(1104, "reject", "malformed", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("2,Smith, John\n", "does not have the header's 2 fields"),
        ("2,Smith,\n", "does not have the header's 2 fields"),
        ('2,"a\n7,b\nc",d\n', "does not have the header's 2 fields"),
        ('2,"the "big" one\n7,b\nend"\n', "quoting is broken"),
        ("id,note\n", "repeats the header"),
        ("ID, Note\n", "repeats the header"),
        ('\ufeff"id","note"\n', "repeats the header"),
    ],
)
@pytest.mark.parametrize("block_bytes", [5, 2**20])
def test_a_broken_row_is_one_reject_and_invents_no_other(content, cause, block_bytes):
    cleaned = read(f"id,note\n1,a\n{content}3,c\n", block_bytes=block_bytes)
    assert cleaned.column("id") == [1, 3]
    [reject] = cleaned.rejects
    assert cause in reject["reason"]


@pytest.mark.parametrize("second_header", ["note,id", '"NOTE","ID"'])
@pytest.mark.parametrize("block_bytes", [5, 2**20])
def test_a_second_header_in_another_order_fails_the_file(second_header, block_bytes):
    with pytest.raises(FileError, match="line 3: the header comes again with its columns in another order"):
        read(f"id,note\n1,7\n{second_header}\n8,2\n", block_bytes=block_bytes)


def test_a_row_that_has_only_some_of_the_headings_is_a_row():
    cleaned = clean("d", "home,away\nhome,home\naway,Hull\n", 'columns = { home = "string", away = "string" }')
    assert cleaned.rows == [{"home": "home", "away": "home"}, {"home": "away", "away": "Hull"}]


@pytest.mark.parametrize("heading", ['"Größe in "",\nca."'.encode(), b"caf\xe9"])
def test_a_header_with_an_odd_heading_is_known_again(heading):
    header = b"id,note," + heading + b"\n"
    cleaned = read(header + b"1,a,x\n" + header + b"2,b,y\n")
    assert cleaned.column("id") == [1, 2]
    assert "repeats the header" in cleaned.rejects[0]["reason"]


def test_a_valid_value_past_the_limit_fails_the_file_and_is_never_taken_for_rows():
    with pytest.raises(FileError, match=r"line 2: .* the limit for one record"):
        read('id,note\n1,"' + "7,a\n" * 400_000 + '"\n', block_bytes=2**17)


def test_a_quote_that_is_never_closed_costs_one_row_of_a_long_file(monkeypatch):
    monkeypatch.setattr(boundaries, "_LOOKAHEAD_BYTES", 2000)
    cleaned = read('id,note\n0,"a\n' + "".join(f"{number},b\n" for number in range(1, 3000)), block_bytes=500)
    assert cleaned.counts == (3000, 2999, 0, 1)


@pytest.mark.parametrize(
    ("content", "toml"),
    [
        ("1,a\n2,b\n", "header = false"),
        ("1\ta\n2\tb\n", "header = false"),
        ("note,id\na,1\nb,2\n", "header = false"),
        ("a;x;1\nb;y;2\n", 'header = ["note", "", "id"]'),
        ("id^note\n1^a\n2^b\n", 'delimiter = "^"'),
    ],
)
def test_settings_say_what_a_file_cannot(content, toml):
    assert read(content, toml).rows == [{"id": 1, "note": "a"}, {"id": 2, "note": "b"}]


def test_quoting_can_be_turned_off():
    assert read('id,note\n1,"a"\n', "quoting = false").column("note") == ['"a"']


@pytest.mark.parametrize("toml", ['delimiter = "ab"', 'header = ["nte"]', 'format = "jsonl"\nquoting = false'])
def test_a_wrong_setting_is_named(toml):
    with pytest.raises(SettingError, match=toml.splitlines()[-1].split()[0]):
        read("", toml)


def test_a_row_that_passes_for_the_header_is_not_quoted_in_warnings():
    warnings = read("7,note,someone@example.com\n8,b,c\n").facts["warnings"]
    assert "Column 3 is new" in warnings[-1]
    assert "example" not in str(warnings)


def test_a_repeated_heading_of_a_number_gives_its_one_value_and_never_a_blend_of_two():
    cleaned = read("id,id,note\n1,,a\n,2,b\n3,3,c\n1,234,d\n")
    assert (cleaned.column("id"), cleaned.findings) == ([1, 2, 3], [(5, "reject", "type", "id")])
    with pytest.raises(FileError, match="2 headings mean id"):
        read("id,id\n1,1\n", 'key = ["id"]')


def test_an_empty_file_is_called_so():
    with pytest.raises(FileError, match="it is empty"):
        read("")


def test_headings_that_differ_in_a_sign_are_different():
    toml = 'columns = { id = "integer", up = { aliases = ["+1"] }, down = { aliases = ["-1"] }, cpu = "string" }'
    assert clean("d", "_id,-1,id,+1,CPU %\n9,a,1,b,c\n", toml).rows == [{"id": 1, "up": "b", "down": "a", "cpu": "c"}]
    assert clean("d", "id,-1\n1,a\n", toml).column("up") == [None]


@pytest.mark.parametrize(
    "content",
    [
        'id,sum\n1,"2,50"\n2,1.234\n',
        *(f"id|sum\n1|{sign}\n2|1.234\n" for sign in ("2,50", "0,125", "1234,567", "1.234.567")),
    ],
)
def test_a_point_among_decimal_commas_is_not_taken_for_a_decimal_mark(content):
    with pytest.raises(FileError, match=r"line 2 has .* decimal comma.* line 3 is ambiguous.*decimal_mark"):
        clean("d", content, 'columns = { id = "integer", sum = { type = "decimal", scale = 3 } }')
