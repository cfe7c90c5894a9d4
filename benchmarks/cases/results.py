"""Getting log entries out of the lake: `careplus export` to CSV, and `careplus.read_dataset`."""

import sys
from pathlib import Path

from benchmarks.deployed import LOG_COLUMNS
from benchmarks.harness import CAREPLUS, Contender, check_same_rows, measure, peer, race
from benchmarks.inputs import write_logs

_READ = "import careplus; frame = careplus.read_dataset('support_logs'); print(len(frame), frame.response_time.sum())"


def run(scratch: Path) -> None:
    for entries in (85, 1_000_000):
        home = scratch / str(entries)
        lake = home / "lake"
        (raw := lake / "support-logs" / "raw").mkdir(parents=True)
        write_logs(raw / "support_logs_2025-07-01.log", entries)
        measure(Contender("run", [CAREPLUS, "run"], cwd=home))

        peers = [Contender(it, peer("read_results", it, lake, home / f"{it}.csv")) for it in ("duckdb", "pandas")]
        ours = Contender("careplus export", [CAREPLUS, "export", "support_logs", "-o", "ours.csv"], cwd=home)
        race(f"{entries:,} log entries to CSV", [ours, *peers])
        for it in peers:
            check_same_rows(*(f"SELECT {LOG_COLUMNS} FROM '{home / name}.csv'" for name in ("ours", it.name)))

        ours = Contender("read_dataset", [sys.executable, "-c", _READ], cwd=home)
        theirs = Contender("pandas", peer("read_results", "pandas", lake))
        timings = race(f"{entries:,} log entries to a DataFrame", [ours, theirs])
        if len({timing.stdout for timing in timings.values()}) > 1:
            raise AssertionError(f"The frames' lengths or sums differ: {timings}")
