"""Each ticket of the period, with its history and its errors, so that the page can work out any figure exactly."""

from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.config import Config
from careplus_cli.dashboard.encoding import coded, numbers, seconds_from, steps
from careplus_cli.dashboard.filters import Ask, own_filters

_USUAL_FILTERS = ("agent", "channel", "priority", "issue_category", "status")
_MEASURES = (
    *("is_resolved", "is_open", "is_escalated", "num_interactions", "is_one_touch", "sla_met", "is_overdue"),
    *("sla_target_minutes", "resolution_minutes", "paused_minutes", "age_minutes"),
)


def ticket_tables(ask: Ask, config: Config, first: date) -> dict[str, Any]:
    """A time is seconds: from the start of `first` for a ticket's opening, and from that for all that befalls it."""
    own = own_filters(config, ask)
    tickets = ask("tickets", own)
    ids, opened = tickets["ticket_id"].combine_chunks(), seconds_from(first, tickets["created_at"])
    logs, changes = (_for_each(ids, ask(name, ())) for name in ("ticket_logs", "ticket_changes"))
    measures = {name: tickets[name] for name in _MEASURES} | {"errors": logs["errors"]}
    measures |= {name: changes[name] for name in ("is_reopened", "reopens", "reassignments")}
    if config.metrics.has_business_time:
        measures["business_minutes"] = tickets["business_minutes"]
    if pc.sum(tickets["is_cancelled"]).as_py():
        measures["is_cancelled"] = tickets["is_cancelled"]
    groupings = {"state": tickets["_state"], "age": tickets["_age_band"], "backend": logs["backend"]}

    def happenings(name: str, times: tuple[str, ...]) -> dict[str, Any]:
        table = ask(name, ())
        places = pc.index_in(table["ticket_id"], ids)
        # The rows of tickets that the page lacks have no place, and so sort last.
        order = pc.sort_indices(places)[: len(places) - places.null_count]
        table, owners = table.take(order), places.take(order)
        found: dict[str, Any] = {"ticket": steps(owners)}
        for column in table.drop_columns("ticket_id").column_names:
            values = table[column]
            if column in times:
                found[column] = numbers(pc.subtract(seconds_from(first, values), opened.take(owners)))
            else:
                found[column] = coded(values) if pa.types.is_string(values.type) else numbers(values)
        return found

    return {
        "tickets": {
            # A ticket from before the period is there only to be counted in the backlog.
            "ids": pc.if_else(pc.less(opened, 0), None, ids).to_pylist(),
            "opened": steps(opened),
            "filters": {name: coded(tickets[name]) for name in (*_USUAL_FILTERS, *own) if _has_values(tickets[name])},
            "groupings": {name: coded(values) for name, values in groupings.items()},
            "measures": {name: numbers(values) for name, values in measures.items() if _has_values(values)},
        },
        "spells": happenings("spells", ("started_at", "dropped_at")),
        "handovers": happenings("handovers", ("changed_at",)),
        "errors": happenings("errors", ("event_time",)),
    }


def _for_each(ids: pa.Array, table: pa.Table) -> pa.Table:
    """The table's row for each ticket, or NULLs."""
    return table.take(pc.index_in(ids, table["ticket_id"].combine_chunks()))


def _has_values(values: pa.ChunkedArray) -> bool:
    return bool(values.null_count < len(values))
