"""The DuckDB warehouse of a lake in a folder.

It records which revision of each file it holds, so it can be deleted, copied or restored and still catch up.
"""

import errno
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched
from pathlib import Path

import duckdb

from careplus.declarations.config import Config
from careplus.exceptions import SettingError
from careplus.lake import Lake, layout
from careplus.pipeline.entry import Entry
from careplus.pipeline.notices.store import published
from careplus.pipeline.stages import Stages
from careplus.warehouse import loading
from careplus.warehouse.duckdb.file import Connection, ReadOnlyLakeError, change_file, connect, read_only
from careplus.warehouse.duckdb.movement import MovementCount, parquet_of
from careplus.warehouse.loading import Loaded
from careplus.warehouse.migration import Plan, Target, plan_migration
from careplus.warehouse.models.identity import models_id
from careplus.warehouse.pending import HELD, Comparison, all_entries, pending, record_failed, record_loaded, stored_as
from careplus.warehouse.tables import View, quoted, standard_literal, tables
from careplus.warehouse.views import all_views
from careplus.zones import UTC

_MODEL_MARK = "From models/"
_OWNERS_VIEWS = (
    "This user may only read the lake, so the views are those of its last run, whose settings or models differ."
)
# A load's statements are not translated, and this is the one function in them that only Redshift has.
_CONVERT_TIMEZONE = "CREATE TEMP MACRO convert_timezone(a, b, t) AS timezone(b, timezone(a, t))"
# A statement takes some 30 KB of memory for each file that it names.
_FILES_A_LOAD = 1000
_LOAD_THREADS = min(4, os.cpu_count() or 1)
_LOAD_OPTIONS = {
    "threads": str(_LOAD_THREADS),
    "memory_limit": f"{128 * max(2, _LOAD_THREADS)}MB",
    # To keep the rows' order, which no table promises, DuckDB would compress them all on one thread.
    "preserve_insertion_order": "false",
}
_NO_FAULT_OF_A_FILE = (
    duckdb.OutOfMemoryException,
    duckdb.TransactionException,
    duckdb.FatalException,
    duckdb.InterruptException,
)


def check(lake: Lake, config: Config) -> None:
    """Raises SettingError if the declarations have changed in a way that the stored tables cannot follow."""
    if lake.stat(layout.WAREHOUSE):
        with read_only(lake) as connection:
            if not _is_current(connection, config):
                _plan(connection, Path(lake.url(layout.WAREHOUSE)), config)


def create(lake: Lake, config: Config) -> None:
    """The empty tables and their views, unless there is a warehouse already."""
    if not lake.stat(layout.WAREHOUSE):
        change_file(lake, partial(_upgrade, config=config))


def load(stages: Stages, config: Config) -> Loaded:
    """Bring the tables and views up to the declarations, and the rows up to the ledger."""
    lake = stages.lake
    if lake.stat(layout.WAREHOUSE) and not pending(stages.ledger, config):
        with read_only(lake) as connection:
            if _is_current(connection, config) and _has_notices(connection, lake):
                comparison = _compare(connection, stages, config)
                if not (comparison.due or comparison.unknown or comparison.corrections):
                    return Loaded()
    return change_file(lake, partial(_load_into, stages=stages, config=config))


def _load_into(path: Path, stages: Stages, config: Config) -> Loaded:
    if path.exists():
        with connect(path, read_only=False, **_LOAD_OPTIONS) as connection:
            if _is_current(connection, config):
                return _catch_up(connection, stages, config)
    _upgrade(path, config)
    with connect(path, read_only=False, **_LOAD_OPTIONS) as connection:
        return _catch_up(connection, stages, config)


@contextmanager
def reading(lake: Lake, config: Config) -> Iterator[Connection]:
    """A read-only connection, whose rows stay as they are however long it is open."""
    path = Path(lake.url(layout.WAREHOUSE))
    if not path.exists() and not Path(lake.url(layout.LEDGER)).exists():
        with connect(":memory:") as connection:
            _apply(connection, _plan(connection, path, config), config)
            yield connection
        return
    if path.exists():
        with read_only(lake) as connection:
            if _is_current(connection, config):
                yield connection
                return
            _refuse_another_zone(connection, config)
    try:
        load(Stages(lake), config)
    except SettingError:
        pass  # A refused change leaves the stored tables as they were, and still worth reading.
    except ReadOnlyLakeError:
        if not path.exists():
            raise
        print(f"Warning: {_OWNERS_VIEWS}", file=sys.stderr)
    with read_only(lake) as connection:
        yield connection


def _refuse_another_zone(connection: Connection, config: Config) -> None:
    """Times that were read in one zone would be shown, and their working hours counted, in another."""
    zone = _stored_fingerprint(connection).partition(" ")[2] or UTC
    if zone != config.zone and connection.execute(HELD).fetchone():
        raise SettingError(f"The tables are in {zone}, and `timezone` is now {config.zone}. Run: careplus run")


def _compare(connection: Connection, stages: Stages, config: Config) -> Comparison:
    return Comparison(all_entries(stages.ledger, config), connection.execute(HELD).fetchall(), config)


def _has_notices(connection: Connection, lake: Lake) -> bool:
    held = connection.execute("SELECT notice_id, message FROM data_notices").fetchall()
    return set(held) == {(row["notice_id"], row["message"]) for row in published(lake)}


