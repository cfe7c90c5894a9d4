import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from careplus.exceptions import WarehouseError
from careplus.warehouse import loading
from careplus.warehouse.duckdb import database as local
from careplus.warehouse.pending import needs_load
from tests.support.sites import LocalSite

KILLED_LOAD = """
import os, signal, sys
from careplus.declarations.config import parse_config
from careplus.lake import open_lake
from careplus.pipeline.stages import Stages
from careplus.warehouse.duckdb import database as local

def kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def killed_before_commit(connection, statements):
    connection.execute(";".join(["BEGIN", *statements]))
    kill()

if sys.argv[3] == "before":
    local._transact = killed_before_commit
local.record_loaded = kill
local.load(Stages(open_lake(sys.argv[1])), parse_config(sys.argv[2]))
"""


def test_an_empty_lake_has_empty_tables_and_is_not_created(duck):
    assert duck.rows("SELECT (SELECT COUNT(*) FROM support_logs), (SELECT COUNT(*) FROM fact_tickets)") == [(0, 0)]
    assert not duck.lake.root.exists()


def test_an_idle_load_writes_nothing_and_a_lost_or_old_warehouse_catches_up(tmp_path):
    site = LocalSite(tmp_path / "it's [a] event_date=*" / "lake")
    site.put("a.csv", "1,,Ann,1")
    site.put(os.fsdecode(b"latin-\xe9.csv"), "2,,Bob,1")
    site.run()
    backup = site.path.read_bytes()

    def written():
        return {path: path.stat().st_mtime_ns for path in site.lake.root.rglob("*") if path.is_file()}

    before = written()
    assert (site.load().loaded, site.ids()) == ([], [1, 2])
    assert written() == before

    site.put("a.csv", "3,,Cy,1")
    site.run()
    site.path.write_bytes(backup)
    site.load()
    assert site.ids() == [2, 3]
    site.path.unlink()
    assert site.ids() == [2, 3]

    site.path.write_bytes(b"damaged" * 1000)
    with pytest.raises(WarehouseError, match="If it is damaged, delete it"):
        site.load()


def test_readers_share_the_warehouse_and_wait_for_a_load(duck, careplus, monkeypatch):
    duck.put("a.csv", "1,,Ann,1")
    duck.run()
    (duck.lake.root.parent / "careplus.toml").write_text(duck.config.text)
    with local.reading(duck.lake, duck.config):
        assert duck.ids() == [1]
        assert careplus("query", "SELECT id FROM sales", "--format", "json").stdout.split() == [
            "[",
            '{"id":',
            "1}",
            "]",
        ]

    duck.put("a.csv", "2,,Bob,1")
    duck.process()
    loading_began, may_end, parts = threading.Event(), threading.Event(), loading.parts
    monkeypatch.setattr(loading, "parts", lambda *given: (loading_began.set(), may_end.wait(60), parts(*given))[2])
    with ThreadPoolExecutor() as pool:
        load = pool.submit(duck.load)
        assert loading_began.wait(60)
        query = pool.submit(duck.ids)
        with pytest.raises(TimeoutError):
            query.result(0.3)
        may_end.set()
        assert (query.result(60), len(load.result(60).loaded)) == ([2], 1)


def test_a_killed_load_leaves_the_old_rows_or_the_new(duck):
    duck.put("a.csv", "1,,Ann,1")
    duck.run()
    duck.put("a.csv", "2,,Bob,1")
    duck.process()
    for moment, ids in (("before", [1]), ("after", [2])):
        killed = subprocess.run([sys.executable, "-c", KILLED_LOAD, duck.lake.root, duck.config.text, moment])
        assert (killed.returncode, duck.ids()) == (-signal.SIGKILL, ids)
        assert needs_load(duck.entry("a.csv"), duck.config)
    duck.load()
    assert (duck.ids(), needs_load(duck.entry("a.csv"), duck.config)) == ([2], False)


@pytest.mark.parametrize("read_only", [True, False])
def test_loads_and_queries_go_on_while_another_program_has_the_file_open(duck, read_only):
    duck.put("a.csv", "1,,Ann,1")
    duck.run()
    holds = f"import duckdb; it = duckdb.connect({str(duck.path)!r}, {read_only}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", holds], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        local.check(duck.lake, duck.config)
        assert (duck.load().loaded, duck.ids()) == ([], [1])
        duck.put("b.csv", "2,,Bob,1")
        duck.run()
        assert duck.ids() == [1, 2]
        program.communicate(b"\n")
    assert duck.ids() == [1, 2]
