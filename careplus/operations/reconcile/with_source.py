"""Raw against its source."""

from datetime import date
from pathlib import Path

from careplus.declarations.datasets import Dataset
from careplus.exceptions import SourceError
from careplus.lake import layout
from careplus.operations.reconcile.books import Books
from careplus.operations.reconcile.report import Line, SourceState
from careplus.readers import Origin, read_chunks


def compare_source(books: Books, source: SourceState) -> None:
    dataset = books.dataset
    today = dataset.raw_day_at(books.stages.clock())
    for name, found in source.found.items():
        if name not in books.lines and name not in source.pending and name not in source.changes:
            continue
        line = books.line(name, layout.day_in(name) or today)
        if not isinstance(found, Path):
            line.source = found
        elif name in source.pending:
            chunks = read_chunks(dataset, [found.open("rb")], origin=Origin(line.day))
            line.source = books.count_records(line, "the source's file", chunks)
        else:
            line.source = line.raw
        if difference := _difference(books, line, source):
            line.differences.insert(0, f"{difference} Run: {_mending_ingest(dataset, name, today)}")
    if source.unreadable:
        raise SourceError(" ".join(source.unreadable))


def _mending_ingest(dataset: Dataset, name: str, today: date) -> str:
    command = f"careplus ingest {dataset.name}"
    if layout.day_in(name) == today:
        command += " --through today"
    if dataset.source and dataset.source.changed_column:
        command += " --compare-all"  # The recent rows show no delete, and no edit that did not set the column.
    return command


def _difference(books: Books, line: Line, source: SourceState) -> str | None:
    is_pending = line.file in source.pending
    if is_pending and line.file not in books.raw:
        return "is in the source but not in raw."
    if books.dataset.keeps_history:
        # A day file has the day as it was first seen, so its count says nothing of the source now.
        changes = source.changes.get(line.file)
        return f"the source has changes that raw lacks: {changes}." if changes else None
    if line.source is not None and line.raw is not None and line.source != line.raw:
        return f"the source has {line.source:,} records, and raw {line.raw:,}."
    return "the source has other values than raw." if is_pending else None