def _catch_up(connection: Connection, stages: Stages, config: Config) -> Loaded:
    connection.execute(_CONVERT_TIMEZONE)
    comparison = _compare(connection, stages, config)
    for dataset, names in comparison.unknown.items():
        _transact(connection, loading.forgetting(dataset, names, config, standard_literal))
    comparison.correct(stages.ledger)
    counts = _start_counting(connection, stages.lake, config, comparison.due)
    attempt = partial(_replace_rows, connection, stages.lake, config)
    failures: list[Entry] = []
    for entries in batched(comparison.due, _FILES_A_LOAD, strict=False):
        failures += loading.load_or_isolate(entries, attempt)
    failed_files = {stored_as(entry) for entry in failures}
    loaded = [entry for entry in comparison.due if stored_as(entry) not in failed_files]
    if not _has_notices(connection, stages.lake):
        _transact(connection, loading.replacing_notices(published(stages.lake), standard_literal))
    record_loaded(stages.ledger, loaded)
    movements = {name: count.result() for name, count in counts.items()}
    return Loaded(loaded, record_failed(stages.ledger, failures), movements=movements)


def _start_counting(connection: Connection, lake: Lake, config: Config, due: list[Entry]) -> dict[str, MovementCount]:
    counts = {}
    for name, dataset in config.datasets.items():
        if entries := [entry for entry in due if entry.dataset == name]:
            # A damaged object is for the load to find and report.
            with suppress(duckdb.Error):
                counts[name] = MovementCount(connection, lake, config, dataset, entries)
    return counts


def _replace_rows(connection: Connection, lake: Lake, config: Config, entries: Sequence[Entry]) -> str | None:
    """Returns the error, if it is one that a file can cause."""
    statements = list(loading.replacing(entries, config, standard_literal))
    statements += [part.insert(parquet_of(lake, part)) for part in loading.parts(entries, config)]
    try:
        _transact(connection, [*statements, 'DROP TABLE "_changed"'])
    except duckdb.Error as error:
        if isinstance(error, _NO_FAULT_OF_A_FILE) or os.strerror(errno.ENOSPC) in str(error):
            raise
        return str(error).splitlines()[0]
    return None


def _upgrade(path: Path, config: Config) -> None:
    if path.exists():
        with connect(path) as connection:
            plan = _plan(connection, path, config)
            if not plan.purges:
                _apply(connection, plan, config)
                return
    # Built aside, so that a kill leaves no half-made file. A purge too takes a new file: free blocks keep old values.
    draft = path.with_name("draft.duckdb")
    for leftover in (path, Path(f"{path}.wal"), draft, Path(f"{draft}.wal")):
        leftover.unlink(missing_ok=True)
    with connect(draft) as connection:
        _apply(connection, _plan(connection, path, config), config)
    draft.replace(path)


def _plan(connection: Connection, path: Path, config: Config) -> Plan:
    target = Target(
        rows=lambda sql: connection.execute(sql).fetchall(),
        schema="main",
        start_over=lambda _: f"delete {path} and run `careplus run`",
        byte_length="strlen",
    )
    return plan_migration(target, config)


def _apply(connection: Connection, plan: Plan, config: Config) -> None:
    from careplus.warehouse.models.checking import check_models

    models = check_models(config).views
    # A model that was removed, or is broken now, must not go on answering.
    earlier = connection.execute(f"SELECT view_name FROM duckdb_views() WHERE comment = '{_MODEL_MARK}'").fetchall()
    statements = [f"DROP VIEW {quoted(name)}" for (name,) in earlier]
    statements += [statement for step in plan.steps for statement in step]
    # To check each of our own views, which build on one another, would take a third of a second.
    statements += [_create_view(view, "WITH (DEFER_BINDING)") for view in all_views(config)]
    statements += map(_create_view, models)
    statements += [f"COMMENT ON VIEW {quoted(view.name)} IS '{_MODEL_MARK}'" for view in models]
    _transact(connection, [*statements, f"COMMENT ON TABLE source_files IS '{_fingerprint(config)}'"])


def _create_view(view: View, options: str = "") -> str:
    from careplus.warehouse.dialects import translate

    return f"CREATE OR REPLACE VIEW {quoted(view.name)} {options} AS {translate(view.sql, 'duckdb')}"


def _is_current(connection: Connection, config: Config) -> bool:
    return _stored_fingerprint(connection) == _fingerprint(config)


def _stored_fingerprint(connection: Connection) -> str:
    found = connection.execute("SELECT comment FROM duckdb_tables() WHERE table_name = 'source_files'").fetchone()
    return (found[0] or "") if found else ""


def _fingerprint(config: Config) -> str:
    """A digest of the tables and views, then their zone. Comparing it spares an idle run the import of sqlglot."""
    translator = (Path(__file__).parent.parent / "dialects.py").read_bytes()
    personal = [dataset.personal for dataset in config.datasets.values()]
    shapes = repr((tables(config), personal, all_views(config), models_id(config)))
    return f"{hashlib.sha256(shapes.encode() + translator).hexdigest()} {config.zone}"


def _transact(connection: Connection, statements: Sequence[str]) -> None:
    connection.begin()
    try:
        for statement in statements:
            connection.execute(statement)
    except duckdb.Error:
        connection.rollback()
        raise
    connection.commit()
