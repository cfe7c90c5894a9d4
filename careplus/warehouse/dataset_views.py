"""The views over a dataset's `_versions` table: its present rows, and their history. The SQL is in sql/datasets/."""

from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import (
    ALWAYS,
    dataset_columns,
    identity,
    name_in_history,
    newness,
    versions_columns,
)
from careplus.lake import layout
from careplus.warehouse.clocks import first_instant, wall_time
from careplus.warehouse.tables import TEXT_END, View, event_date, literal, quoted, template, versions_table


def dataset_view(dataset: Dataset, versions: str | None = None) -> View:
    """Keeps, of each record, the rows of the newest file. `versions` stands in for the `_versions` table."""
    versions = versions or versions_table(dataset)
    if dataset.keeps_history:
        sql = _latest_of_change_log(dataset, versions)
    elif dataset.has_snapshot_drops:
        sql = _latest_of_snapshots(dataset, versions)
    elif dataset.key:
        sql = _newest_by_key(dataset, versions)
    elif dataset.drops_repeats:
        sql = _without_repeats(dataset, versions)
    else:
        sql = f"SELECT {quoted(*dataset_columns(dataset))} FROM {versions}"
    return View(dataset.name, sql, public=True)


def history_view(dataset: Dataset, name: str, versions: str | None = None) -> View:
    """`versions` stands in for the `_versions` table, to give the history of some keys only."""
    columns, key = list(dataset.stored_columns), _compared(dataset, list(dataset.key))
    order = [f"{quoted(column)} NULLS FIRST" for column in newness(dataset)]
    if dataset.key_action == "warn":  # One file may then hold a key twice.
        order += [f"{quoted(column)} NULLS FIRST" for column in columns]
    time = _event_instant(dataset)
    sql = template("datasets/history").format(
        versions=versions or versions_table(dataset),
        columns=quoted(*columns),
        renamed=", ".join(f"{quoted(column)} AS {quoted(name_in_history(column))}" for column in columns),
        key=key,
        values=_compared(dataset, columns),
        oldest_first=", ".join(order),
        event_time=time,
        day_start=first_instant("source_day", dataset.zone),
        event_wall_time=wall_time(f'COALESCE({time}, "_start")', dataset.report_zone),
        always=literal(ALWAYS),
        undated=literal(layout.day_name(dataset, None)),
        gone=_gone_keys(dataset, versions_table(dataset)),
        same_key=_same_key(dataset, "timed"),
    )
    return View(name, sql, public=True)


def _event_instant(dataset: Dataset) -> str:
    if dataset.event_time is None:
        return "CAST(NULL AS TIMESTAMP)"
    time = quoted(dataset.event_time)
    return first_instant(time, dataset.report_zone) if dataset.columns[dataset.event_time].type == "date" else time


def _latest_of_change_log(dataset: Dataset, versions: str) -> str:
    assert dataset.source
    stored = [name for name in dataset_columns(dataset) if name not in ("event_date", "source_deleted_at")]
    rows = f"{versions} WHERE source_change IS NULL OR source_change <> 'gone'"
    return template("datasets/latest").format(
        columns=quoted(*stored),
        event_date=event_date(dataset),
        newest=_newest(dataset, rows, _compared(dataset, list(dataset.key)), [*stored, "source_change"]),
        gone=_gone_keys(dataset, versions),
        same_key=_same_key(dataset, "newest"),
        unless_removed=' AND "_gone_at" IS NULL' if dataset.source.removes_deleted else "",
    )


def _latest_of_snapshots(dataset: Dataset, versions: str) -> str:
    assert dataset.source
    keeps_deleted = dataset.marks_deletes and not dataset.source.removes_deleted
    dropped_at = first_instant('"_next_day"', dataset.report_zone)
    return template("datasets/snapshots").format(
        columns=quoted(*versions_columns(dataset)),
        deleted_at=f", {dropped_at} AS source_deleted_at" if dataset.marks_deletes else "",
        rows=f"({_newest_by_key(dataset, versions)})" if keeps_deleted else versions,
        dataset=literal(dataset.name),
        unless_removed="" if keeps_deleted else ' WHERE "_next_day" IS NULL',
    )


def _newest_by_key(dataset: Dataset, versions: str) -> str:
    # Without its whole key, a row is not known to be a version of any other.
    lacks_key = "".join(f" OR {quoted(name)} IS NULL" for name in dataset.key)
    return _newest(dataset, versions, quoted(*identity(dataset))) + lacks_key


def _without_repeats(dataset: Dataset, versions: str) -> str:
    record = quoted(*identity(dataset))
    if dataset.event_time is None:
        return _newest(dataset, versions, record)
    time = dataset.columns[dataset.event_time]
    is_always_dated = time.required and time.action("required") != "warn"
    dated = "" if is_always_dated else f" AND v.{quoted(dataset.event_time)} IS NOT NULL"

    def days(fed_by: str) -> str:
        own = ", ".join(f"v.{quoted(name)}" for name in versions_columns(dataset))
        return template("datasets/days").format(columns=own, versions=versions, fed_by=fed_by, dated=dated)

    parts = [days("="), _newest(dataset, f"({days('<>')}) AS shared_days", f"event_date, {record}")]
    if not is_always_dated:
        parts.append(_newest(dataset, f"{versions} WHERE {quoted(dataset.event_time)} IS NULL", record))
    return "\nUNION ALL\n".join(parts)


def _newest(dataset: Dataset, rows: str, same: str, columns: list[str] | None = None) -> str:
    newest_first = ", ".join(f"{name} DESC NULLS LAST" for name in newness(dataset))
    chosen = quoted(*(columns or versions_columns(dataset)))
    return template("datasets/newest").format(columns=chosen, rows=rows, same=same, newest_first=newest_first)


def _gone_keys(dataset: Dataset, versions: str) -> str:
    parts = [_exact(dataset, name) for name in dataset.key]
    named = ", ".join(f'{part} AS "_key_{number}"' for number, part in enumerate(parts))
    return template("datasets/gone").format(named_key=named, key=", ".join(parts), versions=versions)


def _same_key(dataset: Dataset, table: str) -> str:
    parts = enumerate(dataset.key)
    return " AND ".join(f'gone."_key_{number}" = {table}.{_exact(dataset, name)}' for number, name in parts)


def _compared(dataset: Dataset, columns: list[str]) -> str:
    return ", ".join(_exact(dataset, name) for name in columns)


def _exact(dataset: Dataset, column: str) -> str:
    """The column as it is compared. A source's text may have trailing blanks."""
    is_text = dataset.stored_columns[column].type == "string"
    return f"{quoted(column)} || {literal(TEXT_END)}" if is_text else quoted(column)
