import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from careplus.declarations.config import parse_config
from careplus.exceptions import CarePlusError, SettingError, WarehouseError
from careplus.exports import csv_file
from careplus.exports.csv_file import write_csv
from careplus.exports.declared import Export, Span
from careplus.exports.write import write_export
from careplus.pipeline.processed import ProcessedRows
from tests.support.lakes import land, process

TYPED = pa.table(
    {
        "name": ["Ann, \"A\"", " b", None, "-"],
        "count": [-(2**63), 0, None, 7],
        "share": [0.1, -1e21, None, 1 / 3],
        "price": pa.array([Decimal("-12.5"), Decimal("1E-8"), None, Decimal(0)], pa.decimal128(12, 8)),
        "paid": [True, False, None, True],
        "day": [date(2025, 7, 1), date(1999, 12, 31), None, date(2025, 1, 1)],
        "seen": [datetime(2025, 7, 1, 9, 30, 10), datetime(2025, 7, 1, 0, 0, 0, 250_000), None, datetime(2025, 7, 2)],
    }
)  # fmt: skip


def answering(table, rows_a_batch=2):
    return lambda sql: table.to_reader(rows_a_batch)


def exported(tmp_path, table, **options):
    path = tmp_path / "out"
    assert write_export(Export(table="t", **options), str(path), answering(table)) == len(table)
    return path.read_bytes()


def csv_rows(table):
    file = io.BytesIO()
    write_csv(table.schema, table.to_batches(), file)
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


def test_csv_holds_every_digit_and_leaves_null_empty():
    assert csv_rows(TYPED)[1:4] == [
        ['Ann, "A"', "-9223372036854775808", "0.1", "-12.50000000", "true", "2025-07-01", "2025-07-01 09:30:10"],
        [" b", "0", "-1e+21", "0.00000001", "false", "1999-12-31", "2025-07-01 00:00:00.25"],
        [""] * 7,
    ]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\tx", "\r=1", "  =1", "\u00a0=1", "\uff1d1", "-5\n"]
)
def test_text_that_a_spreadsheet_would_run_gets_an_apostrophe(text):
    for values in (pa.array([text]), pa.array([text], pa.large_string()), pa.array([text]).dictionary_encode()):
        assert csv_rows(pa.table({text: values})) == [[f"'{text}"], [f"'{text}"]]


def test_harmless_text_is_left_as_it_is():
    texts = ["a=b", "-5", "-0.25", "o'clock", "two\nlines", "é"]
    assert csv_rows(pa.table({"text": [*texts, "=1"]}))[1:-1] == [[text] for text in texts]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=5))
def test_any_text_comes_back_from_csv_whole_and_inert(rows):
    table = pa.table(list(zip(*rows, strict=True)), names=["a", "b"])
    for written, read in zip(rows, csv_rows(table)[1:], strict=True):
        for before, after in zip(written, read, strict=True):
            assert after in (before, f"'{before}")
            assert not after.startswith(("=", "+", "@", "\t", "\r"))


@settings(max_examples=200)
@given(st.lists(st.none() | st.text("a7é✓=-@ \t\u00a0\u200b\uff1d", max_size=3), max_size=4), st.integers(0, 2))
def test_a_look_at_first_characters_misses_no_formula(texts, skipped):
    values = pa.array(texts, pa.string())[skipped:]
    with mock.patch.object(csv_file, "_may_have_formula", return_value=True):
        each_matched = csv_file.defused(values)
    assert csv_file.defused(values) == each_matched


def test_a_null_in_a_single_column_keeps_its_row():
    assert csv_rows(pa.table({"n": [1, None, 3]})) == [["n"], ["1"], [""], ["3"]]


