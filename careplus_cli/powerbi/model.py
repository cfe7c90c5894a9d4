"""The semantic model, as a model.bim: two facts and a calendar, imported from the warehouse's reporting views.

The views decide what counts as open, resolved or an error, so a measure only adds up or averages one of their columns.
"""

from dataclasses import dataclass
from typing import Any, Literal

from careplus.warehouse.tables import REPORTING

Json = dict[str, Any]
Kind = Literal["text", "whole", "number", "date", "time"]

WHOLE, TENTHS, HUNDREDTHS, PERCENT = "#,0", "#,0.0", "#,0.00", "0.0%"
# Each kind's type in the model, its type in Power Query, and its format.
_KINDS = {
    "text": ("string", "type text", None),
    "whole": ("int64", "Int64.Type", "0"),
    "number": ("double", "type number", TENTHS),
    "date": ("dateTime", "type date", "yyyy-mm-dd"),
    "time": ("dateTime", "type datetime", "yyyy-mm-dd hh:nn"),
}


@dataclass(frozen=True)
class Field:
    source: str
    kind: Kind = "text"
    hidden: bool = False
    sort_by: str | None = None


@dataclass(frozen=True)
class Measure:
    dax: str
    format: str
    description: str


@dataclass(frozen=True)
class Table:
    view: str
    columns: dict[str, Field]
    measures: dict[str, Measure]


TABLES = {
    "Tickets": Table(
        "fact_tickets",
        {
            "Ticket": Field("ticket_id"),
            "Created": Field("created_at", "time"),
            "Created date": Field("created_date", "date", hidden=True),
            "Resolved at": Field("resolved_at", "time"),
            "Closed date": Field("closed_date", "date", hidden=True),
            "Agent": Field("agent"),
            "Priority": Field("priority"),
            "Category": Field("issue_category"),
            "Channel": Field("channel"),
            "Status": Field("status"),
            "Interactions": Field("num_interactions", "whole"),
            "Resolution minutes": Field("resolution_minutes", "number"),
            "Is open": Field("is_open", "whole", hidden=True),
            "Is resolved": Field("is_resolved", "whole", hidden=True),
            "Is escalated": Field("is_escalated", "whole", hidden=True),
            "SLA met": Field("sla_met", "whole", hidden=True),
            "Is one touch": Field("is_one_touch", "whole", hidden=True),
        },
        {
            "Total tickets": Measure("COUNTROWS('Tickets')", WHOLE, "Tickets, by the day they were created."),
            "Resolved": Measure("SUM('Tickets'[Is resolved])", WHOLE, "Escalated tickets do not count as resolved."),
            "Open": Measure("SUM('Tickets'[Is open])", WHOLE, "Tickets that are neither resolved nor escalated."),
            "Escalated": Measure("SUM('Tickets'[Is escalated])", WHOLE, "Tickets with the status Escalated."),
            "Agents": Measure("DISTINCTCOUNTNOBLANK('Tickets'[Agent])", WHOLE, "Agents with at least one ticket."),
            "Mean interactions": Measure("AVERAGE('Tickets'[Interactions])", HUNDREDTHS, "Of the known counts."),
            "Mean resolution minutes": Measure("AVERAGE('Tickets'[Resolution minutes])", WHOLE, "Of resolved tickets."),
            "SLA attainment": Measure("AVERAGE('Tickets'[SLA met])", PERCENT, "Overdue open tickets are breaches."),
            "One-touch rate": Measure("AVERAGE('Tickets'[Is one touch])", PERCENT, "Resolved in one interaction."),
            "Closed": Measure(
                "CALCULATE(COUNT('Tickets'[Closed date]), USERELATIONSHIP('Tickets'[Closed date], 'Dates'[Date]))",
                WHOLE,
                "Resolved and escalated tickets, by the day they were closed.",
            ),
        },
    ),
    "Logs": Table(
        "fact_events",
        {
            "Event date": Field("event_date", "date", hidden=True),
            "Hour": Field("event_hour", "time"),
            "Ticket": Field("ticket_id"),
            "Level": Field("log_level"),
            "Component": Field("component"),
            "Event type": Field("event_type"),
            "User agent": Field("user_agent"),
            "Response ms": Field("response_ms", "whole"),
            "Response band ms": Field("response_band_ms", "whole"),
            "CPU": Field("cpu", "number"),
            "Is error": Field("is_error", "whole", hidden=True),
        },
        {
            "Total logs": Measure("COUNTROWS('Logs')", WHOLE, "Log entries."),
            "Logged tickets": Measure("DISTINCTCOUNTNOBLANK('Logs'[Ticket])", WHOLE, "Tickets that an entry names."),
            "Mean CPU %": Measure("AVERAGE('Logs'[CPU])", TENTHS, "Of the known readings."),
            "Mean response ms": Measure("AVERAGE('Logs'[Response ms])", WHOLE, "Of the known response times."),
            "Error rate": Measure("AVERAGE('Logs'[Is error])", PERCENT, "Entries that failed, or have level ERROR."),
        },
    ),
    "Dates": Table(
        "dim_date",
        {
            "Date": Field("calendar_date", "date"),
            "Year": Field("year_number", "whole"),
            "Month": Field("month_name", sort_by="Month number"),
            "Month number": Field("month_number", "whole", hidden=True),
            "Month start": Field("month_start", "date"),
            "Week start": Field("week_start", "date"),
            "Weekday": Field("weekday_name", sort_by="Weekday number"),
            "Weekday number": Field("weekday_number", "whole", hidden=True),
        },
        {},
    ),
}
# Columns that point at Dates[Date], and whether the link is active. Logs are not linked to Tickets: a date filter
# would then reach them by two paths, and Power BI refuses such a model.
_DATED = (("Tickets", "Created date", True), ("Tickets", "Closed date", False), ("Logs", "Event date", True))


