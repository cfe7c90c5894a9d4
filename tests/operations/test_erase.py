import json
import os
import shutil
from datetime import date, timedelta
from itertools import count

import pytest

from careplus.exceptions import SettingError
from careplus.lake.folder import FolderLake
from careplus.operations.erasing.copies import Copy, copies
from careplus.operations.erasing.removal import remove
from careplus.operations.erasing.search import Request, search
from careplus.operations.sites import open_site
from careplus.pipeline.stages import Stages
from tests.support.lakes import process
from tests.support.records import entry
from tests.support.traces import files_with, versions_with

ANN, HER_TICKET = "ann@example.com", "T-ANN-7"
ORDERS = """
[datasets.orders]
key = ["id"]
columns = { id = "integer", buyer = "string", amount = { type = "integer", min = 0 } }
"""


def erase(site, name, *request):
    settings, stages = site.settings, Stages(site.lake)
    dataset = settings.config.dataset(name)
    return remove(open_site(settings), stages, dataset, search(site.lake, dataset, Request(*request), stages.clock()))


@pytest.fixture
def her_desk(desk):
    """Her address is in a column that is not declared, and only in the first of her ticket's three versions."""
    desk.site.declare('[exports.all]\ntable = "support_tickets_history"')
    desk.open(HER_TICKET, "2025-07-02 10:00", notes=ANN, resolved_at="2020-01-01")
    desk.night()
    for changes in ({"notes": "changed", "agent": "B"}, {"status": "Resolved"}):
        desk.edit(HER_TICKET, **changes)
        desk.edit("T1", agent=str(changes))
        desk.night()
    return desk


def test_raw_files_that_no_run_has_cleaned_yet_are_erased_from(desk, careplus):
    desk.site.write_env()
    command = ("erase", "support_tickets", "--where", f"notes={ANN}", "--yes")
    assert "There is no lake" in careplus(*command, expect=2).stderr
    desk.open(HER_TICKET, "2025-07-02 10:00", notes=ANN)
    careplus("ingest", "support_tickets")
    assert "Erased 1 record(s)" in careplus(*command).stdout
    assert list(files_with(ANN, desk.site.home / "lake")) == []


def test_every_version_goes_from_every_copy_and_stays_gone(her_desk, careplus):
    site = her_desk.site
    site.write_env()
    others = [row for row in her_desk.whole_history() if row[0] != HER_TICKET]
    lines = {name: content.splitlines() for name, content in site.raw().items()}
    command = ("erase", "support_tickets", "--where", f"notes={ANN.upper()}")
    assert "Would erase 3 record(s) in 3 raw file(s)." in careplus(*command).stdout
    assert {"lake/exports/all.csv", "lake/warehouse/careplus_db.duckdb"} < set(files_with(HER_TICKET, site.home))

    said = careplus(*command, "--yes").stdout
    assert ("Erased 3 record(s)" in said, "Power BI" in said) == (True, True)
    assert her_desk.whole_history() == others
    assert {name: content.splitlines() for name, content in site.raw().items()} == {
        name: [line for line in each if HER_TICKET.encode() not in line] for name, each in lines.items()
    }
    [audit] = map(json.loads, site.lake.read("control/erasures/audit.jsonl")[0].splitlines())
    assert (audit["dataset"], audit["records"]) == ("support_tickets", 3)

    assert her_desk.night() == []
    her_desk.edit(HER_TICKET, status="Open")
    shutil.rmtree(site.home / ".careplus")
    assert her_desk.night() == []
    assert site.reconcile().agrees
    assert site.query("SELECT SUM(erased) FROM source_files") == [(3,)]
    assert (site.home / "lake/exports/all.csv").exists()
    assert [files_with(text, site.home, but=["source.db"]) for text in (HER_TICKET, ANN)] == [[], []]


