"""`careplus run` on a year against one day, then the everyday commands on that year's lake."""

import json
import shutil
import sys
from datetime import date
from pathlib import Path

from benchmarks.harness import CAREPLUS, Contender, race
from careplus_cli.sample import write_sample


def run(scratch: Path) -> None:
    contenders = []
    for name, days in (("one day", 1), ("a year", 365)):
        home = scratch / str(days)
        sample = write_sample(home, date(2025, 1, 1), days)
        (home / ".env").write_text(f"CAREPLUS_LOGS_DIR={sample.logs_dir}\nCAREPLUS_TICKETS_URL={sample.tickets_url}\n")

        def forget(home: Path = home) -> None:
            for made in ("lake", ".careplus"):
                shutil.rmtree(home / made, ignore_errors=True)

        contenders.append(Contender(name, [CAREPLUS, "run"], cwd=home, before=forget))
    race("A first run at July's volume", contenders)

    commands = [
        ["--help"],
        ["status", "--json"],
        ["rejects"],
        ["query", "--saved", "tickets_by_agent"],
        ["run"],
        ["reconcile"],
    ]
    everyday = [Contender(" ".join(words), [CAREPLUS, *words], cwd=home) for words in commands]
    timings = race("On that year's lake", [Contender("Python alone", [sys.executable, "-c", ""]), *everyday])
    for name, found in json.loads(timings["status --json"].stdout)["datasets"].items():
        if found["loaded"] != sample.counts[name].loaded:
            raise AssertionError(f"{name} holds {found['loaded']} rows, not {sample.counts[name].loaded}")
