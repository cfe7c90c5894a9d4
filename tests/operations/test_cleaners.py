"""Files that other processes clean come out as if one had cleaned them in turn."""

import multiprocessing
import os
import re

import pytest

from careplus.operations import cleaners
from careplus.operations.sites import local_site
from careplus.pipeline.entry import COUNTS
from careplus.pipeline.processing import Processor
from careplus.pipeline.sweep import sweep
from careplus.settings import Settings
from tests.support.sites import SALES, LocalSite

DECLARED = SALES.replace("max_bytes = 20", 'personal = "hash"')


@pytest.fixture
def month(tmp_path, monkeypatch):
    monkeypatch.setattr(cleaners, "ENOUGH_FILES", 3)
    monkeypatch.setattr(cleaners, "FILES_A_TASK", 2)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)

    def make(name):
        site = LocalSite(tmp_path / name, DECLARED)
        for day in range(1, 21):
            rows = [f"{day}{n},2025-07-{day:02} 09:00,Ann,{n - 1}" for n in (0, 1, 1, *range(2, 12))]
            site.put(f"2025-07-{day:02}.csv", *rows)
        site.put("2025-07-03.csv", "no,such,columns", header="a,b,c")
        site.put("2025-07-05.csv", "1,2025-07-05,Ann", header="id,sold_at,buyer")
        return site

    return make


def in_processes(site):
    processor, sales = (
        Processor(site.stages, site.config, b"a secret key for the tests alone"),
        site.config.dataset("sales"),
    )
    return cleaners.process_all(processor, sales, sweep(site.stages, site.config, sales))


def outcome(site):
    site.load()
    entries = site.stages.ledger.entries("sales").items()
    counts = {name: [getattr(entry, fact) for fact in ("stage", "error", *COUNTS)] for name, entry in entries}
    return counts, site.rows("SELECT id, sold_at, buyer, amount FROM sales ORDER BY 1")


def test_rows_failures_and_holds_are_the_same(month):
    alone, shared = month("alone"), month("shared")
    alone.process()
    assert [entry.stage for entry in in_processes(shared)].count("FAILED") == 2
    assert outcome(shared) == outcome(alone)
    assert "lacks amount, which 2025-07-04.csv had" in shared.entry("2025-07-05.csv").error


def test_a_process_that_dies_costs_its_files_one_attempt_and_holds_up_no_other(month):
    alone, shared = month("alone"), month("shared")
    alone.process()
    results = in_processes(shared)
    next(results)
    for process in multiprocessing.active_children():
        process.kill()
    assert {entry.attempts for entry in results} == {1}
    assert shared.entry("2025-07-20.csv").stage == "PROCESSED"
    list(in_processes(shared))
    assert outcome(shared)[1] == outcome(alone)[1]


def test_a_tables_extracts_come_out_the_same_and_a_damaged_one_costs_no_other(month, tmp_path):
    declared = DECLARED.replace("[datasets.sales]", '[datasets.sales]\nsource = { kind = "database", env = "URL" }')
    alone, shared = (LocalSite(tmp_path / name, declared) for name in ("alone", "shared"))
    for site in (alone, shared):
        for day in range(1, 9):
            rows = [f"{day}{n},2025-07-{day:02} 09:00,Ann,{n - 1}" for n in (0, 1, 1, *range(2, 12))]
            site.put(f"sales_2025-07-{day:02}.csv", *rows)
        site.put("sales_2025-07-03.csv", "no,such,columns", header="a,b,c")
    alone.process()
    assert [entry.stage for entry in in_processes(shared)].count("PROCESSED") == 7
    assert outcome(shared) == outcome(alone)
    rejects = "SELECT source_file, position, rule FROM rejects ORDER BY 1, 2, 3"
    assert shared.rows(rejects) == alone.rows(rejects) != []


def test_the_files_of_a_process_that_dies_are_one_line_of_the_runs_errors(month, monkeypatch):
    site = month("home")
    (site.lake.root.parent / "careplus.toml").write_text(SALES)
    monkeypatch.setattr(Processor, "each_judged", lambda *given: os._exit(1))
    done = local_site(Settings(site.lake.root.parent, {"CAREPLUS_LAKE": site.lake.url()})).work()
    [line] = done.other_errors
    assert re.fullmatch(r"sales: 2025-07-01.csv and \d more file\(s\): A cleaning process was killed, .* again\.", line)
