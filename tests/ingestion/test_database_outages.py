"""Servers that go silent, hang up or drop idle connections."""

import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
from filelock import FileLock

from careplus.exceptions import SettingError, SourceError
from tests.support.fixtures import run_careplus
from tests.support.servers import Relay
from tests.support.tables import BOTH_MYSQL_DRIVERS, change_url, extracted, on, opened, rows_of

SERVERS = on("mysql", "mysql with options", "postgres")
MID_READ = 300_000


@pytest.fixture
def large_table(database):
    """A megabyte, so that the relay fails in mid-read."""
    database.run(
        "CREATE TABLE support_tickets AS"
        " WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 1000)"
        " SELECT n AS ticket_id, '2025-07-01' AS created_at, REPEAT('x', 1000) AS status FROM r"
    )
    return database


def relay_to(site, database, limit, breaks=False):
    relay = Relay(database.engine.url.port, limit, breaks)
    change_url(site, port=relay.port)
    return closing(relay)


@SERVERS
def test_a_server_that_goes_silent_in_mid_read_fails_the_run_and_names_the_timeout(site, large_table):
    change_url(site, "read_timeout=2")
    with relay_to(site, large_table, MID_READ) as relay:
        outcome = site.attempt()
        assert relay.has_failed.is_set()
    assert "timed out after 2 seconds" in outcome.error
    assert "read_timeout" in outcome.error
    assert (outcome.exit_code, site.raw()) == (1, {})


@on("mysql")
def test_a_server_that_never_greets_times_out_too(site, database):
    change_url(site, "read_timeout=1")
    with relay_to(site, database, limit=0), pytest.raises(SourceError, match="timed out after 1 second"):
        extracted(site)


@SERVERS
def test_a_connection_that_breaks_in_mid_read_never_passes_for_the_end_of_the_table(site, large_table):
    with relay_to(site, large_table, MID_READ, breaks=True) as relay:
        outcome = site.attempt()
        assert relay.has_failed.is_set()
    assert "Cannot read support_tickets" in outcome.error
    assert (outcome.exit_code, site.raw()) == (1, {})


@on("postgres")
@pytest.mark.parametrize("last", [3, 50_000])
def test_a_statement_that_fails_after_some_rows_never_passes_for_the_end_of_the_table(site, database, last):
    database.run(
        "CREATE VIEW support_tickets AS SELECT n AS ticket_id, '2025-07-01' AS created_at,"
        f" 1 / ({last} - n) AS status FROM generate_series(1, {last}) AS n"
    )
    outcome = site.attempt()
    assert "division by zero" in outcome.error
    assert (outcome.exit_code, site.raw()) == (1, {})


@BOTH_MYSQL_DRIVERS
def test_a_connection_that_breaks_gives_no_traceback(site, large_table):
    with relay_to(site, large_table, MID_READ, breaks=True):
        site.write_env()
        errors = run_careplus(site.home, "ingest", expect=1).stderr
    assert "Cannot read support_tickets" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("database", "stop"),
    [
        ("mysql", signal.SIGINT),
        ("mysql", signal.SIGTERM),
        ("mysql with options", signal.SIGINT),
        ("postgres", signal.SIGINT),
    ],
    indirect=["database"],
)
def test_a_signal_stops_a_run_that_waits_for_a_silent_server(site, large_table, stop):
    with relay_to(site, large_table, MID_READ) as relay:
        site.write_env()
        with subprocess.Popen(
            [sys.executable, "-m", "careplus_cli", "--home", site.home, "ingest"],
            stderr=subprocess.PIPE,
            text=True,
            # A shell has background jobs, as this suite may be, ignore SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run:
            try:
                assert relay.has_failed.wait(60)
                run.send_signal(stop)
                _, errors = run.communicate(timeout=30)
            finally:
                run.kill()
        assert relay.was_left.wait(30), "A process of the run still holds its connection."
    assert (run.returncode, errors) == (128 + stop, "Stopped. Nothing is lost; run it again to go on.\n")
    with FileLock(site.home / ".careplus/support_tickets.lock", timeout=0):
        assert site.raw() == {}


@BOTH_MYSQL_DRIVERS
def test_a_read_may_last_longer_than_the_server_keeps_an_idle_connection(site, july_tickets):
    july_tickets.run("SET GLOBAL wait_timeout = 1")
    try:
        with opened(site) as table:
            during = table.batches(site.home)
            first = next(during)
            time.sleep(1.5)
            assert len(first[0]) + len(rows_of(during)) == 6
            assert len(rows_of(table.batches(site.home))) == 6
    finally:
        july_tickets.run("SET GLOBAL wait_timeout = DEFAULT")


@on("mysql")
def test_the_check_of_access_fails_where_the_read_would(site, july_tickets):
    user = f"u{july_tickets.engine.url.database[-16:]}"
    july_tickets.run(f"CREATE USER {user}", f"GRANT INSERT ON support_tickets TO {user}")
    change_url(site, username=user)
    with pytest.raises(SourceError, match="SELECT command denied"), opened(site) as table:
        table.sample()


@on("mysql")
@pytest.mark.parametrize("seconds", ["0", "1.5", "soon", "999999"])
def test_a_wrong_read_timeout_is_refused(site, database, seconds):
    change_url(site, f"read_timeout={seconds}")
    with pytest.raises(SettingError, match="read_timeout that is not a whole number"):
        extracted(site)
