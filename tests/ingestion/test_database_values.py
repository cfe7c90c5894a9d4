"""A value in the warehouse equals the value in the source."""

import random
from datetime import datetime
from decimal import Decimal

import numpy as np
import pytest

from careplus.exceptions import SettingError
from ingestion.sources.database import table as reading
from ingestion.sources.database.table import Since
from tests.support.tables import BOTH_MYSQL_DRIVERS, EVERY_DRIVER, VARIABLE, change_url, extracted, loaded, on

SNAPSHOT = f'[datasets.d]\nsource = {{ kind = "database", env = "{VARIABLE}", snapshot = true }}\n'
BY_DAY = f'[datasets.d]\nsource = {{ kind = "database", env = "{VARIABLE}" }}\nevent_time = "created"\n'


@BOTH_MYSQL_DRIVERS
def test_a_float_has_the_digits_that_were_stored(site, database):
    written = ["1234567", "12345.67", "0.1", "16777216", "-3.1415927", "1.2345678e-20", "3e38", "0"]
    database.run("CREATE TABLE d (id SERIAL, f FLOAT)", f"INSERT INTO d (f) VALUES ({'), ('.join(written)}), (NULL)")
    site.declare(SNAPSHOT + 'columns = { id = "integer", f = "float" }')
    assert loaded(site, "SELECT f FROM d ORDER BY id") == [*((float(text),) for text in written), (None,)]


@on("mysql", "postgres")
def test_floats_and_doubles_of_any_bits_come_back_as_those_bits(site, database):
    bits = random.Random(1).randbytes(8000)
    pairs = zip(np.frombuffer(bits, np.float32)[:1000].tolist(), np.frombuffer(bits, np.float64).tolist(), strict=True)
    stored = [pair for pair in pairs if np.isfinite(pair).all()]
    database.run("CREATE TABLE d (f FLOAT4, g FLOAT8)", f"INSERT INTO d VALUES {', '.join(map(str, stored))}")
    site.declare(SNAPSHOT + 'columns = { f = "float", g = "float" }')
    assert [(float(np.float32(single)), float(double)) for single, double in extracted(site, "d")] == stored


@EVERY_DRIVER
def test_text_that_a_hand_made_file_would_have_tidied_is_kept_and_no_keys_merge(site, database):
    texts = ["a", "a ", " a", "A", "Null", "NULL", "\\N", "N/A", "a\u00a0", "\ufeffa", "x\r", '"', '1,"2"\n3,4', "😀"]
    rows = [(text, "2025-07-01", text) for text in texts] + [("empty", "2025-07-01", ""), ("none", "2025-07-01", None)]
    database.tickets(*rows)
    database.run("ALTER TABLE support_tickets RENAME TO d")
    columns = 'columns = { ticket_id = "string", created_at = "string", status = "string" }'
    site.declare(SNAPSHOT + f'key = ["ticket_id"]\n{columns}')
    assert sorted(loaded(site, "SELECT ticket_id, created_at, status FROM d")) == sorted(rows)


@BOTH_MYSQL_DRIVERS
@pytest.mark.parametrize("name", ["note", "größe_名"])
def test_the_character_set_of_the_server_changes_no_text(site, database, name):
    user = f"u{database.engine.url.database[-16:]}"  # init_connect does not run for root.
    database.run(
        f"CREATE TABLE d (`{name}` TEXT, old VARCHAR(9) CHARACTER SET sjis, doc JSON, mood ENUM('名'))",
        """INSERT INTO d VALUES ('😀 é', '日本', '["😀"]', '名')""",
        f"CREATE USER {user}",
        f"GRANT SELECT ON d TO {user}",
        "SET GLOBAL character_set_server = latin1, GLOBAL init_connect = 'SET NAMES latin1'",
    )
    change_url(site, "charset=latin1", username=user)
    site.declare(SNAPSHOT + 'columns = { old = "string" }')
    try:
        assert extracted(site, "d") == [("😀 é", "日本", '["😀"]', "名")]
    finally:
        database.run("SET GLOBAL character_set_server = DEFAULT, GLOBAL init_connect = ''")


@BOTH_MYSQL_DRIVERS
def test_a_long_value_costs_no_row_if_it_is_ignored_and_only_its_own_if_not(site, database):
    database.run(
        "CREATE TABLE d (id INT, body MEDIUMTEXT, scan LONGBLOB, note MEDIUMTEXT, created DATETIME)",
        "INSERT INTO d VALUES (1, 'hi', '', 'a', '2025-07-01'), (3, '', NULL, REPEAT('n', 1200000), '2025-07-01'),"
        """ (2, REPEAT('a, "b"\\n', 200000), REPEAT(x'00ff', 1500000), 'b', '2025-07-01')""",
    )
    columns = 'columns = { id = "integer", note = "string", created = "timestamp" }'
    site.declare(BY_DAY + f'ignore = ["body", "scan"]\n{columns}')
    assert loaded(site, "SELECT id, note FROM d ORDER BY id") == [(1, "a"), (2, "b")]
    assert extracted(site, "d")[2][1:3] == ('a, "b"\n' * 200_000, "00FF" * 1_500_000)


