"""Raw as a change log, and the history that comes of it."""

import csv
import shutil
from datetime import date, timedelta

import pytest

from careplus import read_dataset
from careplus.lake import open_lake
from tests.support.cron_host import Site
from tests.support.desk import at
from tests.support.tables import EVERY_DRIVER

DAYS = [f"2025-07-0{day}" for day in range(1, 5)]


@EVERY_DRIVER
def test_a_day_file_is_written_once_and_a_change_is_a_new_version(desk):
    assert desk.night() == DAYS
    first = desk.site.raw()
    assert desk.night() == []
    desk.edit("T1", status="Resolved")
    desk.open("late", "2025-07-02 10:00")
    assert desk.night() == ["changes"]
    assert desk.night() == []

    assert first.items() < desk.site.raw().items()
    assert sorted(row[0] for row in desk.site.rows()["changes_2025-07-13T010000.000Z"]) == ["T1", "late"]
    assert desk.history("T1") == [("Open", at(1, 9), at(13, 1)), ("Resolved", at(13, 1), None)]
    assert desk.history("late") == [("Open", at(2, 10), None)]
    assert desk.latest() == {"T1": "Resolved", "T2": "Open", "T3": "Open", "T4": "Open", "late": "Open"}


def test_a_state_that_comes_back_is_a_version_of_its_own(desk):
    for status in ("Open", "Resolved", "Open"):
        desk.edit("T1", status=status)
        desk.night()
    assert desk.history("T1", "status") == [("Open",), ("Resolved",), ("Open",)]


def test_equal_rows_are_one_ticket_before_and_after_a_change(desk):
    desk.open("T1")
    desk.night()
    desk.edit("T1", status="Resolved")
    desk.night()
    assert desk.history("T1", "status") == [("Open",), ("Resolved",)]
    assert desk.query("SELECT SUM(records_read), SUM(duplicates) FROM source_files") == [(7, 2)]


def test_a_key_that_gains_a_second_row_is_sent_with_both_and_only_once(desk):
    desk.night()
    for key in ("T1", "T2"):  # The table's first repeat, and a later one.
        desk.open(key, "2025-07-03 10:00")
        assert desk.night() == ["changes"]
        rows = desk.site.rows()
        assert [row[0] for row in rows[max(name for name in rows if name.startswith("changes"))]] == [key, key]
        assert desk.night() == []


def test_a_change_in_an_undeclared_column_or_a_spelling_makes_no_version(desk):
    desk.night()
    before = desk.history("T1")
    desk.edit("T1", notes="called back", priority="Lw")
    assert desk.night() == ["changes"]
    assert desk.history("T1") == before


def test_a_change_to_340_days_is_one_object_and_date_filters_find_the_newest_version(desk, careplus):
    days = [date(2024, 7, 1) + timedelta(number) for number in range(340)]
    desk.open_all([{"ticket_id": f"D{day}", "created_at": f"{day} 09:00"} for day in days])
    desk.night()
    objects = len(list(desk.site.lake.list("support-tickets/processed/")))
    desk.database.run("UPDATE support_tickets SET agent = 'B'")
    desk.edit("T1", created_at="2025-07-03 12:00")
    desk.night()
    assert len(list(desk.site.lake.list("support-tickets/processed/"))) == objects + 1

    for day, expected in {"2025-07-01": [], "2025-07-03": ["T1", "T3"], "2024-08-05": ["D2024-08-05"]}.items():
        wanted = [(ticket, "B") for ticket in expected]
        in_sql = desk.query(f"SELECT ticket_id, agent FROM support_tickets WHERE event_date = DATE '{day}'")
        frame = read_dataset("support_tickets", day, day, home=desk.site.home)
        careplus("export", f"SELECT * FROM support_tickets WHERE event_date = DATE '{day}'", "--output", "day.csv")
        exported = csv.DictReader((desk.site.home / "day.csv").read_text(encoding="utf-8-sig").splitlines())
        assert sorted(in_sql) == sorted(zip(frame.ticket_id, frame.agent, strict=True)) == wanted
        assert sorted((row["ticket_id"], row["agent"]) for row in exported) == wanted


def test_pandas_reads_the_history_that_sql_has(desk):
    desk.night()
    desk.edit("T1", status="Resolved")
    desk.delete("T2")
    desk.night()
    frame = read_dataset("support_tickets_history", home=desk.site.home)
    columns = ["ticket_id", "status", "valid_from", "valid_to", "source_deleted_at"]
    rows = frame[columns].astype(object).where(frame[columns].notna(), None).itertuples(index=False, name=None)
    assert set(rows) == set(desk.query(f"SELECT {', '.join(columns)} FROM support_tickets_history"))
    assert len(frame) == 5


