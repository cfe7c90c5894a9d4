"""A lake in a folder. DuckDB and Arrow are imported on first use, so that `status` starts quickly."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from careplus.declarations.datasets import Dataset
from careplus.exceptions import CarePlusError
from careplus.lake import Stored, layout
from careplus.lake.folder import FolderLake
from careplus.lake.waiting import wait_for
from careplus.operations.findings import Finding, check_ledger, check_writable, run_check
from careplus.settings import Settings

if TYPE_CHECKING:
    from careplus.exports.answers import Answers
    from careplus.operations.local_run import Work
    from careplus.warehouse.engine import Engine


class LocalSite:
    engine_name = "warehouse"
    needs_pandas = False
    # Nothing works between two runs, so a file that waits has been left behind.
    stuck_after = timedelta(0)
    other_copies: tuple[str, ...] = ()

    def __init__(self, settings: Settings, lake: FolderLake) -> None:
        self.settings, self.lake = settings, lake
        self._checked_warehouse: Stored | None = None

    @contextmanager
    def open_engine(self) -> Iterator["Engine"]:
        from careplus.warehouse.duckdb.database import reading
        from careplus.warehouse.duckdb.engine import LocalEngine

        with reading(self.lake, self.settings.config) as connection:
            yield LocalEngine(connection)

    def answers(self) -> "Answers":
        from careplus.exports.answers import FromWarehouse

        return FromWarehouse()

    def work(self, datasets: Sequence[Dataset] | None = None, *, confirm_loss: bool = False) -> "Work":
        from careplus.operations.local_run import LocalRun

        return LocalRun(self, confirm_loss).work(datasets or list(self.settings.config.datasets.values()))

    def prepare_work(self, is_still_idle: Callable[[], bool]) -> None:
        """Does ahead of time the part of `work` that needs no new file. If that fails, `work` says why."""
        from careplus.operations.local_run import LocalRun

        with suppress(CarePlusError, OSError):
            LocalRun(self, confirm_loss=False).prepare(is_still_idle)

    def check_declarations(self) -> None:
        """Raises SettingError if the stored tables cannot follow them. An unchanged warehouse is asked only once."""
        from careplus.warehouse.duckdb import database

        warehouse = self.lake.stat(layout.WAREHOUSE)
        if warehouse != self._checked_warehouse:
            database.check(self.lake, self.settings.config)
            self._checked_warehouse = warehouse

    @contextmanager
    def pausing_work(self) -> Iterator[None]:
        lock = self.lake.lock("run")
        wait_for("another run on this lake", lock.acquire)
        try:
            self.lake.remove_abandoned_drafts()
            yield
        finally:
            lock.release()

    def discard_answers(self) -> None:
        from careplus.warehouse.duckdb.file import discard

        discard(self.lake)

    def faults(self) -> list[str]:
        return []

    def checks(self, ingested: Sequence[Dataset]) -> Iterator[Finding]:
        lake = run_check("lake", self._check_lake)
        yield lake
        if lake.has_failed:
            return
        if any(dataset.hashes for dataset in self.settings.config.datasets.values()):
            yield run_check("hash key", self._check_hash_key)
        yield run_check("ledger", partial(check_ledger, self.settings))
        yield run_check("warehouse", self._check_warehouse)

    def _check_lake(self) -> str:
        for dataset in self.settings.config.datasets.values():
            for prefix in ("", layout.raw_prefix(dataset), layout.processed_prefix(dataset)):
                check_writable(Path(self.lake.url(prefix)), "CAREPLUS_LAKE")
        return self.lake.url()

    def _check_hash_key(self) -> str:
        from careplus.pipeline.processing import Processor
        from careplus.pipeline.stages import Stages

        config = self.settings.config
        hashing = next(dataset for dataset in config.datasets.values() if dataset.hashes)
        Processor(Stages(self.lake), config, self.settings.hash_key).check_hash_key(hashing)
        return "CAREPLUS_HASH_KEY is set, and no file was hashed with another."

    def _check_warehouse(self) -> str:
        if not self.lake.stat(layout.WAREHOUSE):
            return "The first run makes it."
        self.check_declarations()
        return "DuckDB opens, and fits the declarations."
