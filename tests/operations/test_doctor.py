import uuid

import pytest
import sqlalchemy

from careplus.exceptions import WarehouseError
from careplus.lake import open_lake
from careplus.operations.aws_site import AwsSite


def findings(site):
    return {it.subject: f"{it.level} {it.detail}" for it in site.examine() if it.level != "ok"}


@pytest.fixture
def well(site, database, logs):
    columns = site.settings.config.dataset("support_tickets").columns
    database.run(f"CREATE TABLE support_tickets ({', '.join(f'{name} TEXT' for name in columns)})")
    (logs / "support_logs_2025-07-01.log").write_text("entry")
    site.write_env()
    return site


def test_a_sound_setup_passes_and_is_left_as_it_was(well, careplus):
    before = sorted(well.home.rglob("*"))
    lines = careplus("doctor").stdout.splitlines()
    assert [line for line in lines if not line.startswith("ok ")] == ["No check failed."]
    assert sorted(well.home.rglob("*")) == before


def test_every_fault_is_reported_in_one_run_with_its_fix(well, careplus):
    well.declare('[datasets.support_tickets.columns.agent]\npersonal = "hash"')
    (well.home / "file").touch()
    well.values |= {"CAREPLUS_LOGS_DIR": "absent", "CAREPLUS_STATE_DIR": "file/state", "CAREPLUS_LAKES": "x"}
    well.write_env()
    (well.home / ".env").chmod(0o644)
    shown = careplus("doctor", expect=1).stdout
    fixes = ["Point CAREPLUS_LOGS_DIR", "Point CAREPLUS_STATE_DIR", "Set CAREPLUS_HASH_KEY", "is it CAREPLUS_LAKE?"]
    assert [fix for fix in [*fixes, "chmod 600", "3 check(s) failed"] if fix not in shown] == []


@pytest.mark.parametrize("text", ["[datasets", "[deploy]\nnonsense = 1", "[metrics]\nnonsense = 1"])
def test_a_mistake_in_any_section_is_found(well, text):
    well.declare(text)
    assert findings(well)["careplus.toml"].startswith("FAIL careplus.toml")


def test_columns_are_compared_with_the_declaration(well, database):
    database.run("ALTER TABLE support_tickets ADD COLUMN mood TEXT")
    assert findings(well)["support_tickets source"].startswith("warn Column 'mood' is new")
    database.run("ALTER TABLE support_tickets DROP COLUMN ticket_id")
    assert "lacks the required column ticket_id" in findings(well)["support_tickets source"]


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_a_user_who_sees_the_table_but_may_not_select_fails(well, database):
    user = uuid.uuid4().hex[:16]
    database.run(f"CREATE USER '{user}'", f"GRANT INSERT ON support_tickets TO '{user}'")
    well.values["CAREPLUS_TICKETS_URL"] = str(sqlalchemy.make_url(database.url).set(username=user))
    assert "SELECT command denied" in findings(well)["support_tickets source"]


def test_a_damaged_ledger_or_warehouse_says_what_to_delete(well):
    well.lake.write("ledger/support_logs/2025-07.jsonl", b"junk")
    well.lake.write("warehouse/careplus_db.duckdb", b"junk")
    found = findings(well)
    assert list(found) == ["ledger", "warehouse"]
    assert all(text.startswith("FAIL") and "delete it" in text.lower() for text in found.values())


def test_on_s3_put_is_tried_without_leaving_an_object(well, s3_lake, monkeypatch):
    def no_athena(_):
        raise WarehouseError("Access denied.")

    monkeypatch.setattr(AwsSite, "_check_athena", no_athena)
    well.lake = s3_lake
    assert findings(well) == {"warehouse": "warn Access denied. A host that only ingests does not need this."}
    assert "Versions" not in s3_lake.client.list_object_versions(Bucket=s3_lake.bucket)

    def deny(**_):
        raise s3_lake.client.exceptions.ClientError({"Error": {"Code": "AccessDenied"}}, "PutObject")

    s3_lake.client.meta.events.register("before-call.s3.PutObject", deny)
    assert "Let these credentials list, get and put" in findings(well)["lake"]
    well.lake = open_lake("s3://no-such-bucket")
    assert "correct the bucket's name" in findings(well)["lake"]


def test_a_hash_key_that_the_lake_was_not_hashed_with_fails(site):
    site.declare('[datasets.people]\ncolumns = { email = { personal = "hash" } }')
    site.lake.write("people/inbox/1.csv", b"email\nann@example.com\n")
    site.values["CAREPLUS_HASH_KEY"] = "a" * 16
    site.work()
    assert [finding for finding in site.examine() if finding.has_failed] == []
    site.values["CAREPLUS_HASH_KEY"] = "b" * 16
    [failed] = (finding for finding in site.examine() if finding.has_failed)
    assert "is not the key that people was hashed with" in failed.detail
