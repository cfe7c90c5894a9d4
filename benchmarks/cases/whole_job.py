"""`careplus run` against dlt: a year of MySQL tickets into DuckDB, and then nights on which 0.1% change."""

import shutil
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.harness import CAREPLUS, Contender, peer, race
from benchmarks.inputs import tickets_table, typed_tickets_table
from careplus.lake.layout import WAREHOUSE
from tests.support.servers import mysql_server, run_mysql

_WITH_CHANGED_COLUMN = """
ALTER TABLE support_tickets MODIFY ticket_id VARCHAR(20) PRIMARY KEY,
    ADD updated_at DATETIME ON UPDATE CURRENT_TIMESTAMP, ADD INDEX (updated_at);
UPDATE support_tickets SET updated_at = created_at;
"""
_TOUCH = "UPDATE bench.support_tickets SET agent = CONCAT(agent, 'x') WHERE RIGHT(ticket_id, 3) = '007'"
_TICKETS = "[datasets.support_tickets]\nignore = ['agent_feedback', 'updated_at']\n"
_DECLARED = {"history": _TICKETS, "cursor": f"{_TICKETS}source.changed_column = 'updated_at'"}
_CURRENT = {"history": "WHERE _dlt_valid_to IS NULL", "cursor": ""}
# Each table's SQL, and dlt's modes to race on it.
_TABLES = {
    "1M tickets in text columns": (tickets_table(1_000_000) + _WITH_CHANGED_COLUMN, ("history", "cursor")),
    "1M tickets in typed columns": (typed_tickets_table(1_000_000), ("history",)),
    "300k tickets with 1 KB of feedback": (typed_tickets_table(300_000, feedback_lines=20), ("history",)),
}


def run(scratch: Path) -> None:
    with mysql_server() as port:
        for table, (sql, modes) in _TABLES.items():
            run_mysql(port, f"DROP DATABASE IF EXISTS bench; {sql}")
            for mode in modes:
                _race(table, mode, port, scratch / mode)


def _race(table: str, mode: str, port: int, folder: Path) -> None:
    home, theirs, url = folder / "home", folder / "dlt", f"mysql+pymysql://root@127.0.0.1:{port}/bench"

    def new_home() -> None:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        (home / "careplus.toml").write_text(_DECLARED[mode])

    ours = partial(Contender, "careplus run", [CAREPLUS, "--home", home, "run"], {"CAREPLUS_TICKETS_URL": url})
    dlt = partial(Contender, f"dlt, {mode}", peer("whole_job_dlt", mode, url, theirs))
    afresh = [ours(before=new_home), dlt(before=partial(shutil.rmtree, theirs, ignore_errors=True))]
    race(f"The first run on {table}, against dlt's {mode} mode", afresh)
    size = _lake_bytes(home)
    race("A night on which 0.1% changed", [ours(before=partial(run_mysql, port, _TOUCH)), dlt()])
    nights = len(list(home.glob("lake/*/raw/*_changes_*")))
    print(f"Each night adds {(_lake_bytes(home) - size) / nights / 1e6:.2f} MB to the lake.")

    with duckdb.connect() as both:
        both.execute(f"ATTACH '{home / 'lake' / WAREHOUSE}' AS ours; ATTACH '{theirs / 'dlt.duckdb'}' AS theirs")
        rows = "SELECT count(*), sum(hash(ticket_id::VARCHAR, agent)) FROM"
        their_rows = both.execute(f"{rows} theirs.desk.support_tickets {_CURRENT[mode]}").fetchall()
        assert both.execute(f"USE ours; {rows} support_tickets").fetchall() == their_rows


def _lake_bytes(home: Path) -> int:
    """Without the DuckDB file, which is the warehouse."""
    files = [path for path in (home / "lake").rglob("*") if path.is_file() and "warehouse" not in path.parts]
    return sum(path.stat().st_size for path in files)
