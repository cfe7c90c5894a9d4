import random

import pytest

from careplus.lake import open_lake
from tests.support.feed import Feed


def toml(action="reject", parent='type = "integer"', child='type = "integer"'):
    return f"""
    [datasets.customers]
    columns.id = {{ {parent} }}
    [datasets.sales]
    key = ["sale"]
    columns.sale = "integer"
    columns.customer = {{ {child}, lookup = "customers.id", actions.lookup = "{action}" }}
    """


def customers(feed, *ids, name="customers.csv"):
    feed.put("customers", name, "id\n" + "".join(f"{each}\n" for each in ids))


def sales(feed, name, **buyers):
    feed.put("sales", name, "sale,customer\n" + "".join(f"{sale[1:]},{buyer}\n" for sale, buyer in buyers.items()))


def loaded(feed):
    return feed.read("sales/processed/", "sale", "customer")


def test_rejected_rows_recover_when_the_parent_arrives_and_no_other_file_is_touched(lake):
    feed = Feed(lake, toml())
    customers(feed, 1)
    sales(feed, "a.csv", s1=1, s2=2)
    sales(feed, "b.csv", s3=1, s4="")
    sales(feed, "c.csv", s5=9)
    feed.run()
    assert loaded(feed) == [(1, 1), (3, 1), (4, None)]
    before = feed.entries("sales")

    customers(feed, 2, 3, name="more.csv")
    assert feed.run() == ["more.csv", "a.csv"]
    assert loaded(feed) == [(1, 1), (2, 2), (3, 1), (4, None)]
    assert feed.read("rejects/", "source_file", "rule") == [("c.csv", "lookup")]
    assert [name for name, entry in feed.entries("sales").items() if entry.revision != before[name].revision] == [
        "a.csv"
    ]
    assert feed.run() == []


@pytest.mark.parametrize(("action", "rows"), [("reject", []), ("null", [(2, None)]), ("warn", [(2, 2)])])
def test_rows_whose_parent_goes_away_are_judged_again(folder_lake, action, rows):
    feed = Feed(folder_lake, toml(action))
    customers(feed, 1)
    customers(feed, 2, name="more.csv")
    sales(feed, "a.csv", s1=1)
    sales(feed, "b.csv", s2=2)
    feed.run()
    feed.put("customers", "more.csv", None)
    assert feed.run() == ["more.csv", "b.csv"]
    assert (loaded(feed), feed.read("rejects/", "action")) == ([(1, 1), *rows], [(action,)])
    customers(feed, 1, 2)
    assert feed.run() == ["customers.csv", "b.csv"]
    assert (loaded(feed), feed.keys("rejects/")) == ([(1, 1), (2, 2)], [])


def test_a_file_that_a_lookup_failed_recovers_too(folder_lake):
    feed = Feed(folder_lake, toml("fail"))
    sales(feed, "a.csv", s1=1)
    feed.run()
    assert "customer is not in customers.id" in feed.entries("sales")["a.csv"].error
    assert feed.run() == []
    customers(feed, 1)
    feed.run()
    assert loaded(feed) == [(1, 1)]


def test_a_file_that_failed_for_another_cause_is_not_tried_at_each_change(folder_lake):
    feed = Feed(folder_lake, toml())
    feed.put("sales", "a.csv", "no header here\n")
    feed.run()
    customers(feed, 1)
    assert feed.run() == ["customers.csv"]


