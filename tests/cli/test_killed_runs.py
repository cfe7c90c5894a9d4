import glob
import signal
import subprocess
import sys
import time
from datetime import date

from careplus_cli.sample import write_sample

RUN = [sys.executable, "-m", "careplus_cli", "run"]
# Each run is killed as soon as one more of these shows, so the kills fall in every phase on any machine.
SIGNS = [
    ("support-logs/raw/*", 3),
    ("support-tickets/raw/*", 3),
    ("status/support_logs/*.PROCESSED.json", 1),
    ("support-logs/processed/*/*", 5),
    ("rejects/*/support_tickets*", 2),
    ("warehouse/*", 1),
    ("warehouse/careplus_db.duckdb", 1),
]


def prepare(home):
    sample = write_sample(home, date(2025, 7, 1), days=12)
    (home / ".env").write_text(f"CAREPLUS_LOGS_DIR={sample.logs_dir}\nCAREPLUS_TICKETS_URL={sample.tickets_url}\n")
    return sample


def assert_whole(careplus, sample):
    totals = ", ".join(f"(SELECT COUNT(*) FROM {name}_versions)" for name in sample.counts)
    found = careplus("query", f"SELECT {totals}", "--format", "csv").stdout.splitlines()[1]
    assert found == ",".join(str(counts.loaded) for counts in sample.counts.values())
    careplus("status")
    careplus("reconcile")


def test_the_run_after_many_kills_needs_no_help(tmp_path, careplus):
    sample, killed = prepare(tmp_path), 0
    for pattern, count in SIGNS:
        run = subprocess.Popen(RUN, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while run.poll() is None and len(glob.glob(pattern, root_dir=tmp_path / "lake")) < count:  # noqa: PTH207
            time.sleep(0.001)
        run.kill()
        killed += run.wait() == -signal.SIGKILL
    assert killed >= len(SIGNS) - 2
    careplus("run")
    assert_whole(careplus, sample)


def test_overlapping_runs_double_nothing(tmp_path, careplus):
    sample = prepare(tmp_path)
    runs = [subprocess.Popen(RUN, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert_whole(careplus, sample)