def test_a_rejected_version_ends_the_one_before_it_until_the_source_is_mended(desk):
    desk.night()
    desk.edit("T1", created_at="some day", status="Resolved")
    desk.night()
    assert "T1" not in desk.latest()
    assert "T1" not in set(read_dataset("support_tickets", home=desk.site.home).ticket_id)
    assert desk.history("T1") == [("Open", at(1, 9), at(12, 1))]
    assert desk.query("SELECT column_name, action FROM rejects") == [("created_at", "reject")]
    desk.edit("T1", created_at="2025-07-01 09:00")
    desk.night()
    assert desk.latest()["T1"] == "Resolved"


@pytest.mark.parametrize("step", [timedelta(0), timedelta(hours=-5)], ids=["same instant", "clock steps back"])
def test_versions_keep_their_order_whatever_the_clock_does(desk, step):
    desk.night()
    for agent in "BCD":
        desk.edit("T1", agent=agent)
        assert desk.run(step) == ["changes"]
    assert desk.history("T1", "agent") == [("A",), ("B",), ("C",), ("D",)]
    assert desk.latest("agent")["T1"] == "D"


@pytest.mark.parametrize("harm", ["lost", "damaged", "stale"])
def test_the_tracker_is_only_a_cache(desk, harm):
    state = desk.site.home / ".careplus"
    desk.night()
    early = {path: path.read_bytes() for path in state.glob("support_tickets.*")}
    desk.edit("T1", status="Resolved")
    desk.delete("T2")
    desk.night()
    for path, content in early.items():
        path.unlink() if harm == "lost" else path.write_bytes(content[:50] if harm == "damaged" else content)
    assert desk.night() == []
    desk.edit("T1", status="Open")
    desk.night()
    assert desk.history("T1", "status") == [("Open",), ("Resolved",), ("Open",)]


def test_raw_alone_gives_the_same_history_in_an_empty_home(desk, tmp_path_factory):
    desk.night()
    for agent in "BC":
        desk.edit("T1", agent=agent)
        desk.delete("T2" if agent == "B" else "T3")
        desk.night()
    home = tmp_path_factory.mktemp("copy")
    (home / "lake/support-tickets/raw").mkdir(parents=True)
    for path in sorted((desk.site.home / "lake/support-tickets/raw").iterdir(), reverse=True):
        shutil.copyfile(path, home / "lake/support-tickets/raw" / path.name)
    copy = Site(home, open_lake(str(home / "lake")))
    assert copy.work() == []
    assert copy.query("SELECT * FROM support_tickets_history ORDER BY ALL") == desk.whole_history()
    assert len(desk.whole_history()) == 6


def test_through_today_takes_the_day_that_has_not_ended(desk):
    desk.open("early", "2025-07-11 00:30")
    assert desk.night(through=date(2025, 7, 11)) == [*DAYS, "2025-07-11"]
    desk.open("later", "2025-07-11 01:30")
    assert desk.run(timedelta(hours=1), through=date(2025, 7, 11)) == ["changes"]
    assert desk.night() == []
    assert desk.history("later") == [("Open", at(11, 1, 30), None)]


def test_digests_that_a_crash_has_left_as_zeros_are_made_anew(desk):
    desk.night()
    path = desk.site.home / ".careplus/support_tickets.keys"
    digests = 4 * 37
    path.write_bytes(path.read_bytes()[:-digests] + bytes(digests))
    assert desk.night() == []


@pytest.mark.parametrize("batch_bytes", [1, 400, 2**22])
def test_lost_digests_come_back_the_same_however_many_files_are_read_together(desk, monkeypatch, batch_bytes):
    monkeypatch.setattr("ingestion.sources.database.change_log.index._BATCH_BYTES", batch_bytes)
    desk.night()
    desk.edit("T1", status="Resolved")
    desk.delete("T2")
    desk.night()
    path = desk.site.home / ".careplus/support_tickets.keys"
    saved = path.read_bytes()
    path.unlink()
    assert desk.night() == []
    assert path.read_bytes() == saved
    desk.delete("T3")
    assert desk.night() == ["changes"]
    assert desk.query("SELECT ticket_id FROM support_tickets WHERE source_deleted_at IS NULL ORDER BY 1") == [
        ("T1",),
        ("T4",),
    ]
