"""The warehouse's tables, and how names and values are written in SQL. All SQL is Redshift's dialect."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from importlib.resources import files

from careplus.declarations.columns import Column, Columns
from careplus.declarations.config import Config
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import (
    EVENT_DATE,
    LINEAGE,
    REJECTS,
    dataset_columns,
    history_columns,
    versions_columns,
)
from careplus.warehouse.clocks import wall_time

# No table in Redshift may have a column of these names.
SYSTEM_COLUMNS = frozenset({"oid", "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})
SOURCE_FILES: Columns = {
    "dataset": REJECTS["dataset"],
    "source_file": LINEAGE["source_file"],
    "source_day": LINEAGE["source_day"],
    "processed_at": Column("timestamp", "When the file was last cleaned (UTC)."),
    "records_read": Column("integer", "loaded + duplicates + rejected."),
    "loaded": Column("integer"),
    "duplicates": Column("integer"),
    "rejected": Column("integer"),
    "nulled": Column("integer", "Values that were replaced by NULL."),
    "warned": Column("integer", "Values that were loaded with a warning."),
    "revision": Column(max_bytes=64, description="Changes each time the file is cleaned."),
    "erased": Column("integer", "Records that were erased from the file. The other counts are without them."),
}
DATA_NOTICES: Columns = {
    "dataset": REJECTS["dataset"],
    "notice_id": Column(max_bytes=16, description="What `careplus accept` takes."),
    "kind": Column(max_bytes=32),
    "subject": Column(max_bytes=256, description="The column or the file that it is about."),
    "source_day": Column("date", "The first day that it concerns."),
    "message": Column(),
}
# Redshift ignores trailing blanks when it compares text. Where they count, this is put after the text.
TEXT_END = "/"
_TYPES = {"integer": "BIGINT", "float": "DOUBLE PRECISION"}

Value = str | int | float | Decimal | date | None


@dataclass(frozen=True)
class View:
    """`sql` is one SELECT with unqualified table names. The Power BI user may read a `public` view."""

    name: str
    sql: str
    public: bool = False


@dataclass(frozen=True)
class Schemas:
    """Where our things are in a Redshift database: the tables and their views, and the views for Power BI's user."""

    tables: str
    reporting: str
    powerbi_user: str


OWN_WORKGROUP = Schemas("public", "reporting", "powerbi")


def versions_table(dataset: Dataset) -> str:
    return f"{dataset.name}_versions"


def tables(config: Config) -> dict[str, Columns]:
    versions = {versions_table(dataset): versions_columns(dataset) for dataset in config.datasets.values()}
    return versions | {"rejects": REJECTS | EVENT_DATE, "source_files": SOURCE_FILES, "data_notices": DATA_NOTICES}


def relations(config: Config) -> dict[str, Columns]:
    """The tables, and the views whose columns follow from a declaration."""
    current = {name: dataset_columns(dataset) for name, dataset in config.datasets.items()}
    histories = {name: history_columns(dataset) for name, dataset in config.histories.items()}
    return tables(config) | current | histories


def sql_type(column: Column) -> str:
    if column.type == "string":
        return f"VARCHAR({column.max_bytes})"
    if column.type == "decimal":
        return f"DECIMAL({column.precision},{column.scale})"
    return _TYPES.get(column.type, column.type.upper())


def column_list(columns: Columns) -> str:
    return ", ".join(f"{quoted(name)} {sql_type(column)}" for name, column in columns.items())


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def standard_literal(value: Value) -> str:
    """A value in DuckDB's or Athena's own SQL, where a backslash is an ordinary character."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, date):
        return f"CAST('{value}' AS {'TIMESTAMP' if isinstance(value, datetime) else 'DATE'})"
    return "NULL" if value is None else str(value)


def literal(value: Value) -> str:
    """A value in Redshift's dialect, where a backslash escapes the next character."""
    return standard_literal(value.replace("\\", "\\\\") if isinstance(value, str) else value)


def event_date(dataset: Dataset) -> str:
    """The expression for a row's event_date, which Parquet holds only in a folder's name."""
    if dataset.event_time is None:
        return "source_day"
    time = quoted(dataset.event_time)
    if dataset.columns[dataset.event_time].type == "timestamp":
        time = wall_time(time, dataset.report_zone)
    return f"COALESCE(CAST({time} AS DATE), source_day)"


@cache
def template(path: str) -> str:
    """A statement from sql/, without its comments."""
    lines = files("careplus_sql").joinpath(f"{path}.sql").read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if not line.startswith("--")).strip()
