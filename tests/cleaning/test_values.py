from datetime import date, datetime
from decimal import Decimal
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from careplus.cleaning import numbers
from careplus.cleaning.digests import Seen, fast_digest, portable_digest, row_digests
from careplus.cleaning.values import convert
from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from tests.support.records import HEADER, clean, ticket, tickets
from tests.support.values import one_by_one, together

MORNING = datetime(2025, 7, 13, 9, 30)


def read(kind, *texts, point_may_group=False, **declared):
    typed = convert(Dataset("d", {}, **declared), Column(kind), pa.array(texts), point_may_group)
    reasons = [reason for reason, mask in typed.unreadable.items() if mask[0]]
    return reasons[0] if reasons else typed.values[0].as_py()


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        *(
            ("timestamp", text, MORNING)
            for text in (
                "2025-07-13 09:30",
                "2025-07-13T09:30:00Z",
                "2025-07-13 15:00:00+05:30",
                "2025-07-13 04:30:00 -0500",
                "2025/7/13 9:30",
                "13/07/2025 09:30",
                "7/13/2025 9:30 AM",
                "13-Jul-25 09:30",
                "July 13th, 2025 at 9:30 a.m.",
                "Sun, 13 Jul 2025 09:30:00 GMT",
                "13/Jul/2025:09:30:00 +0000",
                "20250713T093000",
                "Sun, 13 Jul 2025 02:30:00 -0700 (PDT)",
                "Sun Jul 13 2025 15:00:00 GMT+0530 (India Standard Time)",
                "2025-07-13 11:30:00 +0200 CEST",
                "2025-07-13T11:30:00+02:00[Europe/Paris]",
                "2025-07-13T09:30Z[UTC]",
            )
        ),
        ("timestamp", "2025-07-13 09:30:00,25", MORNING.replace(microsecond=250_000)),
        ("timestamp", "2025-07-13 12:05 AM", datetime(2025, 7, 13, 0, 5)),
        ("timestamp", "07/07/2025", datetime(2025, 7, 7)),
        ("timestamp", "0000-00-00", None),
        ("date", "2025-07-13T00:30:00+02:00", date(2025, 7, 13)),
        ("integer", "7.0", 7),
        ("integer", "+1,234,567", 1234567),
        ("float", "1 234,567", 1234.567),
        ("integer", "9223372036854775807", 2**63 - 1),
        ("float", "27,64", 27.64),
        ("float", "1.234,5", 1234.5),
        ("decimal", "1,234.5", Decimal("1234.50")),
        ("decimal", "12,34,567.50", Decimal("1234567.50")),
        ("integer", "-1,00,000", -100_000),
        ("integer", "1e+15", 10**15),
        ("float", "1.23457E+15", 1.23457e15),
        ("boolean", "Yes", True),
    ],
)
def test_an_unambiguous_spelling_is_read(kind, text, value):
    assert read(kind, text) == read(kind, text, "junk") == value


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("timestamp", "01/07/2025", "ambiguous"),
        ("timestamp", "13/07/25", "ambiguous"),
        ("timestamp", "2025-02-30 09:00", "not a valid"),
        ("timestamp", "2025-13-01 09:00", "not a valid"),
        ("timestamp", "2025-07-13 09:30 IST", "not a valid"),
        ("timestamp", "2025-07-13 09:30 (PDT)", "not a valid"),
        ("timestamp", "2025-07-13T09:30[Europe/Paris]", "not a valid"),
        ("timestamp", "2025-07-13 09:30-10:00 CET", "not a valid"),
        ("timestamp", "0000-01-01 00:00", "not a valid"),
        ("timestamp", "09:30", "not a valid"),
        ("integer", "7.5", "not a valid"),
        ("integer", "0x10", "not a valid"),
        ("integer", "9223372036854775808", "not a valid"),
        ("integer", "1.23457E+15", "spreadsheet"),
        ("integer", "4E+15", "spreadsheet"),
        ("decimal", "1,23457E+11", "spreadsheet"),
        ("integer", "1.23.456", "not a valid"),
        ("integer", "7,000", "ambiguous"),
        ("integer", "N/A", "placeholder"),
        ("float", "1,234", "ambiguous"),
        ("float", "inf", "not a valid"),
        ("float", "1e999", "not a valid"),
        ("decimal", "1.005", "not a valid"),
        ("decimal", "1" * 17, "not a valid"),
    ],
)
def test_nothing_is_guessed_or_rounded(kind, text, cause):
    assert cause in read(kind, text)
    assert cause in read(kind, text, "junk")


