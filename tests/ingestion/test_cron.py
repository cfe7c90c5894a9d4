"""`careplus ingest` as cron and an operator meet it."""

import gzip
import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from dotenv import dotenv_values
from filelock import FileLock

from careplus.clock import utc_now
from careplus.lake import waiting
from careplus.operations.doctor import VARIABLES
from ingestion import console
from tests.support.fixtures import run_careplus
from tests.support.places import ROOT

# Dies as kill -9 would, just before or after its Nth rename: every durable write ends in one.
DYING = """
import itertools, os, sys
from careplus_cli.main import main
steps, fatal, rename = itertools.count(), int(sys.argv.pop()), os.replace
def step():
    if next(steps) == fatal:
        os.kill(os.getpid(), 9)
def replace(*paths):
    step(), rename(*paths), step()
os.replace = replace
main()
"""


def test_one_source_runs_alone_from_any_folder(site, july_tickets, logs, tmp_path_factory):
    (logs / "support_logs_2025-07-01.log").write_text("entry")
    site.write_env()
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    done = run_careplus(elsewhere, "--home", site.home, "ingest", "support_logs", PYTHONPROFILEIMPORTTIME=1)
    assert done.stdout == "support-logs/raw/support_logs_2025-07-01.log\n"
    assert not {"pyarrow", "sqlalchemy", "botocore"} & {line.split()[-1] for line in done.stderr.splitlines()}
    assert (site.raw(), list(elsewhere.iterdir())) == ({}, [])
    assert "Uploaded support_logs_2025-07-01.log" in (site.home / ".careplus/logs/support_logs.log").read_text()


def test_a_failed_source_is_one_line_and_stops_no_other(site, july_tickets, careplus):
    site.values["CAREPLUS_LOGS_DIR"] = "absent"
    site.write_env()
    window = ("--from", "2025-07-02", "--through", "2025-07-03", "--max-days", 1)
    done = careplus("ingest", *window, expect=1, PYTHONPROFILEIMPORTTIME=1)
    assert done.stdout == "support-tickets/raw/support_tickets_2025-07-02.csv\n"
    [line] = [line for line in done.stderr.splitlines() if "absent" in line]
    assert line.startswith("Error: support_logs: Cannot list")
    assert "pandas.core" not in done.stderr


def test_a_wrong_call_exits_2(careplus):
    assert "Set CAREPLUS_TICKETS_URL" in careplus("ingest", "support_tickets", expect=2).stderr
    assert "is not a date" in careplus("ingest", "--from", "01/07/2025", expect=2).stderr


@pytest.mark.parametrize("step", range(6))
def test_a_kill_at_any_write_loses_and_repeats_nothing(site, logs, step):
    for day in (1, 2):
        (logs / f"support_logs_2025-07-0{day}.log").write_text(f"day {day}")
    site.write_env()
    died = subprocess.run([sys.executable, "-c", DYING, "ingest", str(step)], cwd=site.home, capture_output=True)
    assert died.returncode == -signal.SIGKILL
    landed = site.raw("support_logs")
    assert sorted([*landed, *site.ingest("support_logs")]) == ["2025-07-01", "2025-07-02"]
    assert site.raw("support_logs") == {"2025-07-01": b"day 1", "2025-07-02": b"day 2"}


def test_a_killed_runs_copy_of_the_table_is_cleared_and_not_reused(site, july_tickets):
    site.write_env()
    subprocess.run([sys.executable, "-c", DYING, "ingest", "1"], cwd=site.home, capture_output=True)
    [spool] = site.home.glob("lake/.tmp/careplus-scratch-*")
    landed = site.raw()
    assert (len(list(spool.rglob("*.csv"))), spool.stat().st_mode & 0o777) == (3 - len(landed), 0o700)
    assert len(site.ingest()) == 3 - len(landed)
    assert [len(rows) for rows in site.rows().values()] == [2, 2, 2]
    assert not spool.exists()


def test_a_dry_run_writes_nothing_in_the_lake_and_days_that_are_put_off_leave_no_copy(site, july_tickets, careplus):
    site.write_env()
    assert len(careplus("ingest", "support_tickets", "--dry-run").stdout.splitlines()) == 3
    assert not (site.home / "lake").exists()
    assert site.ingest(max_days=1) == ["2025-07-01"]
    assert [path.name for path in site.home.rglob("*.csv")] == ["support_tickets_2025-07-01.csv"]


def test_overlapping_runs_upload_each_file_once(site, logs, careplus):
    for day in range(1, 29):
        (logs / f"support_logs_2025-06-{day:02}.log").write_text(f"day {day}")
    site.write_env()
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(careplus, ["ingest"] * 2))
    assert sorted(len(done.stdout.split()) for done in runs) == [0, 28]


def test_a_run_gives_up_waiting_for_one_that_hangs(site, july_tickets, monkeypatch):
    monkeypatch.setattr(waiting, "WAIT_SECONDS", 0.05)
    with FileLock(site.tracker().with_suffix(".lock")), ThreadPoolExecutor() as pool:
        assert "Gave up waiting for another ingest of support_tickets" in pool.submit(site.attempt).result().error
    assert site.raw() == {}


def test_the_log_is_rotated_compressed_and_pruned(site, july_tickets, monkeypatch):
    monkeypatch.setattr(console, "ROTATION", "200 B")
    folder = site.home / ".careplus/logs"
    folder.mkdir(parents=True)
    ancient = folder / "support_tickets.2020-01-01_00-00-00_000000.log.gz"
    ancient.touch()
    os.utime(ancient, (0, 0))
    site.ingest()
    assert not ancient.exists()
    assert b"Uploaded support_tickets_" in b"".join(gzip.decompress(path.read_bytes()) for path in folder.glob("*.gz"))


def test_a_terminal_gets_a_progress_bar(site, logs):
    (logs / "support_logs_2025-07-01.log").write_text("entry")
    site.write_env()
    ours, theirs = pty.openpty()
    command, shown = [sys.executable, "-m", "careplus_cli", "ingest"], b""
    with subprocess.Popen(command, cwd=site.home, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while block := terminal.read(4096):
                shown += block
    assert b"support_logs: uploading" in shown and b"100%" in shown


def test_the_example_env_names_only_variables_that_are_read(site):
    lines = (line.lstrip("#") for line in (ROOT / ".env.example").read_text().splitlines() if not line.startswith("# "))
    (site.home / "example").write_text("\n".join(lines))
    sources = {dataset.source.env for dataset in site.settings.config.datasets.values()}
    assert (
        sources < {name for name in dotenv_values(site.home / "example") if "AWS" not in name} <= {*VARIABLES, *sources}
    )


@pytest.mark.parametrize("command", ["run", "ingest"])
def test_today_and_yesterday_are_days(site, database, careplus, command):
    today = utc_now().date()
    days = [str(today - timedelta(days_ago)) for days_ago in (2, 1, 0)]
    database.tickets(*((f"T{day}", f"{day} 00:00", "Open") for day in days))
    site.write_env()
    careplus(command, "--from", "yesterday", "--through", "today")
    assert sorted(site.raw()) == days[1:] or utc_now().date() != today
