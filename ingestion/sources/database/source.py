"""A table as a source. With a key, raw is its change log; without one, raw mirrors it day by day."""

import codecs

from loguru import logger

from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError, SettingError
from careplus.lake import layout
from careplus.operations.findings import Doubt
from careplus.readers.csv.header import find_header
from careplus.settings import Settings
from ingestion.sources.database.change_log.survey import survey_changes
from ingestion.sources.database.extract import csv_header
from ingestion.sources.database.mirror import survey_days
from ingestion.sources.database.personal import describe_personal
from ingestion.sources.database.table import Table, open_table
from ingestion.sources.database.watch import TableWatch
from ingestion.survey import Request, Survey


def survey(request: Request) -> Survey:
    dataset = request.dataset
    if not codecs.lookup(dataset.encoding).name.startswith("utf-8"):
        raise SettingError(f"A database is extracted as UTF-8. Remove datasets.{dataset.name}.encoding.")
    with open_table(request.settings, dataset, request.erased) as table:
        watch = TableWatch(request, table)
        watch.hold_for_missing_columns()
        table.check_day_column()
        if dataset.keeps_history:
            _check_headings(dataset, table)  # A change log's files are written once, so none may be bound to fail.
            found = survey_changes(request, table)
        else:
            found = survey_days(request, table)
    if not request.is_audit:
        watch.hold_if_unreadable(found)
        watch.note(found)
    undated = layout.day_name(dataset, None)
    if request.source.snapshot:
        if not found.found.get(undated) and not found.loss and found.is_whole:
            logger.warning(f"The table {table.name} is empty.")
    elif found.is_whole and (rows := found.found.get(undated)):
        logger.warning(f"{rows:,} rows have no readable day. They belong to {undated}.")
    return found


def check(settings: Settings, dataset: Dataset) -> str:
    with open_table(settings, dataset) as table:
        table.check_day_column()
        sample = table.sample()
        if dataset.source and dataset.source.changed_column:
            table.index_of(dataset.source.changed_column, f"datasets.{dataset.name}.source.changed_column")
    if warnings := [*_check_headings(dataset, table), *describe_personal(dataset, table.headings, sample)]:
        raise Doubt(" ".join(warnings))
    return f"The table {table.name} can be read, and has the declared columns."


def _check_headings(dataset: Dataset, table: Table) -> tuple[str, ...]:
    """Returns what cleaning would warn of."""
    try:
        header, _ = find_header(dataset, [csv_header(table.headings).rstrip(b"\n")], ",")
    except FileError as error:
        raise SettingError(f"The files extracted from {table.name} would fail: {error}") from error
    return tuple(header.warnings)
