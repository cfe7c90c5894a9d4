"""Which days of a table reach raw, and when, whether or not it has a key."""

import json
import shutil
from datetime import date, datetime

import pytest

from careplus.exceptions import LakeError, SettingError
from careplus.lake import open_lake
from ingestion.window import Window
from tests.support.cron_host import NO_KEY

JULY = ["2025-07-01", "2025-07-02", "2025-07-03"]


@pytest.fixture(autouse=True, params=["change log", "mirror"])
def update_of(request, site):
    """Runs each test with a key and without. Gives the name of the file that brings a change to a day."""
    site.declare("" if request.param == "change log" else NO_KEY)
    return lambda day: "changes" if request.param == "change log" else day


def test_the_same_rows_in_another_order_are_not_sent_again(either_site, july_tickets):
    either_site.ingest()
    july_tickets.run("DELETE FROM support_tickets WHERE ticket_id = 'T11'")
    july_tickets.tickets(("T11", "2025-07-01 01:30", "Open"))
    assert either_site.ingest() == []


def test_changing_a_pair_of_repeated_rows_is_noticed(site, database, update_of):
    database.tickets(*[("T1", "2025-07-01", "Open")] * 2)
    site.ingest()
    database.run("UPDATE support_tickets SET status = 'Shut'")
    assert site.ingest() == [update_of("2025-07-01")]


def test_an_unchanged_run_reads_nothing_from_the_lake(site, july_tickets, monkeypatch):
    site.ingest()
    monkeypatch.setattr(site.lake, "open", None)
    monkeypatch.setattr(site.lake, "upload", None)
    assert site.ingest() == []


def test_a_row_belongs_to_the_day_that_cleaning_will_read(site, database):
    days = {
        "2025/07/01 10:00": "2025-07-01",
        " 2 Jul 2025 ": "2025-07-02",
        "2025-07-02T23:30:00-05:00": "2025-07-03",
        **dict.fromkeys([None, "", "soon", "2025-02-30", "01/07/2025", "9999-12-31", "0001-01-01"], "undated"),
    }
    database.tickets(*((day, text, "Open") for text, day in days.items()))
    site.ingest()
    found = [(row[0], day) for day, rows in site.rows().items() for row in rows]
    assert sorted(found) == sorted((day, day) for day in days.values())


def test_today_waits_until_tomorrow(site, database, capsys):
    database.tickets(("T1", "2025-07-10 23:59", ""), ("T2", "2025-07-11 00:00", ""), ("T3", "2052-07-11", ""))
    assert site.ingest() == ["2025-07-10"]
    assert "dated up to 2052-07-11" in capsys.readouterr().err
    site.now = datetime(2025, 7, 12)
    assert site.ingest() == ["2025-07-11"]


def test_a_day_with_no_data_is_warned_of_once_and_picked_up_later(site, database, capsys):
    database.tickets(("T1", "2025-07-05", ""), ("T2", "2025-07-07", ""))
    assert site.ingest() == ["2025-07-05", "2025-07-07"]
    assert "No data for 2025-07-06, 2025-07-08 to 2025-07-10." in capsys.readouterr().err
    database.tickets(("T3", "2025-07-06", ""))
    assert site.ingest() == ["2025-07-06"]
    assert "No data" not in capsys.readouterr().err


def test_max_days_takes_the_oldest_and_never_holds_back_a_late_change(site, july_tickets, update_of):
    assert site.ingest(max_days=1) == ["2025-07-01"]
    assert json.loads(site.tracker().read_text())["through"] == "2025-07-01"
    july_tickets.run("UPDATE support_tickets SET status = 'Resolved'")
    assert site.ingest(max_days=1) == sorted([update_of("2025-07-01"), "2025-07-02"])
    assert site.ingest(max_days=1) == ["2025-07-03"]


def test_from_and_through_leave_the_other_days_pending(site, july_tickets):
    assert site.ingest(first=date(2025, 7, 2), through=date(2025, 7, 2)) == ["2025-07-02"]
    assert site.ingest() == ["2025-07-01", "2025-07-03"]


def test_a_window_that_holds_no_day_is_a_wrong_call(site, july_tickets):
    with pytest.raises(SettingError, match="is after --through"):
        Window(date(2025, 7, 2), date(2025, 7, 1))
    with pytest.raises(SettingError, match="is after yesterday"):
        site.attempt(first=date(2025, 7, 11))


def test_a_dry_run_writes_no_file_and_no_tracker(site, july_tickets):
    assert site.ingest(dry_run=True) == JULY
    assert site.raw() == {}
    assert not site.tracker().exists()


def test_days_before_the_configured_start_are_left_alone(site, july_tickets):
    site.ingest()
    site.declare_also("[datasets.support_tickets.source]\nstart = 2025-07-03")
    july_tickets.run("DELETE FROM support_tickets WHERE created_at < '2025-07-03'")
    july_tickets.tickets(("T00", "2025-06-15", "Open"))
    assert site.ingest() == []
    assert sum(map(len, site.rows().values())) == 6


def test_a_tracker_that_holds_only_a_date_starts_the_day_after(site, july_tickets, update_of):
    site.tracker().write_text("\ufeff2025-07-01\r\n")
    assert site.ingest() == JULY[1:]
    assert site.ingest() == []
    assert site.ingest(first=date(2025, 7, 1)) == ["2025-07-01"]
    july_tickets.run("UPDATE support_tickets SET status = 'Resolved' WHERE ticket_id = 'T11'")
    assert site.ingest() == [update_of("2025-07-01")]


