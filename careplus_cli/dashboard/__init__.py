"""The dashboard: one HTML file that holds its data and its chart library, and needs no network."""

from datetime import date
from pathlib import Path

from careplus.clock import utc_now
from careplus.operations.sites import open_engine
from careplus.pipeline.ledger import Ledger
from careplus.settings import Settings
from careplus_cli.dashboard.collecting import collect
from careplus_cli.dashboard.page import render_page
from careplus_cli.dashboard.period import check_period
from careplus_cli.dashboard.pipeline import notices, unfinished_files


def write_dashboard(settings: Settings, path: Path, first: date | None = None, last: date | None = None) -> None:
    check_period(first, last)
    settings.lake.check_exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_engine(settings) as engine:
        data = collect(engine, settings.config, first, last)
    ledger = Ledger(settings.lake)
    data |= {"unfinished": unfinished_files(ledger, settings.config), "notices": notices(ledger, settings.config)}
    path.write_text(render_page(data | {"written_at": utc_now()}), encoding="utf-8", newline="\n")
