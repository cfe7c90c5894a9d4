"""A source as `careplus reconcile` sees it: surveyed as for an ingest, with nothing uploaded or saved."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from careplus.clock import precise_utc_now
from careplus.declarations.datasets import Dataset
from careplus.exceptions import SourceError
from careplus.operations.reconcile.report import SourceState
from careplus.settings import Settings
from ingestion.console import console_log
from ingestion.notes import Notes
from ingestion.sources import source_of
from ingestion.survey import Request
from ingestion.tracker import Tracker
from ingestion.window import Window


@contextmanager
def read_source(
    settings: Settings, window: Window, dataset: Dataset, doubted: Collection[str]
) -> Iterator[SourceState]:
    """The `doubted` raw files are read again, whatever the tracker says of them. The state may name scratch files."""
    with console_log(dataset.name), tempfile.TemporaryDirectory(prefix="careplus-") as folder:
        now, tracker = precise_utc_now(), Tracker.load(settings, dataset)
        if tracker.lost_raw:
            raise SourceError(tracker.lost_raw)
        tracker.raw = {name: note for name, note in tracker.raw.items() if name not in doubted}
        tracker.seen = {}
        notes, span = Notes(settings, dataset), tracker.span(window, dataset.raw_day_at(now))
        notes.read()
        scratch = Path(folder)
        request = Request(settings, tracker, span, scratch, scratch, now, notes.last, notes.accepted, is_audit=True)
        survey = source_of(dataset).survey(request)
        yield SourceState(survey.found, {upload.name for upload in survey.uploads}, survey.changes, survey.unreadable)