def test_a_point_in_a_semicolon_file_may_group_digits():
    assert "ambiguous" in read("float", "1.234", point_may_group=True)
    assert read("float", "1.25", point_may_group=True) == 1.25
    assert read("float", "1.234", decimal_mark=",") == 1234
    assert read("float", "1.234", point_may_group=True, decimal_mark=".") == 1.234


@pytest.mark.parametrize("kind", ["integer", "decimal", "float"])
def test_a_mark_before_three_digits_is_never_decided_by_what_fits_the_column(kind):
    for point_may_group in (False, True):
        assert "decimal_mark" in read(kind, "1,234", "2,50", point_may_group=point_may_group)
    assert "decimal_mark" in read(kind, "1.234", "2.50", point_may_group=True)
    assert read(kind, "1,234", decimal_mark=".") == read(kind, "1.234", decimal_mark=",") == 1234
    assert read(kind, "1,234", decimal_mark=",") != 1234
    assert read(kind, "1.234", decimal_mark=".") != 1234


@settings(max_examples=300)
@given(
    st.sampled_from([Column("integer"), Column("float"), Column("decimal"), Column("decimal", precision=3, scale=3)]),
    st.sampled_from([None, ".", ","]),
    st.booleans(),
    st.lists(st.from_regex(r"[-+]?[019]{0,4}([., ][019]{0,4}){0,2}", fullmatch=True), min_size=1, max_size=4),
)
def test_numbers_read_together_are_as_if_read_one_by_one(column, mark, point_may_group, texts):
    dataset = Dataset("d", {}, decimal_mark=mark)
    assert together(dataset, column, texts, point_may_group) == one_by_one(dataset, column, texts, point_may_group)


@pytest.mark.parametrize("mark", [None, ".", ","])
@pytest.mark.parametrize("point_may_group", [False, True])
@pytest.mark.parametrize("column", [Column("integer"), Column("float"), Column("decimal", precision=8, scale=2)])
def test_grouped_signed_and_padded_numbers_in_bulk_are_as_if_read_one_by_one(column, mark, point_may_group):
    wholes = ["0", "007", "10", "120", "1234", "9" * 19]
    wholes += [
        groups.replace("_", it)
        for groups in ("1_234", "0_120", "10_000_000", "1_23_456")
        for it in ".,' \u00a0\u202f\u2019"
    ]
    fractions = ["", *(it + digits for it in ".," for digits in ("", "0", "50", "500", "234", "000", "2500"))]
    texts = ["".join(parts) for parts in product(["", "-", "+", "\u2212"], wholes, fractions, ["", "e2", "E+11"])]
    dataset = Dataset("d", {}, decimal_mark=mark)
    assert together(dataset, column, texts, point_may_group) == one_by_one(dataset, column, texts, point_may_group)


@pytest.mark.parametrize(
    ("kind", "mark", "text", "value"),
    [
        ("integer", None, "120.0", 120),
        ("integer", None, "+1,234,500", 1_234_500),
        ("decimal", ",", "-1.234,5000", Decimal("-1234.5")),
        ("decimal", None, "1'234.50", Decimal("1234.5")),
        ("float", ",", "\u22121\u202f234,5", -1234.5),
        ("float", None, "1.5e-07", 1.5e-7),
    ],
)
def test_the_usual_spellings_of_numbers_need_no_step_for_each_value(kind, mark, text, value):
    assert numbers.read_in_bulk(Column(kind), pa.array([text, "N/A"]), mark, False).to_pylist() == [value, None]