@pytest.mark.parametrize(
    "asked",
    [("notes", ANN), ("ticket_id", HER_TICKET), ("agent", "B"), ("agent", "nobody"), ("", "", date(2025, 7, 3))],
)
def test_a_search_passes_over_only_what_a_full_reading_leaves_alone(her_desk, asked):
    lake, dataset = her_desk.site.lake, her_desk.site.settings.config.dataset("support_tickets")
    found = search(lake, dataset, Request(*asked), Stages(lake).clock())
    counts, mentioning, unmatched = {}, [], set()
    for copy in copies(lake, dataset):
        with copy.sifted(found.matcher) as sifted:
            if sifted.has_mention:
                mentioning.append(copy.name)
            if sifted.erased:
                counts[copy.name] = sifted.erased
            else:
                unmatched.add(copy.identity)
    assert (found.counts, found.mentioning, set(found.unmatched)) == (counts, mentioning, unmatched)


def test_a_file_without_her_keys_is_read_once(her_desk, monkeypatch):
    lake = her_desk.site.lake
    others = [it.key for it in lake.list("support-tickets/raw/") if HER_TICKET.encode() not in lake.read(it.key)[0]]
    reads, sifted = [], Copy.sifted
    monkeypatch.setattr(Copy, "sifted", lambda copy, matcher: reads.append(copy.key) or sifted(copy, matcher))
    erase(her_desk.site, "support_tickets", "notes", ANN)
    assert {reads.count(key) for key in others} == {1}


def test_a_file_that_is_replaced_after_the_search_is_read_again(site):
    site.declare(ORDERS)
    dataset, stages = site.settings.config.dataset("orders"), Stages(site.lake)
    site.lake.write("orders/raw/o.csv", b"id,buyer,amount\n2,bob,1\n")
    found = search(site.lake, dataset, Request("buyer", ANN), stages.clock())
    site.lake.write("orders/raw/o.csv", f"id,buyer,amount\n1,{ANN},5\n2,bob,1\n".encode())
    remove(open_site(site.settings), stages, dataset, found)
    assert files_with(ANN, site.home) == []


@pytest.mark.parametrize(
    ("key", "hers", "malformed", "kept"),
    [
        ('["id"]', "7,{},5", "7,secret,5,6", "8,bob,7,7\n7,50 euros\n7 days late,bob"),
        ('["id"]', "1007,{},5", "1007,secret", "4000,bob,1007,7\n21007,bob 1007"),
        ('["amount"]', "1,{},1007", "3,secret,too,1007", "3,bob,1007,8"),
        ('["id", "amount"]', "7,{},5", "7,secret,5,6", "7,bob,6,5"),
    ],
)
def test_a_malformed_row_goes_with_her_key_though_it_lacks_her_value(site, key, hers, malformed, kept):
    site.declare(ORDERS.replace('["id"]', f"{key}\nmax_rejected_share = 1").replace('buyer = "string", ', ""))
    site.lake.write("orders/raw/a.csv", f"id,buyer,amount\n{hers.format(ANN)}\n".encode())
    site.lake.write("orders/raw/b.csv", f"id,buyer,amount\n2,bob,1\n4,cy,1\n{malformed}\n{kept}\n".encode())
    site.work()
    erase(site, "orders", "buyer", ANN)
    assert site.lake.read("orders/raw/b.csv")[0] == f"id,buyer,amount\n2,bob,1\n4,cy,1\n{kept}\n".encode()
    assert files_with("secret", site.home) == []


def test_broken_json_goes_only_if_her_key_is_its_own(site):
    site.declare(f'{ORDERS}format = "jsonl"\nmax_rejected_share = 1')
    kept = '{"id": 4000, "amount": 1007, "bu\n{"id": 1, "of": {"id": 1007, "a\n{"amount": 1, "id": 1007\n'
    hers = f'{{"id": 1007, "buyer": "{ANN}"}}\n{{"id":1007,"note":"secret\n'
    site.lake.write("orders/raw/a.jsonl", (hers + kept).encode())
    erase(site, "orders", "buyer", ANN)
    assert site.lake.read("orders/raw/a.jsonl")[0] == kept.encode()


def test_a_malformed_fixed_width_line_goes_only_if_it_has_her_whole_key(site):
    site.declare("""
    [datasets.orders]
    format = "fixed_width"
    key = ["id"]
    columns.id = { type = "integer", start = 1, width = 4 }
    columns.buyer = { start = 5, width = 15 }
    """)
    kept = f"0008{'bob':15}0007\n7\n"
    site.lake.write("orders/raw/a.txt", f"0007{ANN}\n0007{'secret':15}too long\n{kept}".encode())
    erase(site, "orders", "buyer", ANN)
    assert site.lake.read("orders/raw/a.txt")[0] == kept.encode()


