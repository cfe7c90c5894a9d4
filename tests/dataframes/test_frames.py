import json
import random
import re
import runpy
import subprocess
import sys
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pytest

import careplus
from careplus.declarations.config import parse_config
from careplus.exceptions import LakeError, SettingError
from careplus.lake.folder import FolderLake
from careplus.operations.sites import open_engine
from careplus.pipeline.stages import Stages
from careplus.settings import load_settings
from careplus.warehouse.duckdb.database import load
from tests.support.lakes import land, process
from tests.support.places import ROOT

COLUMNS = 'columns = { id = "integer", at = "timestamp", note = "string" }'
SHAPES = {
    "keyed": 'key = ["id"]\nkey_action = "warn"\nevent_time = "at"',
    "two_keys": 'key = ["note", "id"]\nkey_action = "warn"\nevent_time = "at"',
    "timed": 'repeats = "drop"\nevent_time = "at"',
    "plain": 'repeats = "drop"',
}
TYPED = """
[datasets.sales]
key = ["id"]
[datasets.sales.columns]
id = "integer"
note = "string"
share = "float"
price = "decimal"
paid = "boolean"
day = "date"
at = "timestamp"
"""
SALE = "id,note,share,price,paid,day,at\n9007199254740993,é,0.5,1.10,true,2025-07-01,9999-12-31 10:00\n2,,,,,,\n"


def home_with(folder, text):
    (folder / "careplus.toml").write_text(text)
    return load_settings(folder)


def bag(rows):
    """Rows in no order, with pandas's and Arrow's forms of a date and of NULL made alike."""
    return Counter(
        tuple(None if pd.isna(value) else pd.Timestamp(value) if isinstance(value, date) else value for value in row)
        for row in rows
    )


@pytest.fixture(scope="module")
def tangled(tmp_path_factory):
    """Few ids and times, some NULL, over files whose rows stray into each other's days."""
    text = "".join(f"[datasets.{name}]\nmax_rejected_share = 1\n{COLUMNS}\n{rest}\n" for name, rest in SHAPES.items())
    settings, dice = home_with(tmp_path_factory.mktemp("tangled"), text), random.Random(1)
    times = ["", *(f"2025-07-0{day} 10:00" for day in range(1, 4))]
    for name in SHAPES:
        for file in ("a_2025-07-01", "a_2025-07-02", "b_2025-07-02", "a_2025-07-03", "a_2025-07-09"):
            rows = [
                f"{dice.choice(['', *'1234567'])},{dice.choice(times)},{dice.choice(['', 'x'])}\n" for _ in range(12)
            ]
            land(settings.lake, settings.config, name, {f"{file}.csv": "id,at,note\n" + "".join(rows)})
    process(settings.lake, settings.config)
    load(Stages(settings.lake), settings.config)
    return settings


@pytest.mark.parametrize("name", SHAPES)
def test_any_range_has_the_rows_of_the_view(tangled, name):
    with open_engine(tangled) as engine:
        view = engine.rows(f"SELECT * FROM {name}", native=True)
        assert len(view) < engine.rows(f"SELECT COUNT(*) AS n FROM {name}_versions", native=True)[0]["n"]
    for first, last in [(1, 31), (1, 1), (2, 2), (2, 3), (3, 9), (9, 9), (20, 21)]:
        days = date(2025, 7, first), date(2025, 7, last)
        rows = [row for row in view if days[0] <= row["event_date"] <= days[1]]
        for columns in (None, ["note"], ["event_date", "id"]):
            frame = careplus.read_dataset(name, *days, columns=columns, home=tangled.home)
            assert list(frame) == (columns or list(view[0]))
            assert bag(frame.itertuples(index=False)) == bag([row[column] for column in frame] for row in rows)


def test_s3_gives_the_same_frame_as_a_folder(tangled, s3_lake):
    for stored in (*tangled.lake.list("ledger/"), *tangled.lake.list("two-keys/processed/")):
        s3_lake.write(stored.key, tangled.lake.read(stored.key)[0])
    here, there = (
        careplus.read_dataset("two_keys", "2025-07-01", "2025-07-02", home=tangled.home, lake=lake)
        for lake in (None, s3_lake.url())
    )
    assert len(here) > 0
    pd.testing.assert_frame_equal(here, there)