@pytest.mark.parametrize(
    ("parent", "child", "values"),
    [
        ('type = "decimal", scale = 1', 'type = "decimal", scale = 3', ("1.5", "2.5", "3.5")),
        ('personal = "hash"', 'personal = "mask"', ("first@example.com", "second@example.com", "third@example.com")),
        ('type = "date"', 'type = "date"', ("2025-07-01", "2025-07-02", "2025-07-03")),
    ],
)
def test_any_type_is_looked_up_and_notes_show_nothing_personal(folder_lake, parent, child, values):
    feed = Feed(folder_lake, toml(parent=parent, child=child))
    customers(feed, values[0])
    sales(feed, "a.csv", s1=values[0], s2=values[1])
    feed.run()
    customers(feed, values[0], values[2])
    assert (feed.run(), [sale for sale, _ in loaded(feed)]) == (["customers.csv"], [1])
    customers(feed, *values)
    assert (feed.run(), [sale for sale, _ in loaded(feed)]) == (["customers.csv", "a.csv"], [1, 2])
    assert not any(b"example" in folder_lake.read(key)[0] for key in feed.keys("control/lookups/"))


def test_the_parent_is_read_once_for_many_files_and_not_at_all_when_idle(folder_lake, monkeypatch):
    feed, read, keys = Feed(folder_lake, toml()), folder_lake.read, []
    customers(feed, 1)
    for number in range(5):
        sales(feed, f"{number}.csv", s1=1)
    monkeypatch.setattr(folder_lake, "read", lambda key: keys.append(key) or read(key))
    feed.run()
    feed.run()
    assert [key.partition("/")[0] for key in keys if not key.startswith("ledger/")] == ["customers"]


def test_a_lost_note_costs_one_reprocessing_and_a_removed_file_leaves_none(folder_lake):
    feed = Feed(folder_lake, toml())
    sales(feed, "a.csv", s1=1)
    feed.run()
    [note] = feed.keys("control/lookups/")
    folder_lake.write(note, b"damaged")
    customers(feed, 2)
    assert feed.run() == ["customers.csv", "a.csv"]
    feed.put("sales", "a.csv", None)
    feed.run()
    assert not feed.keys("control/lookups/")


def test_a_lookup_that_is_no_longer_declared_leaves_no_values_behind(folder_lake):
    feed = Feed(folder_lake, toml())
    sales(feed, "a.csv", s1=1)
    feed.run()
    Feed(folder_lake, toml().replace('lookup = "customers.id"', 'personal = "hash"')).run()
    assert (len(loaded(feed)), feed.keys("control/lookups/")) == (1, [])


def test_any_history_ends_as_a_fresh_lake_with_the_same_files_would(tmp_path):
    chance, feed = random.Random(3), Feed(open_lake(str(tmp_path / "lake")), toml())
    for step in range(24):
        name, ids = f"{chance.randrange(3)}.csv", [chance.randrange(6) for _ in range(3)]
        if chance.random() < 0.15:
            feed.put("customers", name, None)
        elif chance.random() < 0.6:
            customers(feed, *ids, name=name)
        else:
            feed.put("sales", name, "sale,customer\n" + "".join(f"{chance.randrange(3)},{each}\n" for each in ids))
        feed.run()
        if step % 4 == 3:
            fresh = Feed(open_lake(str(tmp_path / str(step))), toml())
            for key in feed.keys("customers/raw/") + feed.keys("sales/raw/"):
                fresh.lake.write(key, feed.lake.read(key)[0])
            fresh.run()
            findings = ("rejects/", "source_file", "position", "rule")
            assert (loaded(feed), feed.read(*findings)) == (loaded(fresh), fresh.read(*findings))
    assert loaded(feed)


def test_a_row_that_leaves_its_parents_table_takes_no_child_with_it(desk):
    desk.site.declare("""
    [datasets.support_tickets.source]
    on_delete = "remove"
    [datasets.calls]
    max_rejected_share = 1
    columns.ticket = { lookup = "support_tickets.ticket_id" }
    """)
    desk.site.lake.write("calls/raw/a.csv", b"ticket\nT1\nT2\nT8\nT9\n")
    desk.night()
    desk.delete("T1")
    desk.open("T8", "2025-07-01 10:00", num_interactions="1")
    desk.edit("T8", created_at="no time")
    desk.night()
    assert desk.latest().keys() == {"T2", "T3", "T4"}
    assert desk.query("SELECT ticket FROM calls ORDER BY 1") == [("T1",), ("T2",)]