def test_a_ticket_that_she_opens_afterwards_loads(her_desk):
    erase(her_desk.site, "support_tickets", "notes", ANN)
    later = Stages(her_desk.site.lake).clock() + timedelta(days=1)
    her_desk.open("unseen", "2025-07-03 10:00", notes=ANN)
    her_desk.open("later", str(later), notes=ANN)
    her_desk.site.now = later
    her_desk.night()
    assert sorted(her_desk.latest()) == ["T1", "T2", "T3", "T4", "later"]


def test_by_age_old_tickets_go_with_their_marks_and_a_mended_date_is_spared(desk):
    desk.night()
    desk.delete("T1")
    desk.edit("T2", created_at="2025-07-04 09:00")
    desk.night()
    assert erase(desk.site, "support_tickets", "", "", date(2025, 7, 4)) == 4
    assert desk.night() == []
    assert desk.query("SELECT ticket_id, source_change FROM support_tickets_versions ORDER BY 1") == [
        ("T2", None),
        ("T4", None),
    ]


def test_a_log_stays_sifted_as_it_grows_and_is_rotated(site, logs):
    site.declare('[datasets.support_logs.source]\nfiles = "*"')
    hers, log = entry(1, message=ANN), logs / "app.log"
    for text in (entry(2) + hers, entry(2) + hers + entry(3) + f"torn {ANN}\n---\n"):
        log.write_text(text)
        site.ingest("support_logs")
        site.work()
    assert erase(site, "support_logs", "message", ANN) == 2
    assert (site.ingest("support_logs"), site.work()) == ([], [])
    assert site.reconcile().agrees

    log.write_text(log.read_text() + entry(4))
    log.rename(logs / "app.log.1")
    site.ingest("support_logs")
    site.work()
    assert site.query("SELECT ticket_id FROM support_logs ORDER BY 1") == [("T2",), ("T3",), ("T4",)]
    assert files_with(ANN, site.home) == ["logs/app.log.1"]


def test_a_file_that_is_dropped_again_comes_without_her(site):
    site.declare(ORDERS)
    for number in (1, 2):
        site.lake.write("orders/inbox/o.csv", f"id,buyer,amount\n1,{ANN},5\n2,bob,{number}\n".encode())
        site.work()
        if number == 1:
            erase(site, "orders", "buyer", ANN)
    assert site.query("SELECT id, amount FROM orders") == [(2, 2)]
    assert (files_with(ANN, site.home), site.query("SELECT SUM(erased) FROM source_files")) == ([], [(2,)])


def test_a_sifted_file_keeps_its_place_its_day_and_its_other_rows(site):
    site.declare(ORDERS)
    files = {"b.csv": f"1,{ANN},5\n3,{ANN},5\n2,bob,1\n4,cy,-1\n5,cy,-1\n6,{ANN},5\n", "a.csv": "2,bob,2\n"}
    for second, (name, rows) in enumerate(files.items()):
        site.lake.write(f"orders/raw/{name}", f"id,buyer,amount\n{rows}".encode())
        os.utime(site.lake.url(f"orders/raw/{name}"), (1_751_400_000 + second,) * 2)
    site.work()
    bob = site.query("SELECT * FROM orders_versions WHERE id = 2 ORDER BY ALL")
    erase(site, "orders", "buyer", ANN)
    assert (site.work(), site.query("SELECT amount FROM orders")) == ([], [(2,)])
    assert site.query("SELECT * FROM orders_versions ORDER BY ALL") == bob


def test_the_rows_that_a_failed_file_has_kept_go_too(site):
    site.declare(ORDERS)
    for content in (f"id,buyer,amount\n1,{ANN},5\n2,bob,1\n", "no header\n"):
        site.lake.write("orders/raw/o.csv", content.encode())
        site.work()
    erase(site, "orders", "buyer", ANN)
    site.work()
    assert files_with(ANN, site.home) == []
    assert [path.rpartition("/")[0] for path in files_with("bob", site.home)] == ["lake/versions/orders/raw/o.csv"]