def test_a_ticket_that_a_newer_file_moves_out_of_the_range_is_gone_from_it(tmp_path):
    settings = home_with(tmp_path, f"[datasets.t]\n{COLUMNS}\n{SHAPES['keyed']}")
    old, new = "1,2025-07-01 09:00,old\n2,2025-07-01 09:00,stays\n", "1,2025-07-05 09:00,new\n"
    files = {"t_2025-07-01.csv": f"id,at,note\n{old}", "t_2025-07-05.csv": f"id,at,note\n{new}"}
    land(settings.lake, settings.config, "t", files)
    process(settings.lake, settings.config)
    assert careplus.read_dataset("t", last="2025-07-02", home=tmp_path)["note"].tolist() == ["stays"]
    assert careplus.read_dataset("t", home=tmp_path)["note"].tolist() == ["stays", "new"]


def test_dtypes_are_the_same_with_nulls_with_no_rows_and_for_a_column_added_later(tmp_path, lake):
    config = parse_config(TYPED)
    land(lake, config, "sales", {"sales_2025-07-01.csv": SALE})
    process(lake, config)
    home_with(tmp_path, TYPED + 'added = "integer"')
    frame = careplus.read_dataset("sales", home=tmp_path, lake=lake.url())
    first = [9007199254740993, "é", 0.5, Decimal("1.10"), True, datetime(2025, 7, 1), datetime(9999, 12, 31, 10)]
    assert frame.iloc[0, :7].tolist() == first
    assert frame.iloc[1, 1:8].isna().all()
    times = ["datetime64[us]"] * 2
    expected = ["Int64", "str", "float64", "decimal128(18, 2)[pyarrow]", "boolean", *times, "Int64"]
    assert [str(dtype) for dtype in frame.dtypes[:8]] == expected
    empty = careplus.read_dataset("sales", "2030-01-01", home=tmp_path, lake=lake.url())
    assert len(empty) == 0 and empty.dtypes.equals(frame.dtypes)
    assert careplus.read_dataset("sales", columns=["added"], home=tmp_path, lake=lake.url()).isna().sum().item() == 2


def test_a_column_that_has_become_personal_is_not_shown_in_clear(tmp_path):
    settings = home_with(tmp_path, TYPED)
    land(settings.lake, settings.config, "sales", {"a.csv": SALE})
    process(settings.lake, settings.config)
    home_with(tmp_path, TYPED.replace('note = "string"', 'note = { personal = "mask" }'))
    assert careplus.read_dataset("sales", home=tmp_path)["note"].isna().tolist() == [True, True]


def test_a_missing_file_is_an_error_and_not_fewer_rows(tmp_path, lake):
    config = home_with(tmp_path, TYPED).config
    land(lake, config, "sales", {"a.csv": SALE})
    process(lake, config)
    lake.delete(next(lake.list("sales/processed/")).key)
    with pytest.raises(LakeError, match="rebuilds missing"):
        careplus.read_dataset("sales", home=tmp_path, lake=lake.url())


def test_only_the_ranges_files_and_columns_are_read_and_then_only_newer_keys(sample_lake, monkeypatch):
    reads, read = [], FolderLake.read_parquet

    def recording(lake, paths, columns):
        reads.append(([re.search(r"event_date=2025-07-(\d\d)", path)[1] for path in paths], set(columns)))
        return read(lake, paths, columns)

    monkeypatch.setattr(FolderLake, "read_parquet", recording)
    careplus.read_dataset("support_logs", "2025-07-03", "2025-07-04", columns=["cpu"], home=sample_lake.home)
    careplus.read_dataset("support_tickets", "2025-07-06", "2025-07-06", columns=["agent"], home=sample_lake.home)
    ranking = {"ticket_id", "source_day", "source_modified", "source_file", "source_observed_at", "source_change"}
    assert reads == [(["03", "04"], {"cpu", "timestamp"}), (["06"], {"agent", *ranking}), (["07", "08"], ranking)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "support_ticket"}, "Did you mean 'support_tickets'"),
        ({"columns": ["agnet"]}, "Did you mean 'agent'"),
        ({"columns": []}, "`columns` is empty"),
        ({"first": "07/01/2025"}, "`first` is '07/01/2025'"),
        ({"last": datetime(2025, 7, 1, 12)}, "Give a whole day"),
        ({"first": "2025-07-02", "last": pd.Timestamp("2025-07-01")}, "is after the last"),
        ({"logger": "web"}, "not a Firehose dataset"),
        ({"lake": "no-such-folder"}, "There is no lake with any files in"),
    ],
)
def test_a_wrong_argument_names_the_fix(sample_lake, options, message):
    with pytest.raises(SettingError, match=message):
        careplus.read_dataset(**{"name": "support_tickets", "home": sample_lake.home} | options)


