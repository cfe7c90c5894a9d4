"""Count each raw file's records in the source, raw, the processed zone and the warehouses, and name what differs."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from functools import partial

from careplus.declarations.datasets import Dataset
from careplus.exceptions import CarePlusError, SourceError
from careplus.operations.aws_site import open_redshift
from careplus.operations.reconcile.books import Books
from careplus.operations.reconcile.report import Report, SourceState
from careplus.operations.reconcile.with_source import compare_source
from careplus.operations.reconcile.with_warehouse import compare_warehouse
from careplus.operations.sites import Site
from careplus.warehouse.engine import Engine

# Reads a dataset's source. It is given the raw files that it must read too, and not take on a tracker's word.
ReadSource = Callable[[Dataset, Collection[str]], AbstractContextManager[SourceState]]
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]


def reconcile(
    site: Site,
    datasets: Sequence[Dataset],
    covers: Callable[[Dataset, str, date], bool],
    read_source: ReadSource,
    progress: Progress,
) -> Report:
    report, settings = Report(), site.settings
    all_books = [Books(settings.lake, dataset, partial(covers, dataset)) for dataset in datasets]
    for books in all_books:
        dataset = books.dataset
        with progress(f"{dataset.name}: counting", len(books.lines)) as advance:
            books.count_lake(advance)
        if settings.source_place(dataset):
            try:
                with read_source(dataset, books.lines) as source:
                    compare_source(books, source)
            except SourceError as error:
                report.unchecked.append(f"{dataset.name}: {error}")
        elif dataset.source_variable:
            report.notes.append(f"{dataset.name}: {dataset.source_variable} is not set, so the source is left out.")

    engines: dict[str, AbstractContextManager[Engine]] = {site.engine_name: site.open_engine()}
    if redshift := open_redshift(settings):
        engines["redshift"] = nullcontext(redshift)
    for name, opened in engines.items():
        try:
            with opened as engine:
                for books in all_books:
                    compare_warehouse(books, name, engine)
            report.warehouses.append(name)
        except CarePlusError as error:
            report.unchecked.append(f"{name}: {error}")
    for books in all_books:
        report.lines += sorted(books.lines.values(), key=lambda line: (line.day, line.file))
    return report