def test_the_command_tells_of_its_own_dataset_and_of_what_is_left_in_its_inbox(site, careplus):
    site.declare(ORDERS + ORDERS.replace("orders", "others"))
    site.write_env()
    for key in ("orders/raw/o.csv", "orders/inbox/o.csv.part"):
        site.lake.write(key, f"id,buyer,amount\n1,{ANN},5\n2,bob,1\n".encode())
    site.lake.write("others/raw/o.csv", b"no header\n")
    site.work()
    done = careplus("erase", "orders", "--where", f"buyer={ANN}", "--yes")
    assert ("1 file(s) in the inbox, such as o.csv.part" in done.stdout, done.stderr) == (True, "")
    assert site.query("SELECT buyer FROM orders") == [("bob",)]
    assert "FAILED" in careplus("erase", "others", "--where", f"buyer={ANN}", "--yes", expect=1).stderr


@pytest.mark.parametrize("block_bytes", [5, 2**20])
def test_a_mention_elsewhere_is_reported_in_any_letter_case(site, monkeypatch, block_bytes):
    monkeypatch.setattr("careplus.operations.erasing.search.BLOCK_BYTES", block_bytes)
    site.declare(ORDERS)
    for name, buyer in {"a.csv": f"for {ANN.title()}", "b.csv": f"jo{ANN}"}.items():
        site.lake.write(f"orders/raw/{name}", f"id,buyer,amount\n1,{buyer},5\n".encode())
    found = search(site.lake, site.settings.config.dataset("orders"), Request("buyer", ANN), Stages(site.lake).clock())
    assert (found.counts, found.mentioning) == ({}, ["a.csv"])


def test_on_s3_the_earlier_versions_go_and_their_other_records_stay(site, s3_lake):
    site.lake = s3_lake
    site.declare(ORDERS)
    for other in ("bob", "cy"):
        s3_lake.write("orders/raw/o.csv", f"id,buyer,amount\n1,{ANN},5\n2,{other},1\n".encode())
        process(s3_lake, site.settings.config)
    for key in ("orders/inbox/.o.csv", "athena-results/1.csv"):
        s3_lake.write(key, f"id,buyer,amount\n1,{ANN},5\n".encode())
    s3_lake.delete("orders/inbox/.o.csv")
    assert len(versions_with(ANN, s3_lake)) == 4
    erase(site, "orders", "buyer", ANN)
    assert versions_with(ANN, s3_lake) == []
    [kept] = s3_lake.list("versions/orders/raw/")
    assert s3_lake.read(kept.key)[0] == b"id,buyer,amount\n2,bob,1\n"


def test_it_can_be_killed_before_any_write_and_run_again(her_desk, tmp_path_factory, monkeypatch):
    site, saved = her_desk.site, tmp_path_factory.mktemp("saved") / "lake"
    shutil.copytree(site.lake.root, saved)
    for fatal in count():
        shutil.rmtree(site.lake.root)
        shutil.copytree(saved, site.lake.root)
        with monkeypatch.context() as patch:
            kill_at(patch, fatal)
            try:
                erase(site, "support_tickets", "notes", ANN)
                break
            except KeyboardInterrupt:
                pass
        assert erase(site, "support_tickets", "notes", ANN) == 3
        assert files_with(HER_TICKET, site.lake.root) == []
        assert sum(entry.erased for entry in Stages(site.lake).ledger.entries("support_tickets").values()) == 3
        assert site.lake.read("control/erasures/audit.jsonl")[0].count(b"\n") == 1
    assert fatal > 15


def kill_at(patch, fatal):
    steps = count()

    def mortal(method):
        def step(*arguments, **options):
            if next(steps) == fatal:
                raise KeyboardInterrupt
            return method(*arguments, **options)

        return step

    for name in ("write", "upload", "delete"):
        patch.setattr(FolderLake, name, mortal(getattr(FolderLake, name)))


@pytest.mark.parametrize(
    ("asked", "words"),
    [(("notse", ANN), "no raw file has it"), (("created_at", "soon"), "not of the type timestamp"), ((), "Say what")],
)
def test_a_request_that_can_match_nothing_is_refused(desk, asked, words):
    desk.night()
    with pytest.raises(SettingError, match=words):
        erase(desk.site, "support_tickets", *asked)
