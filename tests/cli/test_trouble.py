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


@pytest.fixture
def one_price(site):
    site.declare('[datasets.prices]\ncolumns = { sku = "string", price = "integer" }\n')
    site.lake.write("prices/inbox/1.csv", b"sku,price\na,1\n")
    site.work()


def test_a_closed_pipe_ends_a_query_in_silence(one_price, start):
    query = start(*MANY_ROWS)
    query.stdout.readline()
    query.stdout.close()
    assert query.stderr.read() == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a device that is always full.")
def test_a_full_disk_gives_one_line(one_price, start):
    with Path("/dev/full").open("w") as full:
        query = start(*MANY_ROWS, stdout=full)
    [line] = query.communicate()[1].splitlines()
    assert (query.returncode, "No space left on device" in line) == (1, True)


def test_a_reader_holds_up_no_load_and_what_a_killed_one_left_is_cleared(site, one_price, start):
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


def test_no_command_takes_a_vanished_lake_for_an_empty_one(site, july_tickets, start):
    def said(*arguments):
        command = start(*arguments)
        return "".join(command.communicate()), command.returncode

    assert (said("status")[1], said("doctor")[1]) == (0, 0)
    site.ingest()
    site.work()
    (site.home / "lake").rename(site.home / "unmounted")
    for name in ("status", "doctor", "run", "status"):
        text, code = said(name)
        assert (text.count("has none of the raw files"), code) == (1, 1), name

    (site.home / "good.csv").write_text("good")
    for arguments in ("query --saved tickets_by_day", "export support_tickets -o good.csv", "dashboard", "rejects"):
        text, code = said(*arguments.split())
        assert ("There is no lake" in text, code) == (True, 2), arguments
    assert ((site.home / "good.csv").read_text(), (site.home / "dashboard.html").exists()) == ("good", False)


def test_a_run_with_nothing_to_read_says_so(start):
    assert "No source is set" in start("run").communicate()[1]


@pytest.fixture
def start_as_guest(site, one_price, start):
    """The lake's locks are private to their owner, and so closed to a guest."""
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


def test_such_a_user_gets_the_owners_views_whatever_their_own_models(site, start_as_guest):
    (site.home / "models").mkdir()
    (site.home / "models/cheap.sql").write_text("SELECT sku FROM prices WHERE price < 5")
    answer, warning = start_as_guest("query", "SELECT price FROM prices", "--format", "csv").communicate()
    assert (answer.split(), "whose settings or models differ" in warning) == (['"price"', "1"], True)


@pytest.mark.parametrize(
    ("path", "message"), [("", "Cannot read the lake in"), (WAREHOUSE, "Ask the lake's owner for access")]
)
def test_what_such_a_user_may_not_read_is_an_error_and_not_an_empty_answer(site, start_as_guest, path, message):
    closed = Path(site.lake.url(path))
    closed.chmod(0)
    answer, error = start_as_guest("query", "SELECT price FROM prices").communicate()
    closed.chmod(0o700)
    assert (answer, message in error) == ("", True)


def test_such_a_user_is_told_who_can_make_a_missing_warehouse(site, start_as_guest):
    site.lake.delete(WAREHOUSE)
    [line] = start_as_guest("query", "SELECT * FROM prices").communicate()[1].splitlines()
    assert line.endswith("load.lock. Have the lake's owner run: careplus run")
