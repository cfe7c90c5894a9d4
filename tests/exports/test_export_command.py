import csv
import io
import shutil

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from careplus.exceptions import CarePlusError, SettingError
from careplus_cli.main import build_app
from tests.support.athena import AthenaStandIn, register_lake
from tests.support.fixtures import run_careplus


@pytest.fixture
def export(sample_lake, tmp_path, monkeypatch):
    monkeypatch.setenv("CAREPLUS_HOME", str(sample_lake.home))
    monkeypatch.chdir(tmp_path)
    app = build_app(["export"])
    return lambda *arguments: CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False).stdout


def test_a_table_goes_to_csv(sample_lake, tmp_path):
    done = run_careplus(tmp_path, "export", "support_tickets", "-o", "out/t.csv", CAREPLUS_HOME=sample_lake.home)
    with (tmp_path / "out/t.csv").open(newline="") as file:
        tickets = [row["ticket_id"] for row in csv.DictReader(file)]
    assert len(tickets) == len(set(tickets)) == sample_lake.sample.counts["support_tickets"].loaded
    assert done.stdout == f"Wrote {len(tickets)} rows to {tmp_path / 'out/t.csv'}\n"


def test_a_join_goes_to_s3_as_parquet_in_its_order(export, sample_lake, s3_lake):
    join = "SELECT agent, COUNT(*) AS n FROM support_tickets JOIN support_logs USING (ticket_id) GROUP BY 1 ORDER BY 1"
    export(join, "-o", s3_lake.url("out/agents.parquet"))
    table = pq.read_table(io.BytesIO(s3_lake.read("out/agents.parquet")[0])).to_pydict()
    assert table["agent"] == [f"Agent 0{number}" for number in range(1, 7)]
    assert sum(table["n"]) == sample_lake.sample.counts["support_logs"].loaded


def test_athena_gives_the_same_file_as_duckdb(export, sample_lake, s3_lake, moto_endpoint, tmp_path, monkeypatch):
    query = "SELECT * FROM support_tickets_versions WHERE event_date = DATE '2025-07-08' ORDER BY ticket_id"
    export(query, "-o", "here.csv")
    for stored in sample_lake.settings.lake.list("support-tickets/processed/event_date=2025-07-08/"):
        s3_lake.write(stored.key, sample_lake.settings.lake.read(stored.key)[0])
    register_lake(s3_lake, sample_lake.settings.config, "exports", "exports")
    with AthenaStandIn(moto_endpoint).serving() as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_ATHENA", url)
        monkeypatch.setenv("CAREPLUS_LAKE", s3_lake.url())
        monkeypatch.setenv("CAREPLUS_ATHENA_DATABASE", "exports")
        monkeypatch.setenv("CAREPLUS_ATHENA_WORKGROUP", "exports")
        export(query, "-o", "there.csv")
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()
    assert (tmp_path / "there.csv").read_text().count('"Open"') > 0


def test_run_refreshes_a_declared_export_once(tmp_path, careplus):
    (tmp_path / "careplus.toml").write_text(
        'datasets.sales.columns.id = "integer"\nexports.ids.query = "SELECT id FROM sales"'
    )
    (tmp_path / "lake/sales/raw").mkdir(parents=True)
    (tmp_path / "lake/sales/raw/a.csv").write_text("id\n7\n")
    assert "Exported" in careplus("run").stdout
    assert (tmp_path / "lake/exports/ids.csv").read_text() == '"id"\n7\n'
    assert "Exported" not in careplus("run").stdout


def test_widths_choose_and_lay_out_a_tables_columns(export, tmp_path):
    export("support_tickets", "-o", "t.dat", "--widths", "status=9, ticket_id=10", "--record-length", 20)
    records = (tmp_path / "t.dat").read_text().splitlines()
    assert {record[:9] for record in records} == {"Open     ", "Resolved ", "Escalated"}
    assert min(record[9:] for record in records) == "TCK10001   "


def test_a_declared_export_is_written_on_demand_and_its_failure_is_an_error(export, sample_lake, tmp_path, monkeypatch):
    (tmp_path / "careplus.toml").write_text("""
        exports.good = { query = "SELECT COUNT(*) AS n FROM support_logs", to = "n.csv" }
        exports.bad = { query = "SELECT nonsense FROM support_logs" }
    """)
    shutil.copytree(sample_lake.settings.lake.url(), tmp_path / "lake")
    monkeypatch.setenv("CAREPLUS_HOME", str(tmp_path))
    with pytest.raises(CarePlusError, match=r"export bad was not written.*nonsense"):
        export("--declared", "bad", "--declared", "good")
    assert (tmp_path / "n.csv").read_text() == f'"n"\n{sample_lake.sample.counts["support_logs"].loaded}\n'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["support_logs"], "-o FILE"),
        (["support_logs", "-o", "a.xlsx"], "--format: the name a.xlsx does not tell it"),
        (["support_logs", "-o", "a", "--format", "parqet"], "Did you mean 'parquet'"),
        (["support_logs", "-o", "a.txt"], "--widths: a fixed-width file needs"),
        (["support_logs", "-o", "a.txt", "--widths", "ip=x"], "--widths: cannot use 'ip=x'"),
        (["support_logs", "-o", "a.txt", "--widths", "ip=0"], "--widths: ip needs a width"),
        (["support_logs", "-o", "a.txt", "--widths", "ip=999999999999"], "up to 100,000 characters"),
        (["support_logs", "-o", "a.csv", "--widths", "ip=15"], "for fixed_width only"),
        (["support_logs", "-o", "a.txt", "--widths", "ip=15", "--record-length", "9"], "must be 15 or more"),
        (["support_logs", "-o", "s3://bucket"], "--output: must name a file"),
        (["support_logs", "-o", "gs://bucket/a.csv"], "--output: must name a file"),
        (["support_logs", "-o", ".", "--format", "csv"], "not a regular file"),
        (["--declared", "nightly"], "no export 'nightly'"),
    ],
)
def test_a_wrong_call_names_the_fix_and_writes_nothing(export, tmp_path, arguments, message):
    with pytest.raises(SettingError, match=message):
        export(*arguments)
    assert list(tmp_path.iterdir()) == []


def test_an_export_never_replaces_a_raw_file(export, sample_lake):
    raw = sample_lake.home / "lake/exports/../support-tickets/raw/support_tickets_2025-07-01.csv"
    with pytest.raises(SettingError, match="the pipeline's own files"):
        export("support_tickets", "-o", raw)
