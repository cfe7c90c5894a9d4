import json
from dataclasses import replace
from datetime import date

import boto3
import duckdb
import pyarrow.parquet as pq
import pytest

from careplus.clock import utc_now
from careplus.lake.layout import WAREHOUSE
from careplus.operations.sites import open_site
from careplus.pipeline.ledger import Ledger
from careplus.pipeline.stages import Stages
from careplus.warehouse.athena.statements import create_views
from careplus.warehouse.duckdb import database as local
from careplus.warehouse.redshift import loader as redshift_load
from careplus.warehouse.redshift.data_api import DataApi
from careplus.warehouse.views import athena_statements
from careplus.zones import wall_time
from careplus_cli.sample import write_sample
from tests.support import examples
from tests.support.athena import AthenaStandIn, register_lake
from tests.support.data_api import COPY_ROLE, DataApiStandIn, deploy
from tests.support.lakes import process

FIRST, SECOND = "support_tickets_2025-07-01.csv", "support_tickets_2025-07-02.csv"


def run(site, load=True):
    for name, dataset in site.settings.config.datasets.items():
        if dataset.source.env in site.values:
            site.ingest(name)
    process(site.lake, site.settings.config)
    if load:
        local.load(Stages(site.lake), site.settings.config)


def differences(site, **window):
    report = site.reconcile(**window)
    found = {line.file: " ".join(line.differences) for line in report.lines if line.differences}
    assert (report.unchecked, report.agrees) == ([], not found)
    return found


def output(site, prefix="support-tickets/processed/"):
    return next(site.lake.list(prefix)).key


def alter_warehouse(site, statement):
    with duckdb.connect(site.lake.url(WAREHOUSE)) as connection:
        connection.execute(statement)


@pytest.fixture
def loaded(site, july_tickets):
    july_tickets.tickets(("T11", "2025-07-01 01:30", "Open"), (None, "2025-07-01 05:00", "Open"))
    run(site)
    return site


def test_the_command_counts_every_stage_and_exits_1_on_a_difference(site, careplus):
    sample = write_sample(site.home, date(2025, 7, 1), days=3)
    site.values |= {"CAREPLUS_LOGS_DIR": str(sample.logs_dir), "CAREPLUS_TICKETS_URL": sample.tickets_url}
    site.write_env()
    run(site)
    report = json.loads(careplus("reconcile", "--json").stdout)
    for name, right in sample.counts.items():
        lines = [line | line["warehouses"] for line in report["lines"] if line["dataset"] == name]
        sums = [sum(line[stage] for line in lines) for stage in ("source", "raw", "loaded", "rejected", "warehouse")]
        assert sums == [right.read, right.read, right.loaded, right.rejected, right.loaded]

    with (sample.logs_dir / "support_logs_2025-07-02.log").open("a") as file:
        file.write("\n---\nlate\n---\n")
    shown = careplus("reconcile", expect=1).stdout
    assert shown.count("DIFFERS") == 1
    assert "Difference: support_logs 2025-07-02: support_logs_2025-07-02.log: the source has" in shown


def test_each_way_that_the_source_is_ahead_is_named_and_nothing_is_repaired(loaded, july_tickets):
    assert differences(loaded) == {}
    july_tickets.run(
        "UPDATE support_tickets SET status = 'Shut' WHERE ticket_id = 'T12'",
        "DELETE FROM support_tickets WHERE created_at LIKE '2025-07-02%'",
    )
    july_tickets.tickets(("T41", "2025-07-04", "Open"))
    before = loaded.raw(), loaded.tracker().read_text()
    assert {name: text.partition(".")[0] for name, text in differences(loaded).items()} == {
        FIRST: "the source has changes that raw lacks: 1 changed",
        SECOND: "the source has changes that raw lacks: 2 gone",
        "support_tickets_2025-07-04.csv": "is in the source but not in raw",
    }
    assert list(differences(loaded, first=date(2025, 7, 2), through=date(2025, 7, 3))) == [SECOND]
    assert (loaded.raw(), loaded.tracker().read_text()) == before
    run(loaded)
    assert differences(loaded) == {}


def test_each_later_stage_that_lags_is_named_though_the_counts_agree(loaded, july_tickets):
    july_tickets.run("UPDATE support_tickets SET status = 'Resolved' WHERE ticket_id = 'T21'")
    loaded.ingest()
    [(change_file, difference)] = differences(loaded).items()
    assert "is READY" in difference
    run(loaded, load=False)
    assert "warehouse has 0 rows and 0 rejects, the processed zone 1 and 0" in differences(loaded)[change_file]
    run(loaded)
    alter_warehouse(loaded, f"UPDATE source_files SET revision = 'older' WHERE source_file = '{change_file}'")
    assert "warehouse does not hold its latest result" in differences(loaded)[change_file]


def test_rows_missing_from_parquet_are_found_whatever_the_ledger_says(loaded):
    path = loaded.lake.url(output(loaded))
    pq.write_table(pq.ParquetFile(path).read()[:1], path)
    stored = loaded.lake.stat(output(loaded))

    def cover_up(_, entry):
        return replace(entry, read=3, loaded=1, outputs=entry.outputs | {stored.key: (stored.etag, stored.size)})

    Ledger(loaded.lake).change("support_tickets", [FIRST], cover_up)
    assert "raw has 4 records, and the processed zone accounts for 3" in differences(loaded)[FIRST]


def test_lost_broken_and_stray_outputs_are_named(loaded):
    loaded.lake.delete(output(loaded, "rejects/"))
    broken = output(loaded, "support-tickets/processed/event_date=2025-07-02/")
    stray = "support-tickets/processed/event_date=2025-07-09/support_tickets.x.0123456789ab.parquet"
    for key in (broken, stray):
        loaded.lake.write(key, b"junk")
    found = differences(loaded)
    assert list(found) == [FIRST, SECOND, stray]
    assert "0 rejected" in found[FIRST] and f"{broken} cannot be read" in found[SECOND]


