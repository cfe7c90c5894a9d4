"""Ordinary trouble gives one line and no traceback."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import duckdb
import pytest

from careplus.lake.layout import WAREHOUSE

MANY_ROWS = ("query", "SELECT n, repeat('x', 100) FROM range(100000) AS numbers (n)", "--format", "csv")


@pytest.fixture
def start(site):
    """Starts a command, whose temporary files go to the folder tmp."""
    (site.home / "tmp").mkdir()
    variables, started = os.environ | {"TMPDIR": str(site.home / "tmp")}, []

    def start(*arguments, stdout=subprocess.PIPE, wrapper=()):
        site.write_env()
        command = [*wrapper, sys.executable, "-m", "careplus_cli", *arguments]
        started.append(
            subprocess.Popen(command, cwd=site.home, env=variables, stdout=stdout, stderr=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_a_closed_pipe_ends_a_query_in_silence(start):
    query = start(*MANY_ROWS)
    query.stdout.readline()
    query.stdout.close()
    assert query.stderr.read() == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a device that is always full.")
def test_a_full_disk_gives_one_line(start):
    with Path("/dev/full").open("w") as full:
        query = start(*MANY_ROWS, stdout=full)
    [line] = query.communicate()[1].splitlines()
    assert (query.returncode, "No space left on device" in line) == (1, True)


def test_a_reader_holds_up_no_load_and_what_a_killed_one_left_is_cleared(site, start):
    site.declare('[datasets.prices]\ncolumns = { sku = "string", price = "integer" }\n')
    site.lake.write("prices/inbox/1.csv", b"sku,price\na,1\n")
    site.work()
    reader = start(*MANY_ROWS)
    reader.stdout.readline()

    site.lake.write("prices/inbox/2.csv", b"sku,price\nb,2\n")
    assert start("run").wait(60) == 0
    assert (reader.poll(), site.query("SELECT sku FROM prices ORDER BY 1")) == (None, [("a",), ("b",)])

    reader.kill()
    reader.wait()
    assert len(list((site.home / "tmp").iterdir())) == 1
    start("status").communicate()
    assert list((site.home / "tmp").iterdir()) == []


def test_a_vanished_lake_needs_attention_before_any_ingest_has_failed(site, july_tickets, start):
    assert start("status").wait(60) == 0
    site.ingest()
    site.work()
    (site.home / "lake").rename(site.home / "unmounted")
    status = start("status")
    assert "support_tickets: " + site.lake.url() + " has none of the raw files" in status.communicate()[0]
    assert status.returncode == 1


@pytest.fixture
def start_as_guest(site, start):
    """The lake has one price. Its locks are private to their owner, as they are to a guest."""
    site.declare('[datasets.prices]\ncolumns = { sku = "string", price = "integer" }\n')
    site.lake.write("prices/inbox/1.csv", b"sku,price\na,1\n")
    site.work()
    for name in ("load", "warehouse"):
        (site.home / f"lake/control/{name}.lock").chmod(0)
    # Root may open any file, unless it takes another id.
    wrapper = ["unshare", "--user", "--map-user=65534"] if os.geteuid() == 0 else []
    return partial(start, wrapper=wrapper)


def test_a_user_who_may_only_read_the_lake_waits_for_a_load_and_then_queries(site, start_as_guest):
    with duckdb.connect(site.lake.url(WAREHOUSE)):
        query = start_as_guest("query", "SELECT price FROM prices", "--format", "csv")
        assert "Waiting for a load" in query.stderr.readline()
    assert (query.communicate()[0].split(), query.returncode) == (['"price"', "1"], 0)


def test_such_a_user_is_told_who_can_bring_the_warehouse_up_to_date(site, start_as_guest):
    site.declare_also('[datasets.stock]\ncolumns = { sku = "string" }')
    [line] = start_as_guest("query", "SELECT * FROM stock").communicate()[1].splitlines()
    assert line.endswith("load.lock. Have the lake's owner run: careplus run")
