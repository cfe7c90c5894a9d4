"""With `changed_column`, most runs read only the recent rows."""

from datetime import timedelta

import pytest

from ingestion.sources.database.table import Table
from tests.support.desk import at
from tests.support.tables import EVERY_DRIVER

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def first_run(desk):
    desk.site.declare('datasets.support_tickets.source.changed_column = "updated_at"')
    desk.database.run("UPDATE support_tickets SET updated_at = created_at")
    desk.edit("T4", updated_at="2025-07-11 00:30:00")
    desk.night()


@EVERY_DRIVER
def test_an_hourly_run_reads_only_recent_rows_and_dates_the_version_by_the_column(desk, monkeypatch):
    batches, read = Table.batches, []

    def watched(*arguments):
        for batch in batches(*arguments):
            read.extend(batch[0].to_pylist())
            yield batch

    monkeypatch.setattr(Table, "batches", watched)
    desk.edit("T1", status="Resolved", updated_at="2025-07-11 01:20:00")
    assert desk.run(HOUR) == ["changes"]
    assert sorted(read) == ["T1", "T4"]
    assert desk.history("T1") == [("Open", at(1, 9), at(11, 1, 20)), ("Resolved", at(11, 1, 20), None)]


@pytest.mark.parametrize("time", ["2025-07-11 00:30:00", "2025-07-10 23:00:00"], ids=["tied time", "slow commit"])
def test_a_change_dated_no_later_than_the_last_one_seen_is_found(desk, time):
    desk.edit("T1", status="Resolved", updated_at=time)
    desk.run(HOUR)
    assert desk.latest()["T1"] == "Resolved"


def test_the_first_run_of_a_day_finds_deletes_and_edits_that_left_the_column_alone(desk):
    desk.edit("T1", status="Resolved")
    desk.delete("T2")
    assert desk.run(HOUR) == []
    assert desk.night() == ["changes"]
    assert desk.history("T1")[-1] == ("Resolved", at(12, 2), None)
    assert desk.latest("source_deleted_at")["T2"] == at(12, 2)


def test_a_time_far_in_the_future_hides_no_later_change(desk):
    desk.edit("T1", agent="B", updated_at="2999-01-01 00:00:00")
    desk.run(HOUR)
    desk.edit("T2", agent="B", updated_at="2025-07-11 02:30:00")
    desk.run(HOUR)
    assert desk.history("T1", "agent, valid_from")[-1] == ("B", at(11, 2))
    assert desk.latest("agent")["T2"] == "B"


def test_the_fix_that_reconcile_names_for_a_delete_mends_it_on_the_same_day(desk, careplus):
    desk.site.write_env()
    careplus("run")
    desk.delete("T2")
    differing = careplus("reconcile", expect=1)
    assert "changes_" not in differing.stderr
    careplus(*differing.stdout.rpartition("Run: careplus ")[2].splitlines()[0].split())
    careplus("run")
    assert "No difference" in careplus("reconcile").stdout