def test_a_zoned_time_is_written_in_utc():
    zoned = pa.array([datetime(2025, 7, 1, 12, tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo"))
    assert csv_rows(pa.table({"at": zoned}))[1] == ["2025-07-01 12:00:00"]


def test_parquet_keeps_types_and_values_untouched(tmp_path):
    assert pq.read_table(io.BytesIO(exported(tmp_path, TYPED, format="parquet"))) == TYPED


def test_no_rows_give_a_file_with_only_the_columns(tmp_path):
    empty = TYPED.select(["name"]).slice(0, 0)
    assert exported(tmp_path, empty) == b'"name"\n'
    assert pq.read_table(io.BytesIO(exported(tmp_path, empty, format="parquet"))) == empty
    assert exported(tmp_path, empty, columns={"name": Span(3)}) == b""


def test_fixed_width_pads_text_right_numbers_left_and_the_record_to_its_length(tmp_path):
    table = pa.table({"n": [-12, None, 1234], "code": ["ab", "abcd", None]})
    written = exported(tmp_path, table, columns={"code": Span(4), "n": Span(4, start=7)}, record_length=12)
    assert written == b"ab     -12  \nabcd        \n      1234  \n"


def test_fixed_width_round_trips_through_our_reader(tmp_path, folder_lake):
    config = parse_config("""
        [datasets.back]
        format = "fixed_width"
        [datasets.back.columns]
        name = { start = 1, width = 8 }
        count = { type = "integer", start = 9, width = 20 }
        share = { type = "float", start = 29, width = 18 }
        price = { type = "decimal", precision = 12, scale = 8, start = 50, width = 12 }
        paid = { type = "boolean", start = 62, width = 5 }
        day = { type = "date", start = 67, width = 10 }
        seen = { type = "timestamp", start = 77, width = 23 }
    """)
    dataset = config.dataset("back")
    table = TYPED.set_column(0, "name", [['Ann, "A"', "b  c", "x", None]])
    columns = {name: Span(column.width, column.start) for name, column in dataset.columns.items()}
    land(folder_lake, config, "back", {"a.txt": exported(tmp_path, table, columns=columns, record_length=110).decode()})
    process(folder_lake, config)
    rows = ProcessedRows(folder_lake, dataset)
    assert rows.current(rows.outputs, table.column_names).to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["ok", "ok", "secret"], "Row 3: v needs 6 characters, and its width is 4"),
        ([1, -1000], "Row 2: v needs 5 characters"),
        ([0.12345], "Row 1: v needs 7 characters"),
        (["ok", "ok", "ok", "Zoë"], "Row 4: v holds a line break or a character that is not printable ASCII"),
        (["a\nb"], "Row 1: v holds a line break"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error_and_the_old_file_stays(tmp_path, values, message):
    (tmp_path / "out").write_text("old")
    with pytest.raises(CarePlusError, match=message) as raised:
        exported(tmp_path, pa.table({"v": values}), columns={"v": Span(4)})
    assert "secret" not in str(raised.value)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pa.table({"a": [1], "b": [2]}), {"columns": {"a": Span(1)}}, "b has no width"),
        (pa.table({"agent": [1]}), {"columns": {"agnet": Span(1)}}, "Did you mean 'agent'"),
        (pa.table([[1], [2]], names=["a", "a"]), {"format": "parquet"}, "2 columns named a"),
        (pa.table({"tags": [["x"]]}), {}, "tags holds list"),
        (pa.table({"wait": [pa.MonthDayNano([0, 1, 0])]}), {"format": "parquet"}, "interval wait"),
    ],
)
def test_columns_that_a_format_cannot_hold_are_refused(tmp_path, table, options, message):
    with pytest.raises(SettingError, match=message):
        exported(tmp_path, table, **options)


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_a_query_that_fails_midway_leaves_the_old_file(lake, file_format):
    def failing():
        yield from TYPED.to_batches()
        raise WarehouseError("cut off")

    export, url = Export(table="t", format=file_format), lake.url("exports/out")
    write_export(export, url, answering(TYPED.slice(0, 1)))
    before = lake.read("exports/out")
    with pytest.raises(WarehouseError, match="cut off"):
        write_export(export, url, lambda sql: pa.RecordBatchReader.from_batches(TYPED.schema, failing()))
    assert before[0] and lake.read("exports/out") == before
    assert [stored.key for stored in lake.list("exports/")] == ["exports/out"]


@pytest.mark.parametrize("options", [{}, {"format": "parquet"}, {"columns": {"n": Span(6)}}])
def test_rows_are_written_as_they_come(tmp_path, options):
    sizes, batch = [], pa.record_batch({"n": range(200_000)})

    def batches():
        for _ in range(3):
            yield batch
            sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))

    reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
    write_export(Export(table="t", **options), str(tmp_path / "out"), lambda sql: reader)
    assert 0 < sizes[0] < sizes[1] < sizes[2]


def test_a_private_file_stays_private_when_replaced(tmp_path):
    (tmp_path / "out").touch(0o600)
    exported(tmp_path, TYPED)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
