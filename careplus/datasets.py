"""What a dataset declares. Readers, rules, schemas, tables and docs all derive from these."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Literal

Action = Literal["warn", "null", "reject", "fail"]
ColumnRule = Literal["required", "type", "length", "range", "pattern", "allowed", "lookup"]
Bound = int | float | date | datetime
Engine = Literal["lambda", "glue"]

MAX_VARCHAR_BYTES = 65_535
MB = 1_000_000


@dataclass(frozen=True)
class Column:
    type: Literal["string", "integer", "float", "decimal", "boolean", "date", "timestamp"] = "string"
    description: str = ""
    aliases: tuple[str, ...] = ()
    required: bool = False
    max_bytes: int = 1024
    precision: int = 18
    scale: int = 2
    min: Bound | None = None
    max: Bound | None = None
    pattern: str | None = None
    allowed: tuple[str, ...] = ()
    misspellings: dict[str, str] = field(default_factory=dict)
    lookup: str | None = None
    personal: Literal["drop", "mask", "hash"] | None = None
    restricted: bool = False
    start: int | None = None
    width: int | None = None
    actions: dict[ColumnRule, Action] = field(default_factory=dict)

    def action(self, rule: ColumnRule) -> Action:
        return self.actions.get(rule, "reject")


@dataclass(frozen=True)
class Comparison:
    left: str
    op: Literal["<", "<=", "=", "!=", ">=", ">"]
    right: str
    action: Action = "reject"


@dataclass(frozen=True)
class Source:
    """Where `careplus ingest` finds a dataset. `env` names the variable that holds the URL or the folder."""

    kind: Literal["database", "files"]
    env: str
    table: str | None = None
    day_column: str | None = None
    snapshot: bool = False
    files: str = "*"
    start: date | None = None
    max_lost_share: float = 0.5


@dataclass(frozen=True)
class Aggregate:
    by: tuple[str, ...] = ()
    distinct: tuple[str, ...] = ()
    where: dict[str, str | int | float | bool | tuple[str | int, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Firehose:
    """Raw arrives as many small files under logger=NAME/year=YYYY/month=MM/day=DD/."""

    create_stream: bool = True
    compact_at_hour: int = 2
    aggregates: dict[str, Aggregate] = field(default_factory=dict)


CALENDAR = {
    "date": Column("date", "The day of the event's time, else the day of its folder."),
    "week": Column("date", "The Sunday that starts that day's week."),
}


@dataclass(frozen=True)
class Dataset:
    name: str
    columns: dict[str, Column]
    description: str = ""
    format: Literal["csv", "log", "fixed_width", "jsonl"] = "csv"
    template: str | None = None
    separator: str = "---"
    record_length: int | None = None
    header_lines: int = 0
    encoding: str = "utf-8"
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    ignore: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    key_action: Literal["warn", "reject", "fail"] = "reject"
    event_time: str | None = None
    compare: tuple[Comparison, ...] = ()
    max_rejected_share: float = 0.5
    max_file_mb: int = 50_000
    glue_above_mb: float = 1000
    workflow: bool = False
    source: Source | None = None
    firehose: Firehose | None = None

    def __post_init__(self) -> None:
        if self.firehose:
            added = {name: column for name, column in CALENDAR.items() if name not in self.columns}
            object.__setattr__(self, "columns", self.columns | added)

    @property
    def read_columns(self) -> dict[str, Column]:
        """Those whose values come from the file."""
        return {name: column for name, column in self.columns.items() if not self.firehose or name not in CALENDAR}

    @property
    def folder(self) -> str:
        return self.name.replace("_", "-")

    @property
    def extension(self) -> str:
        return "txt" if self.format == "fixed_width" else self.format

    @cached_property
    def stored_columns(self) -> dict[str, Column]:
        """The columns as the processed zone holds them: a masked or hashed value is text."""
        return {
            name: replace(column, type="string", max_bytes=max(column.max_bytes, 64)) if column.personal else column
            for name, column in self.columns.items()
            if column.personal != "drop"
        }

    @property
    def personal(self) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if column.personal)

    @property
    def hashes(self) -> bool:
        return any(column.personal == "hash" for column in self.columns.values())

    @cached_property
    def rules_id(self) -> str:
        """Changes whenever the same raw file could give other rows."""
        columns = [(name, _chosen(column, "description", "restricted")) for name, column in self.columns.items()]
        rest = _chosen(self, "columns", "description", "source", "glue_above_mb", "workflow")
        return hashlib.sha256(repr((columns, rest)).encode()).hexdigest()[:12]

    def engine(self, size: int) -> Engine:
        return "glue" if self.workflow or size >= self.glue_above_mb * MB else "lambda"

    def column_for(self, heading: str) -> str | None:
        """The declared column that a source's heading means, whatever its case, spaces and punctuation."""
        return self._headings.get(fold(heading))

    def ignores(self, heading: str) -> bool:
        return fold(heading) in map(fold, self.ignore)

    @cached_property
    def _headings(self) -> dict[str, str]:
        columns = self.read_columns.items()
        return {fold(spelling): name for name, column in columns for spelling in (name, *column.aliases)}


def fold(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).casefold()


def _chosen(declared: Column | Dataset, *left_out: str) -> list[tuple[str, object]]:
    """Settings that differ from the defaults, so that a release with a new setting reprocesses nothing."""
    blank = Column() if isinstance(declared, Column) else Dataset("", {})
    names = sorted(set(declared.__dataclass_fields__) - set(left_out))
    return [(name, getattr(declared, name)) for name in names if getattr(declared, name) != getattr(blank, name)]