@on("mysql", "postgres", "sqlite")
@pytest.mark.parametrize(
    ("kind", "count", "milliseconds"),
    [("INTEGER", "1751414399", 0), ("BIGINT", "1751414399250", 250), ("DECIMAL(16,6)", "1751414399.25", 250)],
)
def test_a_day_column_may_count_from_1970(site, database, kind, count, milliseconds):
    database.run(f"CREATE TABLE d (id INT, created {kind})", f"INSERT INTO d VALUES (1, {count})")
    site.declare(BY_DAY + 'columns = { id = "integer", created = "timestamp" }')
    assert loaded(site, "SELECT created FROM d") == [(datetime(2025, 7, 1, 23, 59, 59, 1000 * milliseconds),)]
    assert list(site.raw("d")) == ["2025-07-01"]


def test_a_day_column_follows_its_time_format_and_null_markers(site, database):
    database.run("CREATE TABLE d (id, created)", "INSERT INTO d VALUES (1, '250702 0930'), (2, '700101 0000')")
    created = '{ type = "timestamp", time_format = "%y%m%d %H%M", null_markers = ["700101 0000"] }'
    site.declare(BY_DAY + f'columns = {{ id = "integer", created = {created} }}')
    site.ingest("d")
    assert site.rows("d") == {"2025-07-02": [("1", "250702 0930")], "undated": [("2", "700101 0000")]}


def test_text_that_is_not_utf8_costs_only_its_own_row(site, database):
    database.run("CREATE TABLE d (id, created)", "INSERT INTO d VALUES (1, '2025-07-01'), (2, CAST(x'32ff' AS TEXT))")
    site.declare(BY_DAY + 'columns = { id = "integer", created = "timestamp" }')
    assert loaded(site, "SELECT id FROM d") == [(1,)]


@on("mysql", "postgres", "sqlite")
def test_a_decimal_comma_never_makes_a_thousand_of_the_databases_decimal_point(site, database):
    database.run(
        "CREATE TABLE d (typed TEXT, whole DECIMAL(9,0), price DECIMAL(9,3), weight FLOAT8)",
        "INSERT INTO d VALUES ('1,234', 5, 1.234, 1.234)",
    )
    declared = SNAPSHOT + 'decimal_mark = ","\n[datasets.d.columns]\ntyped = "float"\nwhole = "decimal"\n'
    for name in ("price", "weight"):
        site.declare(declared + f'{name} = "float"')
        with pytest.raises(SettingError, match=rf"{name} of d holds numbers.*Remove datasets\.d\.decimal_mark"):
            extracted(site, "d")
    site.declare(declared)
    assert loaded(site, "SELECT typed, whole FROM d") == [(1.234, Decimal(5))]


@EVERY_DRIVER
@pytest.mark.parametrize(
    ("kind", "earlier", "value", "later"),
    [
        ("TIMESTAMP NULL", "'2025-07-02 08:59:59'", "2025-07-02 09:00:00", "'2025-07-02 09:00:00'"),
        ("DATE", "'2025-07-01'", "2025-07-02 09:00:00", "'2025-07-02'"),
        ("TEXT", "'2025-07-01T23:00'", "2025-07-02T09:00", "'2025-07-02 09:30'"),
        ("BIGINT", "999999999", "1751360400", "1751360400"),
    ],
)
def test_since_brings_later_rows_and_those_with_no_value(site, database, kind, earlier, value, later):
    in_utc = ["SET time_zone = '+00:00'"] if "mysql" in database.url else []
    database.run(
        *in_utc,
        f"CREATE TABLE d (id INT, changed {kind})",
        f"INSERT INTO d VALUES (1, {earlier}), (2, {later}), (3, NULL)",
    )
    site.declare(SNAPSHOT + 'columns = { id = "integer" }')
    assert [row[0] for row in extracted(site, "d", Since("changed", value))] == ["2", "3"]


@EVERY_DRIVER
def test_the_value_of_since_stays_text(site, database):
    database.tickets(("a", "2025-07-01", "a"), ("z", "2025-07-01", "z"))
    assert [row[0] for row in extracted(site, since=Since("status", "m\\' OR 1=1 -- 5% :x"))] == ["z"]


@EVERY_DRIVER
def test_no_row_is_lost_between_batches(site, database, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 7)
    database.run("CREATE TABLE d (id INT)", f"INSERT INTO d VALUES {', '.join(f'({n})' for n in range(100))}")
    site.declare(SNAPSHOT + 'columns = { id = "integer" }')
    assert extracted(site, "d") == [(str(n),) for n in range(100)]


@on("postgres")
def test_a_table_of_one_column_keeps_each_value_that_copy_writes_in_a_way_of_its_own(site, database, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 2)
    values = ["\ufeffa", None, None, None, "", "\\.", "\\N", "\r", "\n", '"', None]
    with database.engine.begin() as connection:
        connection.exec_driver_sql('CREATE TABLE d ("100%%" TEXT)', {})
        connection.exec_driver_sql("INSERT INTO d VALUES (%s)", [(value,) for value in values])
    site.declare(SNAPSHOT + 'columns = { share = { aliases = ["100%"] } }')
    assert extracted(site, "d") == [(value,) for value in values]


@BOTH_MYSQL_DRIVERS
def test_a_char_has_no_padding_whatever_the_servers_mode(site, database):
    database.run(
        "CREATE TABLE d (code CHAR(6) CHARACTER SET latin1)",
        "INSERT INTO d VALUES (' é'), ('')",
        "SET GLOBAL sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'",
    )
    site.declare(SNAPSHOT + 'columns = { code = "string" }')
    try:
        assert extracted(site, "d") == [(" é",), ("",)]
    finally:
        database.run("SET GLOBAL sql_mode = DEFAULT")
