"""Every command on 1M MySQL tickets: when the lake is new, and after three years of nightly changes. Ingest at 10M."""

import shutil
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.harness import CAREPLUS, Contender, measure, race
from benchmarks.inputs import tickets_table
from tests.support.servers import mysql_server, run_mysql

ROWS = 1_000_000
NIGHTS = 3 * 365
_TOUCH = "UPDATE bench.support_tickets SET agent = CONCAT(agent, 'x') WHERE RIGHT(ticket_id, 3) = '007'"
_VIEWS = ("support_tickets", "support_tickets_history", "daily_backlog", "time_in_status")
_WORKING_HOURS = """
timezone = "Europe/Berlin"
[metrics.business_hours]
""" + "".join(f'{day} = "09:00-17:00"\n' for day in ("mon", "tue", "wed", "thu", "fri"))


def run(scratch: Path) -> None:
    home = scratch / "home"

    def start_afresh() -> None:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        (home / "careplus.toml").write_text(_WORKING_HOURS)

    with mysql_server() as port:
        source = {"CAREPLUS_TICKETS_URL": f"mysql+pymysql://root@127.0.0.1:{port}/bench"}
        change_some = partial(run_mysql, port, _TOUCH)

        def careplus(name: str, *arguments: str, **options: object) -> Contender:
            return Contender(name, [CAREPLUS, "--home", home, *arguments], source, **options)

        every_command = [
            careplus("a night", "run", before=change_some),
            careplus("status", "status", may_fail=True),
            *(careplus(view, "query", f"SELECT max(hash(it)) FROM {view} AS it") for view in _VIEWS),
            careplus("one history", "query", "SELECT * FROM support_tickets_history WHERE ticket_id = 'TCK00000008'"),
            careplus("business time", "query", "SELECT avg(business_minutes) FROM fact_tickets"),
            careplus("reconcile", "reconcile"),
            careplus("dashboard", "dashboard", "-o", str(scratch / "page.html")),
        ]
        run_mysql(port, tickets_table(ROWS))
        measure(careplus("the first run", "run", before=start_afresh))
        race(f"On a new lake of {ROWS:,} tickets", every_command, rounds=1)
        _add_earlier_nights(home / "lake/support-tickets/raw")
        race(f"Taking in {NIGHTS:,} nights at once", [careplus("run", "run")], rounds=1)
        erase = careplus("erase", "erase", "support_tickets", "--where", "ticket_id=TCK00000007", "--yes")
        race("On that lake", [*every_command, erase], rounds=1)

        run_mysql(port, f"DROP DATABASE bench; {tickets_table(10 * ROWS)}")
        first, later = (
            careplus("first", "ingest", before=start_afresh),
            careplus("a night", "ingest", before=change_some),
        )
        race(f"`careplus ingest` of {10 * ROWS:,} tickets", [first, later], rounds=1)


def _add_earlier_nights(raw: Path) -> None:
    """Each changes 0.1% of the tickets, and together they leave them as the table has them."""
    [last_night] = raw.glob("*_changes_*")
    header, *days = (path.read_text().splitlines() for path in [last_night, *sorted(raw.glob("*_2025-*"))])
    rows = [row for day in days for row in day[1:] if "007," not in row]
    first = datetime.fromisoformat(last_night.stem.rpartition("_")[2]) - timedelta(days=NIGHTS + 1)
    for night in range(NIGHTS):
        # Even nights change some tickets, and odd ones change them back.
        some = rows[night // 2 :: 1000]
        lines = [row if night % 2 or night == NIGHTS - 1 else row.replace("Agent ", "Agent x") for row in some]
        name = f"support_tickets_changes_{first + timedelta(days=night):%Y-%m-%dT%H%M%S}.000Z.csv"
        (raw / name).write_text("\n".join([header[0], *(f"{line},," for line in lines), ""]))
