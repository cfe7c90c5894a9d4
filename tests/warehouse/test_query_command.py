import csv
import io
import json
from decimal import Decimal

import pytest

from careplus.exceptions import CarePlusError
from careplus_cli.commands.query import command
from tests.support.fixtures import run_careplus
from tests.support.sites import SALES, LocalSite

SQL = "SELECT id, sold_at, buyer, amount FROM sales ORDER BY id"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "careplus.toml").write_text(SALES)
    site = LocalSite(folder / "lake")
    site.put("a.csv", "1,2025-07-01 10:00,=1+1,1234567890123456.78", '2,,"a,""b""",', "3,,Cy,-1")
    site.run()
    return folder


@pytest.fixture
def query(home, monkeypatch, capsys):
    monkeypatch.setenv("CAREPLUS_HOME", str(home))

    def ask(sql=None, **options):
        arguments = [f"--{name}={value}" for name, value in options.items()]
        command.main([sql, *arguments] if sql else arguments, standalone_mode=False)
        return capsys.readouterr().out

    return ask


def test_csv_has_a_header_and_no_formula(query):
    assert list(csv.reader(io.StringIO(query(SQL, format="csv")))) == [
        ["id", "sold_at", "buyer", "amount"],
        ["1", "2025-07-01 10:00:00", "'=1+1", "1234567890123456.78"],
        ["2", "", 'a,"b"', ""],
    ]


def test_json_is_valid_and_keeps_every_digit(query):
    assert json.loads(query(SQL, format="json"), parse_float=Decimal) == [
        {"id": 1, "sold_at": "2025-07-01 10:00:00", "buyer": "=1+1", "amount": Decimal("1234567890123456.78")},
        {"id": 2, "sold_at": None, "buyer": 'a,"b"', "amount": None},
    ]
    assert json.loads(query("SELECT 'nan'::DOUBLE AS a", format="json")) == [{"a": None}]
    assert json.loads(query("SELECT * FROM support_logs", format="json")) == []


def test_a_saved_query_runs_by_name(query):
    (row,) = json.loads(query(saved="rejects_by_rule", format="json"))
    assert (row["dataset"], row["rule"]) == ("sales", "range")


@pytest.mark.parametrize(
    ("arguments", "message", "code"),
    [
        ({}, "either SQL or --saved NAME, which is one of: .*tickets_by_day", 2),
        ({"saved": "tickets_by_chanel"}, "Did you mean 'tickets_by_channel'", 2),
        ({"sql": "SELECT 1; DELETE FROM rejects"}, "Give one SELECT", 1),
        ({"sql": "SELECT 1 AS a, 2 AS a", "format": "json"}, "Two columns are called 'a'", 1),
        ({"sql": "SELECT 'infinity'::TIMESTAMP AS a"}, "a has a date outside the years", 2),
        ({"sql": "SELECT DATE '9999-12-31' + 1 AS a", "format": "csv"}, "a has a date outside the years", 2),
        ({"sql": "SELECT '-infinity'::DATE AS a", "format": "json"}, "a has a date outside the years", 2),
        ({"sql": "SELECT 'x'::BLOB AS a", "format": "json"}, "no plain form as text", 2),
        ({"sql": "SELECT * FROM range(100001)"}, "use --format csv", 1),
    ],
)
def test_a_wrong_call_says_what_to_do(query, arguments, message, code):
    with pytest.raises(CarePlusError, match=message) as error:
        query(**arguments)
    assert error.value.exit_code == code


def test_a_local_query_prints_a_table_without_loading_pandas_or_sqlglot(home):
    done = run_careplus(home, "query", "SELECT SUM(id) AS total FROM sales", PYTHONPROFILEIMPORTTIME=1)
    assert done.stdout.split() == ["total", "-----", "3"]
    assert "duckdb" in done.stderr
    assert not [name for name in ("pandas.core", "sqlglot", "botocore") if name in done.stderr]