@pytest.mark.parametrize("left", [None, b"", b'{"through": "2025-07', b"[]", b"\xff\xfe"])
def test_a_lost_tracker_is_rebuilt_from_the_lake(site, july_tickets, left, update_of):
    site.ingest()
    site.tracker().unlink() if left is None else site.tracker().write_bytes(left)
    july_tickets.run("DELETE FROM support_tickets WHERE created_at LIKE '2025-07-02%'")
    assert site.ingest() == [update_of("2025-07-02")]


def test_a_raw_file_that_vanished_or_was_overwritten_is_sent_again(either_site, july_tickets, update_of):
    either_site.ingest()
    before = either_site.raw()
    either_site.lake.delete("support-tickets/raw/support_tickets_2025-07-01.csv")
    either_site.lake.write("support-tickets/raw/support_tickets_2025-07-02.csv", before["2025-07-03"])
    assert either_site.ingest() == ["2025-07-01", update_of("2025-07-02")]
    in_raw = {row[0] for rows in either_site.rows().values() for row in rows}
    assert in_raw == {"T11", "T12", "T21", "T22", "T31", "T32"}
    either_site.tracker().unlink()
    assert either_site.ingest() == []


def test_a_lake_that_has_vanished_is_not_started_again_until_confirmed(site, july_tickets):
    site.ingest()
    (site.home / "lake").rename(site.home / "unmounted")
    for _ in range(2):
        assert "has none of the raw files" in site.attempt().error
        assert (site.work(), site.raw()) == ([], {})
    assert site.ingest(confirm_loss=True) == JULY
    assert site.ingest() == []


def test_a_lake_above_a_linked_folder_is_where_the_system_finds_it(site, july_tickets):
    (site.home / "real/deep").mkdir(parents=True)
    (site.home / "link").symlink_to("real/deep")
    site.lake = open_lake(str(site.home / "link/../lake"))
    assert (site.ingest(), site.work()) == (JULY, [])
    assert site.query("SELECT count(*) FROM support_tickets") == [(6,)]
    assert ((site.home / "real/lake/warehouse").is_dir(), (site.home / "lake").exists()) == (True, False)


def test_another_lakes_tracker_skips_nothing_and_repeats_nothing(site, july_tickets):
    site.tracker().write_text("2025-07-01")
    site.ingest()
    shutil.copytree(site.home / "lake", site.home / "copy")
    site.lake = open_lake(str(site.home / "copy"))
    assert site.ingest() == ["2025-07-01"]


def test_a_raw_file_under_another_name_is_not_the_tables_to_empty(site, july_tickets):
    site.lake.write("support-tickets/raw/history_2024-01-01.csv", b"ticket_id,created_at\n" + b"H,2024-01-01\n" * 99)
    assert site.ingest() == JULY
    assert len(site.rows()["history_2024-01-01"]) == 99


@pytest.mark.parametrize("tracker_is_lost", [False, True])
@pytest.mark.parametrize(("kept", "message"), [("", "is empty"), ("T1", "has lost 4 rows")])
def test_a_table_that_lost_most_rows_is_refused_until_confirmed(site, july_tickets, kept, message, tracker_is_lost):
    site.ingest()
    before = site.raw()
    july_tickets.run(f"DELETE FROM support_tickets WHERE substr(ticket_id, 1, 2) <> '{kept}'")
    if tracker_is_lost:
        site.tracker().unlink()
    for window in ({}, {"first": date(2025, 7, 3)}):
        error = site.attempt(**window).error
        assert message in error and "--confirm-loss" in error
    assert site.raw() == before
    site.ingest(confirm_loss=True)
    site.work()
    left = [
        row["ticket_id"] for row in site.records("SELECT * FROM support_tickets") if not row.get("source_deleted_at")
    ]
    assert sorted(left) == (["T11", "T12"] if kept else [])
    assert site.ingest() == []


def test_new_days_do_not_make_up_for_lost_ones(site, july_tickets):
    site.ingest()
    july_tickets.run("UPDATE support_tickets SET created_at = '2025-07-09', ticket_id = 'N' || ticket_id")
    assert "has lost 6 rows" in site.attempt().error


def test_an_empty_table_and_an_empty_lake_are_only_a_warning(site, database, capsys):
    database.tickets()
    assert site.ingest() == []
    assert "no data yet" in capsys.readouterr().err


def test_a_failed_upload_is_not_noted_and_the_next_run_sends_the_rest(site, july_tickets, monkeypatch):
    upload = site.lake.upload

    def failing(key, path):
        if "07-02" in key:
            raise LakeError("S3 is down")
        return upload(key, path)

    with monkeypatch.context() as patch:
        patch.setattr(site.lake, "upload", failing)
        outcome = site.attempt()
    assert (outcome.error, outcome.exit_code) == ("support_tickets: S3 is down", 1)
    tracker = json.loads(site.tracker().read_text())
    assert (tracker["through"], sorted(tracker["raw"])) == (None, outcome.uploaded)
    assert len(site.ingest()) == 3 - len(outcome.uploaded)
    assert list(site.raw()) == JULY