def model_bim(server: str, database: str) -> Json:
    model = {
        "culture": "en-US",
        "sourceQueryCulture": "en-US",
        "defaultPowerBIDataSourceVersion": "powerBI_V3",
        "expressions": [_parameter("Server", server), _parameter("Database", database)],
        "tables": [_table(name, table) for name, table in TABLES.items()],
        "relationships": [
            {
                "name": f"{table} by {column}",
                "fromTable": table,
                "fromColumn": column,
                "toTable": "Dates",
                "toColumn": "Date",
                "isActive": active,
            }
            for table, column, active in _DATED
        ],
        # Otherwise Power BI adds a hidden calendar of its own for each date column.
        "annotations": [{"name": "__PBI_TimeIntelligenceEnabled", "value": "0"}],
    }
    return {"compatibilityLevel": 1567, "model": model}


def _parameter(name: str, value: str) -> Json:
    text = value.replace('"', '""').replace("#(", "#(#)(")
    expression = f'"{text}" meta [IsParameterQuery=true, Type="Text", IsParameterQueryRequired=true]'
    return {"name": name, "kind": "m", "expression": expression}


def _table(name: str, table: Table) -> Json:
    source = {"type": "m", "expression": _power_query(table)}
    found: Json = {
        "name": name,
        "columns": [_column(title, field) for title, field in table.columns.items()],
        "partitions": [{"name": name, "mode": "import", "source": source}],
    }
    if name == "Dates":
        found["dataCategory"] = "Time"
        found["columns"][0]["isKey"] = True
    if table.measures:
        found["measures"] = [
            {"name": title, "description": item.description, "expression": item.dax, "formatString": item.format}
            for title, item in table.measures.items()
        ]
    return found


def _column(name: str, field: Field) -> Json:
    data_type, _, shown_as = _KINDS[field.kind]
    column = {
        "name": name,
        "dataType": data_type,
        "sourceColumn": field.source,
        "summarizeBy": "none",
        "formatString": shown_as,
        "isHidden": field.hidden,
        "sortByColumn": field.sort_by,
        "annotations": [{"name": "UnderlyingDateTimeDataType", "value": "Date"}] if field.kind == "date" else None,
    }
    return {key: value for key, value in column.items() if value}


def _power_query(table: Table) -> list[str]:
    names = ", ".join(f'"{field.source}"' for field in table.columns.values())
    types = ", ".join(f'{{"{field.source}", {_KINDS[field.kind][1]}}}' for field in table.columns.values())
    return [
        "let",
        # The connector fetches one row at a time unless it is given a batch size.
        "    Source = AmazonRedshift.Database(Server, Database, [BatchSize = 10000]),",
        f'    Reporting = Source{{[Name="{REPORTING}"]}}[Data],',
        f'    View = Reporting{{[Name="{table.view}"]}}[Data],',
        f"    Chosen = Table.SelectColumns(View, {{{names}}}),",
        f"    Typed = Table.TransformColumnTypes(Chosen, {{{types}}})",
        "in",
        "    Typed",
    ]
