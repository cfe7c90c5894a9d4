"""What the page is drawn from: each ticket, and sums of the logs for each day."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.config import Config
from careplus.declarations.metrics import LOGS, TICKETS
from careplus.warehouse.engine import Engine, TableQuery
from careplus.warehouse.metrics import LAST_BAND_MS, dashboard_query, saved_queries
from careplus.warehouse.tables import Value
from careplus_cli.dashboard.encoding import by_column
from careplus_cli.dashboard.log_gaps import days_with_no_entries, days_with_no_file
from careplus_cli.dashboard.models import model_tables
from careplus_cli.dashboard.period import MAX_TICKETS, choose_period
from careplus_cli.dashboard.tickets import ticket_tables

LIMITS: dict[str, Value] = {"groups": 20, "last_band_ms": LAST_BAND_MS, "errors": 40_000, "errors_of_a_ticket": 50}
_LOG_SUMS = ("events", "logged_tickets", "bands", "hourly", "unmatched")


def collect(engine: Engine, config: Config, first: date | None = None, last: date | None = None) -> dict[str, Any]:
    """Tables are lists of values by column."""
    with engine.sharing(_costly_views(config)) as query:
        data = _figures(query, config, first, last)
    return data | {"models": model_tables(engine, config)}


def _costly_views(config: Config) -> list[str]:
    """Those that sort every version of every ticket, and that several of the page's queries read."""
    history = [name for name, dataset in config.histories.items() if dataset.name == TICKETS]
    return [TICKETS, *history, "ticket_states", "ticket_pauses"]


def _figures(query: TableQuery, config: Config, first: date | None, last: date | None) -> dict[str, Any]:
    values = dict(LIMITS)

    def ask(name: str, columns: Sequence[str] = ()) -> pa.Table:
        return query(dashboard_query(name, config, values, columns))

    [latest], daily = ask("latest").to_pylist(), ask("daily")
    opened = {day["on_day"]: day["created"] for day in ask("flow").to_pylist()}
    logged = set(daily["on_day"].to_pylist())
    period = choose_period({*opened, *logged}, opened, first, last or latest["last_day"])
    data = {
        "as_of": latest["as_of"],
        "zone": config.zone,
        "datasets": ask("datasets").to_pylist(),
        "findings": query(saved_queries()["rejects_by_rule"].sql).to_pylist(),
        "all_tickets": sum(opened.values()),
        "all_events": sum(daily["events"].to_pylist()),
        "limits": LIMITS | {"tickets": MAX_TICKETS},
        "days": 0,
    }
    if period is None:
        return data

    values |= {"first_day": period.first, "last_day": period.last}
    daily = daily.filter((pc.field("on_day") >= period.first) & (pc.field("on_day") <= period.last))
    logs = {"daily": daily} | {name: ask(name) for name in _LOG_SUMS}
    data |= {"first_day": period.first, "days": period.days, "is_cut_short": period.is_cut_short}
    data["logs"] = {name: by_column(table, period.first) for name, table in logs.items()}
    missing = days_with_no_entries(period, logged, opened, config.holidays)
    # A file of another zone spills into the next day or the last, and so hides that this one's is missing.
    if config.dataset(LOGS).zone != config.zone:
        missing |= days_with_no_file(period, set(ask("log_files")["on_day"].to_pylist()), logged, config.holidays)
    data["missing_log_days"] = sorted(missing)
    return data | ticket_tables(ask, config, period.first)
