"""The translations that are there for speed give what the plain SQL gives."""

import duckdb
import pytest

from careplus.warehouse.dialects import translate

TEXTS = "(VALUES ('a'), ('a '), ('a'), ('a/'), (''), (NULL), (NULL)) AS texts (word)"
TIMES = """(
    SELECT CAST(time AS TIMESTAMP) AS time
    FROM (
        VALUES ('0001-01-02'), ('1582-10-20'), ('1969-12-31 23:59:59.999'), ('2025-03-30 00:59:59.999'),
            ('2025-03-30 01:00:00'), ('2025-10-26 00:30:00'), ('2025-10-26 01:30:00'), ('9999-12-30'), (NULL)
    ) AS texts (time)
) AS times"""


def rows(sql):
    with duckdb.connect() as connection:
        return connection.execute("SET TimeZone = 'Asia/Tokyo'").execute(sql).fetchall()


def test_a_partition_needs_no_end_on_its_text_and_a_value_keeps_it():
    sql = f"SELECT word || '/', COUNT(*) OVER (PARTITION BY word || '/') FROM {TEXTS} ORDER BY 1 NULLS LAST"
    translated = translate(sql, "duckdb")
    assert (rows(translated), translated.count("||")) == (rows(sql), 1)


@pytest.mark.parametrize("source", ["UTC", "America/New_York"])
def test_a_time_is_converted_as_the_calendar_converts_it(source):
    translated = translate(f"SELECT CONVERT_TIMEZONE('{source}', 'Europe/Berlin', time) FROM {TIMES}", "duckdb")
    assert rows(translated) == rows(f"SELECT timezone('Europe/Berlin', timezone('{source}', time)) FROM {TIMES}")
