"""Bring raw up to date with each source."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from filelock import FileLock
from loguru import logger

from careplus.clock import Clock, precise_utc_now
from careplus.declarations.datasets import Dataset
from careplus.exceptions import CarePlusError, SourceError
from careplus.lake import layout
from careplus.lake.waiting import wait_for
from careplus.pipeline.erasure.erased import Erased
from careplus.pipeline.notices.notice import Notice
from careplus.settings import Settings
from ingestion.console import console_log, file_log, progress
from ingestion.gaps import warn_of_gaps
from ingestion.notes import Notes
from ingestion.sources import source_of
from ingestion.survey import CONFIRM, Request, Upload, stamp
from ingestion.tracker import Tracker
from ingestion.window import Window

_UPLOADERS = 4
_EVERYTHING = Window()


@dataclass
class Outcome:
    """`uploaded` holds raw names. In a dry run they are the files that would have gone."""

    dataset: str
    uploaded: list[str] = field(default_factory=list)
    error: str | None = None
    exit_code: int = 0
    notices: list[Notice] = field(default_factory=list)


def ingest(
    settings: Settings, datasets: Sequence[Dataset], window: Window = _EVERYTHING, *, clock: Clock = precise_utc_now
) -> list[Outcome]:
    """One outcome for each dataset whose source is set. A failure is returned, not raised, and stops no other.

    A window that has no days is the caller's mistake and not a source's failure, so it raises SettingError.
    """
    ingested = [dataset for dataset in datasets if settings.source_place(dataset)]
    for today in (dataset.raw_day_at(clock()) for dataset in ingested):
        window.on(today).last(today)
    return [_attempt(settings, dataset, window, clock) for dataset in ingested]


def _attempt(settings: Settings, dataset: Dataset, window: Window, clock: Clock) -> Outcome:
    outcome, log = Outcome(dataset.name), settings.state_dir / "logs" / f"{dataset.name}.log"
    notes = Notes(settings, dataset)
    with console_log(dataset.name), ExitStack() as held:
        try:
            scratch = held.enter_context(_alone(settings, dataset))
            held.enter_context(file_log(log))
            now = clock()
            tracker = Tracker.load(settings, dataset)
            span = tracker.span(window, dataset.raw_day_at(now))
            notes.read()
            staging = scratch if window.dry_run else held.enter_context(tracker.lake.staging(scratch))
            request = Request(settings, tracker, span, scratch, staging, now, notes.last, notes.accepted)
            _ingest(request, notes, outcome.uploaded)
        except Exception as error:  # Whatever it was, the other sources still get their turn.
            foreseen = isinstance(error, CarePlusError | OSError)
            cause = str(error) if foreseen else f"{type(error).__name__}: {error}. The traceback is in {log}."
            cause = " ".join(cause.splitlines())
            outcome.error = f"{dataset.name}: {cause}"
            outcome.exit_code = error.exit_code if isinstance(error, CarePlusError) else 1
            logger.opt(exception=not foreseen).error(cause)
            notes.note_failure(error, cause)
        if not window.dry_run:
            notes.save()
    outcome.uploaded.sort()
    outcome.notices = notes.notices
    return outcome


@contextmanager
def pausing_ingest(settings: Settings, dataset: Dataset) -> Iterator[None]:
    """For an erasure: keeps this host's ingests out, and drops its digests of keys, which the next one makes anew."""
    with _alone(settings, dataset):
        for path in settings.state_dir.glob(f"{dataset.name}.keys*"):
            path.unlink()
        yield


@contextmanager
def _alone(settings: Settings, dataset: Dataset) -> Iterator[Path]:
    """Yields a scratch folder. The system frees the lock when its holder dies, and the next run clears the folder."""
    settings.state_dir.mkdir(parents=True, exist_ok=True)
    lock, scratch = FileLock(settings.state_dir / f"{dataset.name}.lock"), settings.state_dir / f"{dataset.name}.spool"
    wait_for(f"another ingest of {dataset.name}", lock.acquire)
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(mode=0o700)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.release()


def _ingest(request: Request, notes: Notes, done: list[str]) -> None:
    tracker, span, window, today = request.tracker, request.span, request.span.asked, request.today
    if tracker.lost_raw and not window.confirm_loss:
        raise SourceError(f"{tracker.lost_raw} {CONFIRM}")
    survey = source_of(request.dataset).survey(request)
    if survey.loss and not window.confirm_loss:
        raise SourceError(survey.loss)
    if survey.uploads and Erased.read(tracker.lake, request.dataset.name).etag != request.erased.etag:
        raise SourceError("Records were erased while the source was read, so nothing was uploaded. Run it again.")

    new_days = sorted({upload.day for upload in survey.uploads if upload.day and not upload.replaces})
    put_off = set(new_days[window.max_days :] if window.max_days else ())
    uploads = [upload for upload in survey.uploads if upload.replaces or upload.day not in put_off]
    last = min(put_off) - timedelta(1) if put_off else span.last
    warn_of_gaps(survey, tracker, span, last)
    if ahead := [day for day in survey.days if day > today + timedelta(1)]:
        logger.warning(f"The source has data dated up to {max(ahead)}. Each day is uploaded once it has passed.")

    if window.dry_run:
        done += [upload.name for upload in uploads]
    else:
        try:
            _upload_all(tracker, uploads, done)
            survey.after_upload()
            if not survey.unreadable:
                tracker.through = max(min(last, today), tracker.through or date.min)
        finally:
            if done or tracker.through:
                tracker.save()
    notes.note_survey(survey)
    left = f" {len(put_off):,} more days are pending." if put_off else ""
    verb = "Would upload" if window.dry_run else "Uploaded"
    files = "1 file" if len(done) == 1 else f"{len(done):,} files"
    logger.info(f"{verb} {files}, through {last}.{left}")
    if survey.unreadable:
        others = f" So with {len(survey.unreadable) - 1} more." if survey.unreadable[1:] else ""
        raise SourceError(f"{survey.unreadable[0]}{others} The other files were uploaded.")


def _upload_all(tracker: Tracker, uploads: list[Upload], done: list[str]) -> None:
    def send(upload: Upload) -> None:
        try:
            stored = tracker.lake.upload(layout.raw_prefix(tracker.dataset) + upload.name, upload.path)
        except FileNotFoundError:
            if upload.stamp is None or upload.path.exists():
                raise
            logger.warning(f"{upload.path} went away before it could be uploaded.")
            return
        done.append(upload.name)
        # Of a file that changed on the way we do not know what arrived. The next run looks in the lake.
        if upload.stamp is None or (upload.path.exists() and upload.stamp == stamp(upload.path)):
            tracker.note(upload.name, stored, upload.content)
        logger.debug(f"Uploaded {upload.name}, {stored.size:,} bytes.")

    with (
        progress(f"{tracker.dataset.name}: uploading", len(uploads)) as advance,
        ThreadPoolExecutor(_UPLOADERS) as pool,
    ):
        by_name = sorted(uploads, key=lambda upload: upload.name)
        for is_last_turn in (False, True):
            turn = [upload for upload in by_name if upload.goes_last == is_last_turn]
            for _ in pool.map(send, turn):
                advance(1)