def test_rows_lost_from_or_added_to_the_warehouse_are_named(loaded):
    alter_warehouse(loaded, "DELETE FROM rejects")
    alter_warehouse(loaded, "UPDATE support_tickets_versions SET source_file = 'ghost' WHERE ticket_id = 'T21'")
    found = differences(loaded)
    assert list(found) == [FIRST, "ghost", SECOND]
    assert "warehouse has 2 rows and 0 rejects, the processed zone 2 and 1" in found[FIRST]


def test_a_failed_or_removed_raw_file_differs_until_it_is_dealt_with(loaded):
    key = "support-tickets/raw/by_hand_2025-07-05.csv"
    loaded.lake.write(key, b"no,header\n")
    assert "raw cannot be counted: has no header" in differences(loaded)["by_hand_2025-07-05.csv"]
    loaded.lake.write(key, b"ticket_id,created_at\nH1,2025-07-05\n")
    run(loaded)
    assert differences(loaded) == {}
    loaded.lake.delete(key)
    assert "is gone from raw" in differences(loaded)["by_hand_2025-07-05.csv"]
    run(loaded)
    assert differences(loaded) == {}


def test_a_source_that_cannot_be_read_is_a_failure_and_one_that_is_not_set_a_note(loaded):
    loaded.values["CAREPLUS_TICKETS_URL"] = "sqlite:///absent.db"
    report = loaded.reconcile()
    assert (report.agrees, [line.raw for line in report.lines]) == (False, [4, 2, 2])
    assert "There is no database" in report.unchecked[0]
    assert report.notes == ["support_logs: CAREPLUS_LOGS_DIR is not set, so the source is left out."]


def test_the_examples_agree_with_their_inboxes_lookups_and_firehose_days(site):
    site.declare(examples.CONFIG)
    site.values["CAREPLUS_HASH_KEY"] = examples.HASH_KEY
    for key, content in examples.OBJECTS.items():
        site.lake.write(key, content)
    assert not open_site(site.settings).work().errors
    assert differences(site) == {}
    lines = site.reconcile().lines
    for name, counts in examples.COUNTS.items():
        found = [(line.raw, line.loaded, line.duplicates, line.rejected) for line in lines if line.dataset == name]
        assert tuple(map(sum, zip(*found, strict=True))) == counts


def test_on_s3_athena_and_redshift_are_each_compared(site, s3_lake, july_tickets, moto_endpoint, monkeypatch):
    site.lake, name, config = s3_lake, s3_lake.bucket.replace("-", "_"), site.settings.config
    site.values |= {f"CAREPLUS_{it}": name for it in ("ATHENA_DATABASE", "ATHENA_WORKGROUP", "REDSHIFT_WORKGROUP")}
    run(site, load=False)
    register_lake(s3_lake, config, name, name)
    redshift = DataApiStandIn(lambda url: s3_lake.read(url.removeprefix(s3_lake.url()))[0])
    with AthenaStandIn(moto_endpoint).serving() as athena_url, redshift.serving() as redshift_url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_ATHENA", athena_url)
        monkeypatch.setenv("AWS_ENDPOINT_URL_REDSHIFT_DATA", redshift_url)
        [ledger_view] = [sql for sql in athena_statements(config) if "source_files" in sql.partition(" AS")[0]]
        create_views(boto3.client("athena"), [ledger_view], database=name, workgroup=name)
        report = site.reconcile()
        assert report.warehouses == ["athena"]
        assert [cause.partition(":")[0] for cause in report.unchecked] == ["redshift"]

        deploy(redshift, Stages(s3_lake), config)
        api = DataApi(redshift.client(), name, "careplus_db")
        redshift_load.load(api, Stages(s3_lake), config, copy_role_arn=COPY_ROLE, seconds=60, notify=print)
        redshift.rows("DELETE FROM support_tickets_versions WHERE ticket_id = 'T21'")
        assert {file: text.partition(",")[0] for file, text in differences(site).items()} == {
            SECOND: "redshift has 1 rows and 0 rejects"
        }
        assert [it.detail for it in site.examine()][-2:] == ["Athena answers.", "Redshift answers."]


def test_today_is_the_datasets_own_and_its_half_written_line_is_no_difference(site, logs, careplus):
    # In one of these zones, it is always another day than in UTC.
    zone = "Pacific/Kiritimati" if utc_now().hour >= 11 else "Etc/GMT+12"
    site.declare(f'timezone = "{zone}"\n[datasets.support_logs]\ntemplate = "{{timestamp}} took {{response_time}}"')
    site.write_env()
    today = wall_time(utc_now(), zone).date()
    log = logs / f"support_logs_{today}.log"
    log.write_text(f"{today} 00:00:00 took 1\n{today} 00:00:01 took 2\n{today} 00:00:02 took -3\n{today} 00:00:03 to")
    careplus("run", "--through", "today")
    of_today = ("support_logs", "--from", "today", "--through", "today")
    [line] = json.loads(careplus("reconcile", *of_today, "--json").stdout)["lines"]
    assert (line["file"], line["source"], line["loaded"]) == (log.name, 3, 2)
    assert log.name in careplus("rejects", *of_today).stdout
    assert "No file matches" not in careplus("replay", *of_today).stdout

    with log.open("a") as file:
        file.write("ok 4\n")
    assert "Run: careplus ingest support_logs --through today" in careplus("reconcile", *of_today, expect=1).stdout