EVENTS = """
[datasets.app_events]
format = "jsonl"
key = ["id"]
event_time = "at"
columns = { id = "integer", at = "timestamp", action = "string", visitor = "string" }
firehose.aggregates.by_action = { by = ["action"], distinct = ["visitor"] }
firehose.aggregates.action = {}
"""


def test_firehose_events_and_aggregates_are_read_by_logger_and_day_of_arrival(tmp_path, lake):
    config, place = home_with(tmp_path, EVENTS).config, {"home": tmp_path, "lake": lake.url()}
    arrivals = {
        ("web", 1): [(1, "buy", "a"), (2, "buy", "a"), (3, "view", "b")],
        ("web", 2): [(3, "view", "b"), (4, "buy", "c")],
        ("app", 1): [(5, "buy", "d")],
    }
    for (logger, day), events in arrivals.items():
        lines = [json.dumps({"id": n, "at": "2025-07-01 10:00:00", "action": a, "visitor": v}) for n, a, v in events]
        land(lake, config, "app_events", {f"logger={logger}/year=2025/month=07/day=0{day}/part": "\n".join(lines)})
    process(lake, config)

    def ids(*days, **options):
        return sorted(careplus.read_dataset("app_events", *days, **options, **place)["id"])

    assert ids() == [1, 2, 3, 4, 5]
    assert ids(None, "2025-07-01", logger="web") == [1, 2]
    assert ids("2025-07-02") == [3, 4]
    counts = careplus.read_aggregate("app_events", "by_action", last="2025-07-01", **place)
    assert list(counts) == ["source_logger", "source_day", "action", "count", "distinct_visitor"]
    day = date(2025, 7, 1)
    expected = [("app", day, "buy", 1, 1), ("web", day, "buy", 2, 1), ("web", day, "view", 1, 1)]
    assert bag(counts.itertuples(index=False)) == bag(expected)
    assert careplus.read_aggregate("app_events", "action", logger="app", **place)["count"].tolist() == [1]
    assert careplus.read_aggregate("app_events", "by_action", "2030-01-01", **place).dtypes.equals(counts.dtypes)

    with pytest.raises(SettingError, match="Did you mean 'web'"):
        ids(logger="webb")
    with pytest.raises(SettingError, match="Did you mean 'by_action'"):
        careplus.read_aggregate("app_events", "by_actions", **place)
    home_with(tmp_path, EVENTS.replace('by = ["action"]', 'by = ["id"]'))
    with pytest.raises(LakeError, match="earlier declaration"):
        careplus.read_aggregate("app_events", "by_action", **place)


def test_importing_careplus_loads_no_data_library():
    script = "import sys, careplus; print({'pandas', 'pyarrow', 'numpy'} & set(sys.modules), dir(careplus)[-1])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() read_dataset\n"


def test_the_example_agrees_with_the_warehouse_and_draws_its_chart(sample_lake, tmp_path, monkeypatch):
    monkeypatch.setenv("CAREPLUS_HOME", str(sample_lake.home))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", ["explore.py", str(tmp_path / "chart.png")])
    example = runpy.run_path(str(ROOT / "examples/explore.py"))
    with open_engine(sample_lake.settings) as engine:
        [impact] = engine.rows("SELECT median_minutes FROM backend_impact WHERE backend = 'With errors'")
    assert example["right"].patches[0].get_height() == pytest.approx(impact["median_minutes"] / 60)
    assert sum(example["left"].lines[0].get_ydata()) == sample_lake.sample.counts["support_tickets"].loaded
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