@pytest.mark.parametrize(
    ("kind", "text"), [("string", "--"), ("integer", "7"), ("timestamp", "2025-07-13"), ("boolean", "no")]
)
def test_the_null_markers_of_the_dataset_and_of_the_column_are_null_with_no_finding(kind, text):
    dataset, column = Dataset("d", {}, null_markers=("-", "N/A")), Column(kind, null_markers=("0",))
    typed = convert(dataset, column, pa.array(["-", "N/A", "0", None, text]))
    assert typed.values.is_null().to_pylist() == [True, True, True, True, False]
    assert not typed.unreadable


def test_times_are_stored_in_whole_milliseconds_for_athena():
    cleaned = tickets(HEADER + ticket(1, created_at="2025-07-13 09:30:00.123456789"))
    assert cleaned.column("created_at") == [MORNING.replace(microsecond=123_000)]


@settings(max_examples=400)
@given(
    st.one_of(
        st.tuples(
            st.sampled_from(["integer", "float", "decimal", "boolean"]), st.text("0129.-+eE", min_size=1, max_size=6)
        ),
        st.tuples(
            st.sampled_from(["date", "timestamp"]),
            st.from_regex(
                r"2024-02-(29|30)([ T](09|24)(:30(:(00|60)(\.[0-9]{0,8})?)?)?(Z|[+-](02|23|24)(:?30)?)?)?",
                fullmatch=True,
            ),
        ),
    )
)
def test_a_value_means_the_same_whatever_its_neighbours(case):
    kind, text = case
    assert read(kind, text) == read(kind, text, "junk")


@pytest.mark.parametrize("digest", [fast_digest, portable_digest])
def test_rows_that_only_look_alike_when_joined_have_different_digests(digest):
    left, right = pa.array(["ab", "a", "", None, "ab", "ab", "ab"]), pa.array(["c", "bc", None, "", "c", "c", "c"])
    digests = row_digests([left, right, pa.array([0, 0, 0, 0, None, 1, 0])], digest)
    assert Seen().add(digests).tolist() == [True] * 6 + [False]


def test_seen_agrees_with_a_plain_set_as_it_grows():
    rng = np.random.default_rng(1)
    pool = rng.integers(0, 2**64, (90_000, 2), np.uint64)
    pool[:40, 0] = 7  # These share a slot and half a digest.
    seen, plain = Seen(), set()
    for size in (0, 1, 500, 70_000, 3, 80_000):
        picks = rng.integers(0, 60 if size == 500 else len(pool), size).tolist()
        expected = [pick not in plain and not plain.add(pick) for pick in picks]
        assert seen.add(pool[picks]).tolist() == expected


def test_null_is_a_surname_but_no_number():
    content = "name,n\nNull,Null\nNULL,1\nnull,2\n\\N,3\n"
    cleaned = clean("d", content, 'columns = { name = "string", n = "integer" }')
    assert (cleaned.column("name"), cleaned.column("n")) == (["Null", None, None, None], [None, 1, 2, 3])
    assert cleaned.findings == []


def sales(comma_at, setting="", qty="12.000"):
    rows = ["qty\tprice", *[f"{qty}\t12"] * 20_000]
    rows[comma_at] = "1\t12,5"
    toml = f'{setting}\ncolumns = {{ qty = "integer", price = "decimal" }}'
    return clean("d", "\n".join(rows), toml, block_bytes=2**15, share=0.5)


@pytest.mark.parametrize("qty", ["12.000", "-12.000 "])
@pytest.mark.parametrize("comma_at", [1, 15_000, 20_000])
def test_a_decimal_comma_anywhere_in_a_file_keeps_a_point_before_three_digits_from_being_guessed(comma_at, qty):
    with pytest.raises(FileError, match=r"ambiguous.*decimal_mark"):
        sales(comma_at, qty=qty)


def test_a_late_decimal_comma_costs_nothing_if_the_mark_is_declared_or_no_point_is_in_doubt():
    assert sales(15_000, 'decimal_mark = ","').column("qty")[0] == 12_000
    assert sales(15_000, qty="12.0").counts == (20_000, 20_000, 0, 0)
