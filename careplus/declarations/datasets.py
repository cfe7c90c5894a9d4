"""What a dataset declares. Readers, rules, schemas, tables and docs all derive from this."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from careplus.declarations.columns import Action, Columns
from careplus.declarations.firehose import CALENDAR, Aggregate, Firehose
from careplus.declarations.formats import FORMATS, FormatSettings
from careplus.declarations.headings import Headings
from careplus.declarations.rules_id import NOT_A_RULE, UNORDERED, ids_in_earlier_releases, rules_id, stated_form
from careplus.declarations.sources import Source
from careplus.declarations.watch import Checks
from careplus.zones import UTC, wall_time

MB = 1_000_000
# The headings that a change file has beside its table's, and the stored column that each fills.
CHANGE_HEADINGS = {"careplus_change": "source_change", "careplus_changed_at": "source_changed_at"}


@dataclass(frozen=True)
class Comparison:
    left: str
    op: Literal["<", "<=", "=", "!=", ">=", ">"]
    right: str
    action: Action = "reject"


class Lookup(NamedTuple):
    """The dataset that a column looks its values up in, and the column there."""

    parent: str
    column: str


@dataclass(frozen=True)
class Dataset(FormatSettings):
    name: str = field(metadata=NOT_A_RULE)
    columns: Columns
    description: str = field(default="", metadata=NOT_A_RULE)
    format: str = "csv"
    encoding: str = "utf-8"
    timezone: str | None = None
    # The top-level `timezone`, in which `event_date` begins. No dataset sets it.
    report_zone: str = UTC
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    null_markers: tuple[str, ...] = field(default=(), metadata=UNORDERED)
    ignore: tuple[str, ...] = field(default=(), metadata=UNORDERED)
    key: tuple[str, ...] = ()
    key_action: Literal["warn", "reject", "fail"] = "reject"
    repeats: Literal["keep", "drop"] | None = field(default=None, metadata=NOT_A_RULE)
    event_time: str | None = None
    compare: tuple[Comparison, ...] = ()
    max_rejected_share: float = 0.5
    max_file_mb: int = 50_000
    glue_above_mb: float = field(default=1000, metadata=NOT_A_RULE)
    workflow: bool = field(default=False, metadata=NOT_A_RULE)
    source: Source | None = field(default=None, metadata=NOT_A_RULE)
    checks: Checks = field(default=Checks(), metadata=NOT_A_RULE)
    firehose: Firehose | None = None

    def __post_init__(self) -> None:
        if self.firehose:
            added = {name: column for name, column in CALENDAR.items() if name not in self.columns}
            object.__setattr__(self, "columns", self.columns | added)

    @property
    def read_columns(self) -> Columns:
        """Those whose values come from the file."""
        return {name: column for name, column in self.columns.items() if not self.firehose or name not in CALENDAR}

    @cached_property
    def stored_columns(self) -> Columns:
        """The columns as the processed zone holds them: a masked or hashed value is text."""
        return {
            name: replace(column, type="string", max_bytes=max(column.max_bytes, 64)) if column.personal else column
            for name, column in self.columns.items()
            if column.personal != "drop"
        }

    @property
    def zone(self) -> str:
        """The zone of its times that name none."""
        return self.timezone or UTC

    def raw_day_at(self, instant: datetime) -> date:
        """Raw files are named for the source's own days. Only Firehose goes by UTC."""
        return wall_time(instant, UTC if self.firehose else self.zone).date()

    @property
    def folder(self) -> str:
        return self.name.replace("_", "-")

    @property
    def extension(self) -> str:
        return FORMATS[self.format].extension

    @property
    def personal(self) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if column.personal)

    @property
    def hashes(self) -> bool:
        return any(column.personal == "hash" for column in self.columns.values())

    @property
    def lookups(self) -> dict[str, Lookup]:
        """By the column that looks up."""
        targets = {name: column.lookup.partition(".") for name, column in self.columns.items() if column.lookup}
        return {name: Lookup(parent, column) for name, (parent, _, column) in targets.items()}

    @property
    def parents(self) -> list[str]:
        """The datasets that this one looks up."""
        return sorted({lookup.parent for lookup in self.lookups.values()})

    @property
    def aggregates(self) -> dict[str, Aggregate]:
        return self.firehose.aggregates if self.firehose else {}

    @property
    def drops_repeats(self) -> bool:
        """Whether equal records are one record. A key says that they are, and so does a stream that may resend."""
        if self.repeats:
            return self.repeats == "drop"
        return bool(self.key) or self.firehose is not None

    @property
    def source_variable(self) -> str:
        """The variable that holds its source's URL or folder. Empty if `careplus ingest` has nothing to read."""
        return self.source.env if self.source else ""

    @property
    def is_from_database(self) -> bool:
        return self.source is not None and self.source.kind == "database"

    @cached_property
    def keeps_history(self) -> bool:
        """Whether raw is a change log. That takes a key which every loaded row has."""
        may_lack_key = any(self.columns[name].action("required") == "warn" for name in self.key if name in self.columns)
        return self.is_from_database and bool(self.key) and not may_lack_key

    @property
    def has_snapshot_drops(self) -> bool:
        """Whether each file that is dropped in the inbox is the whole table."""
        return self.source is not None and self.source.kind == "inbox" and self.source.snapshot

    @property
    def marks_deletes(self) -> bool:
        """Whether the dataset can tell that a key has left its source, and so has `source_deleted_at`."""
        return self.keeps_history or (self.has_snapshot_drops and bool(self.key))

    @property
    def is_sent_by_day(self) -> bool:
        """Whether `careplus ingest` should send a file for each day. A snapshot is sent only when it changes."""
        return self.source is not None and self.source.is_ingested and not self.source.snapshot

    @property
    def arrives_daily(self) -> bool:
        """Whether a day's silence is a fault."""
        return self.is_sent_by_day or self.firehose is not None

    @property
    def is_stream(self) -> bool:
        """Whether records come singly, from loggers that have little in common, and not in files that someone made."""
        return self.firehose is not None

    @property
    def rules(self) -> dict[str, Any]:
        """All that decides which rows a raw file gives, in the form that `rules_id` states."""
        rules: dict[str, Any] = stated_form(self)
        rules["column_order"] = list(self.columns)
        rules["drops_repeats"] = self.drops_repeats
        # A database's text is taken as it is, and its files may be a change log.
        rules["from_database"] = self.is_from_database
        if self.source and self.has_snapshot_drops:
            rules["max_lost_share"] = self.source.max_lost_share
        return rules

    @cached_property
    def rules_id(self) -> str:
        return rules_id(self.rules)

    @cached_property
    def earlier_rules_ids(self) -> frozenset[str]:
        """What earlier releases recorded for this same declaration."""
        return ids_in_earlier_releases(self.rules)

    def needs_glue(self, file_size: int) -> bool:
        """Whether, on AWS, a raw file of this size is cleaned by Glue and not by Lambda."""
        return self.workflow or file_size >= self.glue_above_mb * MB

    def column_for(self, heading: str) -> str | None:
        """The column that a source's heading means, whatever its case, spaces and punctuation."""
        return self.headings.column_for(heading)

    def ignores(self, heading: str) -> bool:
        return self.headings.ignores(heading)

    @cached_property
    def headings(self) -> Headings:
        spellings = {name: (name, *column.aliases) for name, column in self.read_columns.items()}
        if self.keeps_history:
            spellings |= {name: (heading,) for heading, name in CHANGE_HEADINGS.items()}
        return Headings(spellings, self.ignore)
