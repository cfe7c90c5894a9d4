"""A line of the ledger."""

import json
import uuid
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, Literal

from careplus.declarations.datasets import Dataset
from careplus.declarations.rules_id import is_from_format_1
from careplus.declarations.schema import stored_types
from careplus.exceptions import LakeError
from careplus.lake import layout
from careplus.pipeline.lease import is_running
from careplus.pipeline.raw import RawFile

Stage = Literal["READY", "STARTING", "PROCESSING", "PROCESSED", "FAILED", "SUPERSEDED", "SET_ASIDE", "REMOVED"]
# The stages of a file that has no rows, and is not meant to have any.
WITHDRAWN = ("SUPERSEDED", "SET_ASIDE", "REMOVED")
# Raise it with any new field: during a deploy old workers read what new ones write, and must know to wait.
FORMAT = 3
COUNTS = ("read", "loaded", "duplicates", "rejected", "nulled", "warned")
MAX_ATTEMPTS = 5
# The version of a raw file that is no longer there.
NO_VERSION = ""
_TIMES = ("changed_at", "lease_until", "processed_at", "arrived_at")
_TUPLES = ("personal", "warnings", "opening", "new_columns", "missing_columns")


@dataclass(frozen=True)
class Entry:
    """What has become of one raw file."""

    dataset: str
    source_file: str
    source_day: date
    stage: Stage
    changed_at: datetime
    # What the stage is about: one version of the raw file under one set of rules.
    version: str
    rules: str
    size: int
    attempts: int = 0
    worker: str | None = None
    lease_until: datetime | None = None
    error: str | None = None
    notified: bool = False
    # It was being cleaned when its Glue run died, so it may be what killed the run.
    may_kill_runs: bool = False
    # An operator has accepted that this snapshot lacks most of the rows before it.
    is_loss_confirmed: bool = False
    # An operator has taken it out of the tables.
    is_set_aside: bool = False
    # It failed because it lacks these columns, which the files before it had.
    missing_columns: tuple[str, ...] = ()
    # The newest change file at the time when this one, having failed, was last tried again.
    tried_with: str | None = None
    # The file that takes this one's place, and the checksums by which such a file is found: see continuations.py.
    superseded_by: str | None = None
    opening: tuple[int, ...] | None = None
    # The last good result, which outlives a later failure. `outputs` maps a key to its etag and size,
    # and `columns` a name to its type as written.
    revision: str | None = None
    result_version: str | None = None
    outputs: dict[str, tuple[str, int]] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    personal: tuple[str, ...] = ()
    hash_key_id: str | None = None
    processed_at: datetime | None = None
    seconds: float = 0.0
    read: int = 0
    loaded: int = 0
    duplicates: int = 0
    rejected: int = 0
    nulled: int = 0
    warned: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # What it is compared with other files by: see `Tally`. `arrived_at` is when it reached the lake.
    filled: dict[str, int] = field(default_factory=dict)
    unlisted: dict[str, dict[str, int]] = field(default_factory=dict)
    words: dict[str, dict[str, int]] = field(default_factory=dict)
    new_columns: tuple[str, ...] = ()
    arrived_at: datetime | None = None
    # How many records were erased from the raw file, and the version of it that the erasure left.
    erased: int = 0
    sifted_version: str | None = None
    # Those of `loaded` that only say that a key has left the source.
    gone: int = 0
    # If it was written again: each measure's lowest share in its earlier versions, and the unlisted values that it has
    # gained since. See notices/rewrites.py.
    lowest: dict[str, list[int]] = field(default_factory=dict)
    gained: dict[str, list[str]] = field(default_factory=dict)
    # If it was flagged: by measure, the faults that later files have not mended, and a digest of those files.
    # See notices/mending.py.
    standing: dict[str, int] = field(default_factory=dict)
    standing_after: str | None = None
    # What its lookups found: see lookups.py.
    parents: str | None = None
    # The revision that the warehouse holds, and the failures to load the present one.
    warehouse_revision: str | None = None
    load_attempts: int = 0
    load_error: str | None = None

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, default=str)

    @classmethod
    def from_json(cls, line: str | bytes) -> "Entry":
        values: dict[str, Any] = json.loads(line)
        if values.pop("format") > FORMAT:
            raise LakeError("A newer release of CarePlus wrote this lake's ledger. Upgrade CarePlus here.")
        values |= {name: datetime.fromisoformat(values[name]) for name in _TIMES if values.get(name)}
        values |= {name: tuple(values[name]) for name in _TUPLES if values.get(name) is not None}
        values["source_day"] = date.fromisoformat(values["source_day"])
        values["outputs"] = {key: tuple(output) for key, output in values["outputs"].items()}
        return cls(**values)

    @property
    def order(self) -> tuple[date, str]:
        """Sorts a dataset's files from the oldest to the newest."""
        return self.source_day, self.source_file

    @property
    def at_rest(self) -> bool:
        return self.stage in ("PROCESSED", "FAILED", *WITHDRAWN)

    @property
    def is_leased(self) -> bool:
        """A worker took it. The lease may have run out since."""
        return self.stage in ("STARTING", "PROCESSING")

    def is_claimed(self, now: datetime) -> bool:
        return is_running(self.lease_until, now)

    @property
    def was_given_up(self) -> bool:
        """It failed by using up its attempts, and not for anything that was found in it."""
        return self.stage == "FAILED" and self.attempts >= MAX_ATTEMPTS

    @property
    def needs_no_cleaning(self) -> bool:
        """All that processing has to do is to remove its outputs."""
        return self.version == NO_VERSION or self.superseded_by is not None or self.is_set_aside

    @property
    def has_result(self) -> bool:
        """It has counts, and a row in source_files."""
        return self.processed_at is not None and self.stage not in WITHDRAWN

    def as_it_arrived(self, raw: RawFile) -> RawFile:
        """An erasure writes a raw file again, and that must not make it newer than the files that came after it."""
        if raw.version != self.sifted_version:
            return raw
        return replace(raw, arrived_at=self.arrived_at)

    def follows(self, dataset: Dataset) -> bool:
        """Whether its result may be shown under the present declaration, before it is cleaned again."""
        if self.rules == dataset.rules_id or self.rules in dataset.earlier_rules_ids:
            return True
        return is_from_format_1(self.rules) and self.fits(dataset)

    def fits(self, dataset: Dataset) -> bool:
        """Its outputs show nothing that has since become personal, and their columns still have their types."""
        is_retyped = any(self.columns.get(name, kind) != kind for name, kind in stored_types(dataset).items())
        return self.hides_personal(dataset) and not is_retyped and dataset.hashes == bool(self.hash_key_id)

    def hides_personal(self, dataset: Dataset) -> bool:
        """Its outputs have in clear no column that is personal now."""
        return set(dataset.personal) <= set(self.personal)

    @property
    def status_key(self) -> str:
        return layout.status_key(self.dataset, self.source_file, self.stage)


def without_result() -> dict[str, Any]:
    """The fields of an entry whose outputs are removed. The new revision has the warehouse remove its rows too."""
    nothing: dict[str, Any] = {"outputs": {}, "reasons": {}, "warnings": (), "processed_at": None}
    nothing |= {"filled": {}, "unlisted": {}, "words": {}, "new_columns": (), "gone": 0, "lowest": {}, "gained": {}}
    return nothing | dict.fromkeys(COUNTS, 0) | new_revision()


def new_revision() -> dict[str, Any]:
    unloaded = {"load_attempts": 0, "load_error": None}
    return {"revision": uuid.uuid4().hex[:16], "standing": {}, "standing_after": None, **unloaded}
