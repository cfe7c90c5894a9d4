"""What a run adds to a change log, and what it then notes for the next."""

from collections import defaultdict
from datetime import date

import numpy as np
from loguru import logger

from careplus.exceptions import SourceError
from careplus.lake import layout
from careplus.readers.arrays import Numbers
from ingestion.sources.database.change_log.change_file import write_change_file
from ingestion.sources.database.change_log.comparison import Comparison
from ingestion.sources.database.change_log.index import KeyIndex, joined, taken
from ingestion.sources.database.change_log.recent import circumstances
from ingestion.sources.database.change_log.rows import RowDescriber
from ingestion.sources.database.days import count_by_day, day_files, number_of
from ingestion.sources.database.loss import describe_loss
from ingestion.sources.database.table import Since, Table
from ingestion.survey import Request, Survey, Upload
from ingestion.tracker import Cursor


def survey_changes(request: Request, table: Table) -> Survey:
    return _Run(request, table).survey()


class _Run:
    def __init__(self, request: Request, table: Table) -> None:
        self.request, self.table = request, table
        self.dataset, self.tracker = request.dataset, request.tracker
        self.describer = RowDescriber(self.dataset, table)
        self.index = KeyIndex(self.dataset, self.describer.basis)
        self.index_path = request.settings.state_dir / f"{self.dataset.name}.keys"
        if not request.is_audit:
            self.index.load(self.index_path, self.tracker)
        self.index.catch_up(self.tracker, self.describer)

    def survey(self) -> Survey:
        recent = self._compare_recent()
        comparison = recent or self._compare(None)
        survey = Survey(days={day for day in comparison.rows_on if day}, is_whole=recent is None)
        survey.rows_in_raw = int(self.index["rows"].sum())
        is_gone = np.zeros(len(self.index), bool)
        if survey.is_whole:
            self._check_keys(comparison)
            survey.loss = self._loss(comparison)
            is_gone = comparison.gone()

        for day, file in comparison.spool.files.items():
            survey.uploads.append(Upload(file.path.name, day, file.path, file.finish(), None))
        late, differs = joined(comparison.late), comparison.differing()
        sent_keys = np.union1d(late["key"], self.index["key"][differs])
        if len(sent_keys) or is_gone.any():
            file = write_change_file(comparison, sent_keys, is_gone)
            survey.uploads.append(Upload(file.path.name, None, file.path, file.finish(), None, goes_last=True))
            days = {"new": late["day"], "changed": self.index["day"][differs], "gone": self.index["day"][is_gone]}
            if not self.request.is_audit:
                counts = ", ".join(f"{len(found):,} {kind}" for kind, found in days.items())
                logger.info(f"{counts} in {file.path.name}.")
            survey.changes = self._changes_by_day(days)

        held = day_files(self.tracker)
        for day in comparison.rows_on.keys() | held.keys():
            if self.request.span.takes(day, day in held):
                survey.found[layout.day_name(self.dataset, day)] = comparison.rows_on[day]
        survey.found = dict.fromkeys(survey.changes, 0) | survey.found
        survey.after_upload = lambda: self._note_uploads(comparison, survey)
        return survey

    def _compare(self, since: Since | None) -> Comparison:
        comparison = Comparison(self.request, self.describer, self.index, bool((self.index["rows"] > 1).any()))
        comparison.read(since)
        if not comparison.keys_may_repeat and (comparison.rows > 1).any():
            # The table's first repeat of a key that raw has. From the next run on, the index shows it.
            comparison = Comparison(self.request, self.describer, self.index, keys_may_repeat=True)
            comparison.read(since)
        return comparison

    def _compare_recent(self) -> Comparison | None:
        """None if the whole table has to be compared."""
        cursor, place = self.tracker.cursor, self.describer.changed_index
        if self.request.is_audit or self.request.span.asked.compare_all or place is None or not cursor:
            return None
        if cursor.stamp != circumstances(self.request, self.index):
            return None
        comparison = self._compare(Since(self.table.headings[place], cursor.since))
        # A key is sent with all its rows, and of one that has several this read may have found only some.
        is_partly_read = (comparison.rows > 0) & (comparison.rows < self.index["rows"])
        return None if is_partly_read.any() else comparison

    def _check_keys(self, comparison: Comparison) -> None:
        """A row with no key is rejected, and no later version can mend it."""
        keyless, rows = comparison.rows_without_key, comparison.rows_on.total()
        key = ", ".join(self.dataset.key)
        if keyless > self.dataset.max_rejected_share * rows:
            raise SourceError(
                f"{keyless:,} of the {rows:,} rows of {self.table.name} have no readable {key}, "
                f"so nothing was uploaded. Mend the table, or the key of datasets.{self.dataset.name}."
            )

    def _loss(self, comparison: Comparison) -> str | None:
        rows = self.index["rows"]
        lost, held = int(rows[comparison.missing()].sum()), int(rows[comparison.expected()].sum())
        return describe_loss(self.request.source, self.table.name, lost, held, is_empty=not comparison.rows_on)

    def _changes_by_day(self, days_by_kind: dict[str, Numbers]) -> dict[str, str]:
        counts: dict[date | None, list[str]] = defaultdict(list)
        for kind, days in days_by_kind.items():
            for day, count in count_by_day(days).items():
                counts[day].append(f"{count:,} {kind}")
        return {layout.day_name(self.dataset, day): ", ".join(words) for day, words in counts.items()}

    def _note_uploads(self, comparison: Comparison, survey: Survey) -> None:
        index, stored = self.index, self.tracker.stored
        uploaded = {day: file.path.name for day, file in comparison.spool.files.items() if file.path.name in stored}
        days = sorted(uploaded, key=number_of)
        numbers = np.array([index.cover(uploaded[day], stored[uploaded[day]].etag) for day in days], np.uint32)
        day_numbers = np.array(list(map(number_of, days)), np.int32)
        rows, has_put_off_days = joined(comparison.in_day_files), len(uploaded) < len(comparison.spool.files)
        if has_put_off_days:
            rows = taken(rows, np.isin(rows["day"], day_numbers))
        rows["raw_file"] = numbers[day_numbers.searchsorted(rows["day"])]
        index.absorb(rows)
        index.catch_up(self.tracker, self.describer)  # The change file.
        index.save(self.index_path)

        since = comparison.newest_change.since()
        if since is None and not survey.is_whole and self.tracker.cursor:
            since = self.tracker.cursor.since
        self.tracker.cursor = (
            Cursor(circumstances(self.request, index), since) if since and not has_put_off_days else None
        )
