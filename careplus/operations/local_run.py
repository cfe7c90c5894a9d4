"""The local stand-in for S3 events, the sweep and the loader: the same steps, called in turn."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING

from careplus.declarations.datasets import Dataset
from careplus.exceptions import LakeError
from careplus.exports.declared import declared_exports
from careplus.operations.model_notices import note_broken_models
from careplus.pipeline.entry import WITHDRAWN, Entry
from careplus.pipeline.inbox import move_to_raw
from careplus.pipeline.notices.notice import Notice
from careplus.pipeline.notices.review import open_notices
from careplus.pipeline.notices.store import publish
from careplus.pipeline.stages import Stages
from careplus.pipeline.sweep import sweep
from careplus.pipeline.units import list_raw
from careplus.warehouse.duckdb import database
from careplus.warehouse.loading import Movement
from careplus.warehouse.pending import all_entries

if TYPE_CHECKING:
    from careplus.operations.local_site import LocalSite


@dataclass
class Work:
    """What one run did, and all that is wrong after it."""

    processed: list[Entry] = field(default_factory=list)
    exported: list[str] = field(default_factory=list)
    movements: dict[str, Movement] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    # What went wrong in this run and left no notice.
    other_errors: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[str]:
        """What makes the run fail. A source's own failure is for the ingest to report."""
        stopping = [
            notice for notice in self.notices if notice.is_hold or notice.kind in ("failed_file", "failed_model")
        ]
        return [*(f"{notice.dataset}: {notice.advice}" for notice in stopping), *self.other_errors]

    def errors_of(self, dataset: str) -> list[str]:
        """Without the failed files and holds of other datasets."""
        return replace(self, notices=[notice for notice in self.notices if notice.dataset == dataset]).errors


class LocalRun:
    """With `confirm_loss`, a dropped snapshot may lack most of the rows before it."""

    def __init__(self, site: "LocalSite", confirm_loss: bool) -> None:
        self.site, self.confirm_loss = site, confirm_loss
        self.config = site.settings.config
        # Here a file passes through its stages in milliseconds, and showing each would take a tenth of them.
        self.stages = Stages(site.lake, shows_progress=False)
        self.done = Work()

    def prepare(self, is_still_idle: Callable[[], bool]) -> None:
        database.create(self.site.lake, self.config)
        self.site.check_declarations()
        all_entries(self.stages.ledger, self.config)  # The ledger remembers the lines that it has parsed.
        # A run may have nothing to clean, so it does not wait for these. Arrow imports numpy.ma on first use.
        readers = [f"careplus.readers.{dataset.format}" for dataset in self.config.datasets.values()]
        for module in ("careplus.operations.cleaners", "careplus.pipeline.outputs", *readers, "numpy.ma"):
            if is_still_idle():
                import_module(module)

    def work(self, datasets: Sequence[Dataset]) -> Work:
        """Clean and load whatever needs it. A second run waits for the first."""
        with self.site.pausing_work():
            self.site.check_declarations()
            has_exports = bool(declared_exports(self.config))
            for dataset in datasets:
                try:
                    self._clean(dataset)
                except (LakeError, OSError) as error:  # One dataset's trouble must not stop the others.
                    self.done.other_errors.append(f"{dataset.name}: {error}")
            self._load()
            if has_exports:
                self._export()
        return self.done

    def _clean(self, dataset: Dataset) -> None:
        stages = self.stages
        self.done.other_errors += [f"{dataset.name}: {error}" for error in move_to_raw(stages, dataset).errors]
        # We hold the lock, so whoever holds a file is dead.
        stages.release(dataset, lambda entry: True, "the run was killed")
        if self.confirm_loss and dataset.has_snapshot_drops:
            self._confirm_losses(dataset)

        # One file's result can make another due, as when it supersedes it. A file that came to nothing is not
        # taken again in this run.
        taken: set[tuple[object, ...]] = set()
        results: dict[str, Entry] = {}
        while due := [entry for entry in sweep(stages, self.config, dataset) if _task(entry) not in taken]:
            taken.update(map(_task, due))
            results |= {entry.source_file: entry for entry in self._process(dataset, due)}
        self.done.processed += [entry for entry in results.values() if entry.stage in ("PROCESSED", *WITHDRAWN)]
        self.done.other_errors += _passing_errors(dataset, results.values())

    def _load(self) -> None:
        note_broken_models(self.site.lake, self.config)
        self._publish_notices()
        loaded = database.load(self.stages, self.config)
        self.done.movements = loaded.movements
        # A load can end a notice or raise one.
        if loaded.failed or (loaded.loaded and any(notice.is_failure for notice in self.done.notices)):
            self._publish_notices()

    def _publish_notices(self) -> None:
        lake, entries = self.site.lake, all_entries(self.stages.ledger, self.config)
        self.done.notices = open_notices(lake, self.config, entries, self.stages.clock())
        publish(lake, self.done.notices)

    def _confirm_losses(self, dataset: Dataset) -> None:
        entries = self.stages.ledger.entries(dataset.name)
        unloaded = {name for name, entry in entries.items() if entry.stage in ("READY", "FAILED")}
        drops = [raw for name, raw in list_raw(self.site.lake, dataset).items() if name in unloaded]
        self.stages.replay(dataset, drops, confirm_loss=True)

    def _process(self, dataset: Dataset, due: list[Entry]) -> list[Entry]:
        import pyarrow as pa

        from careplus.operations.cleaners import process_all
        from careplus.pipeline.processing import Processor

        processor = Processor(self.stages, self.config, self.site.settings.hash_key)
        try:
            results = list(process_all(processor, dataset, due))
        except KeyboardInterrupt:
            self.stages.give_back(dataset, lambda entry: True, "the run was stopped")
            raise
        pa.default_memory_pool().release_unused()  # DuckDB is next, and cannot reuse what Arrow holds.
        return [entry for entry in results if entry]

    def _export(self) -> None:
        from careplus.operations.exporting import exporter_at, querying

        exporter = exporter_at(self.site)
        if not exporter.due():
            return
        with querying(self.site) as query:
            for export in exporter.refresh(query):
                if export.error:
                    self.done.other_errors.append(export.error)
                else:
                    self.done.exported.append(export.url)


def _passing_errors(dataset: Dataset, results: Iterable[Entry]) -> Iterator[str]:
    """A line for each cause for which files must be tried again."""
    names_by_cause = defaultdict(list)
    for entry in results:
        if entry.stage == "READY" and entry.error:
            names_by_cause[entry.error].append(entry.source_file)
    for cause, (first, *others) in names_by_cause.items():
        files = f"{first} and {len(others):,} more file(s)" if others else first
        yield f"{dataset.name}: {files}: {cause.rstrip('.')}. The next run will try again."


def _task(entry: Entry) -> tuple[object, ...]:
    """What a READY file is due for."""
    return entry.source_file, entry.version, entry.superseded_by, entry.tried_with
