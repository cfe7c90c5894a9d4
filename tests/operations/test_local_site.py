"""The warehouse that a first run makes while the sources are read."""

import duckdb
import pytest

from careplus.lake import layout
from careplus.operations.sites import local_site
from careplus.settings import load_settings


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("CAREPLUS_LAKE", str(tmp_path / "lake"))
    (tmp_path / "models").mkdir()
    (tmp_path / "models/agents.sql").write_text("SELECT agent FROM support_tickets")
    return local_site(load_settings(tmp_path))


def test_it_is_there_with_its_views_and_models_when_the_sources_have_been_read(site):
    site.prepare_work(lambda: True)
    with duckdb.connect(site.lake.url(layout.WAREHOUSE), read_only=True) as warehouse:
        assert warehouse.execute("SELECT COUNT(*) FROM agents, fact_tickets").fetchall() == [(0,)]


def test_if_it_cannot_be_made_the_run_goes_on_and_the_load_says_why(site):
    site.lake.write("warehouse/draft.duckdb/in-the-way", b"")
    site.prepare_work(lambda: True)
    with pytest.raises(OSError, match=r"draft\.duckdb"):
        site.work()
