"""The page's queries share the costly views."""

import pytest

from careplus.operations.sites import open_engine
from careplus.warehouse.duckdb.engine import LocalEngine
from careplus.warehouse.engine import Engine
from careplus_cli.dashboard.collecting import collect


@pytest.fixture
def settings(desk):
    desk.night()
    for changes in ({"status": "Pending", "agent": "B"}, {"status": "Resolved", "resolved_at": "2025-07-12 10:00"}):
        desk.edit("T1", **changes)
        desk.night()
    desk.delete("T2")
    desk.night()
    return desk.site.settings


def test_the_page_is_the_same_as_with_each_query_on_its_own(settings, monkeypatch):
    with open_engine(settings) as engine:
        shared = collect(engine, settings.config)
        monkeypatch.setattr(LocalEngine, "sharing", Engine.sharing)
        assert shared == collect(engine, settings.config)
    assert shared["handovers"]["ticket"]


def test_other_views_read_a_shared_view_and_only_while_it_is_shared(settings):
    def reads_versions(query):
        return "support_tickets_versions" in str(query("EXPLAIN SELECT * FROM time_in_status").to_pylist())

    with open_engine(settings) as engine:
        with engine.sharing(["ticket_states"]) as query:
            assert not reads_versions(query)
        assert reads_versions(engine.table)
