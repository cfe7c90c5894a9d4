"""`careplus clean support_tickets` against Polars, pandas and a plain PySpark job."""

import os
from pathlib import Path

from benchmarks.harness import CAREPLUS, ROOT, Contender, check_same_rows, peer, race
from benchmarks.inputs import write_tickets

_SPARK = {"SPARK_LOCAL_IP": "127.0.0.1", "PATH": f"{ROOT / '.tools/servers/bin'}{os.pathsep}{os.environ['PATH']}"}
_COLUMNS = "ticket_id, created_at, resolved_at, agent, priority, num_interactions, issue_category, channel, status"


def run(scratch: Path) -> None:
    for title, count in (("One day of 26 tickets", 26), ("1M tickets", 1_000_000)):
        source, output = write_tickets(scratch / "tickets.csv", count), scratch / "ours.parquet"
        contenders = [
            Contender("careplus", [CAREPLUS, "clean", "support_tickets", source, "-o", output]),
            *(
                Contender(it, peer("clean_tickets", it, source, scratch / f"{it}.parquet"))
                for it in ("polars", "pandas")
            ),
            Contender("PySpark", peer("tickets_spark", source, scratch / "spark"), _SPARK),
        ]
        race(title, contenders)
        for theirs in ("polars.parquet", "pandas.parquet", "spark/**/*.parquet"):
            check_same_rows(f"SELECT {_COLUMNS} FROM '{output}'", f"SELECT {_COLUMNS} FROM '{scratch / theirs}'")
