"""Where things are in the lake."""

import hashlib
import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from careplus.declarations.datasets import Dataset

REJECTS = "rejects/"
STATUS = "status/"
LEDGER = "ledger/"
CONTROL = "control/"
WAKE = "control/wake"
VERSIONS = "versions/"
ERASURES = "control/erasures/"
LOOKUPS = "control/lookups/"
NOTICES = "control/notices/"
# Only in a folder.
WAREHOUSE = "warehouse/careplus_db.duckdb"
OPEN_NOTICES = f"{NOTICES}open/"
ACCEPTED_NOTICES = f"{NOTICES}accepted/"
SOURCE_NOTES = f"{NOTICES}sources/"
# A file's name may have 255 bytes and a key 1,024, and a status key adds to a raw file's name.
_STATUS_NAME_BYTES = 220

_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)|year=(\d{4})/month=(\d\d)/day=(\d\d)")
_CHANGE = re.compile(r"(?P<dataset>\w+)_changes_(?P<time>\d{4}-\d\d-\d\dT\d{6}\.\d{3})Z\.csv")
_DATED_FOLDER = re.compile(r"^\d{4}-\d\d-\d\d_(?:[0-9a-f]{8}|\d{8}T\d{6}_[0-9a-f]+)/")
_DROP_FOLDER = re.compile(r"\d{4}-\d\d-\d\d_\d{8}T\d{6}_[0-9a-f]+/")


def raw_prefix(dataset: Dataset) -> str:
    return f"{dataset.folder}/raw/"


def raw_path(dataset: Dataset, key: str) -> str | None:
    """An object's path below raw/. None outside raw, and for hidden files such as .DS_Store and rsync's drafts."""
    if not key.startswith(raw_prefix(dataset)) or key.endswith("/"):
        return None
    path = key.removeprefix(raw_prefix(dataset))
    return None if any(part.startswith(".") for part in path.split("/")) else path


def inbox_prefix(dataset: Dataset) -> str:
    return f"{dataset.folder}/inbox/"


def processed_prefix(dataset: Dataset) -> str:
    return f"{dataset.folder}/processed/"


def aggregates_prefix(dataset: Dataset) -> str:
    return f"{dataset.folder}/aggregates/"


def day_name(dataset: Dataset, day: date | None) -> str:
    """The raw file for a day. Rows whose day the source cannot tell go to `None`."""
    return f"{dataset.name}_{day or 'undated'}.{dataset.extension}"


def change_name(dataset: Dataset, observed_at: datetime) -> str:
    """The change file of one observation. These names sort by their times."""
    return f"{dataset.name}_changes_{observed_at:%Y-%m-%dT%H%M%S}.{observed_at.microsecond // 1000:03}Z.csv"


def observed_at(dataset: Dataset, name: str) -> datetime | None:
    """The time in a change file's name. None for any other file."""
    found = _CHANGE.fullmatch(name)
    if found and found["dataset"] == dataset.name:
        with suppress(ValueError):
            return datetime.fromisoformat(found["time"])
    return None


def is_extract(dataset: Dataset, name: str) -> bool:
    """Whether a raw file has a name that ingestion gives to a table's rows. Any other came from elsewhere."""
    return dataset.is_from_database and (name == day_name(dataset, day_in(name)) or bool(observed_at(dataset, name)))


def original_name(name: str) -> str:
    """What its source called a raw file, without the folder in which ingestion or the inbox put it to date it."""
    return _DATED_FOLDER.sub("", name)


def is_drop(name: str) -> bool:
    """Whether a raw file came through the inbox."""
    return bool(_DROP_FOLDER.match(name))


@lru_cache(maxsize=8192)
def day_in(name: str) -> date | None:
    """The first year-month-day date in a file's name."""
    for found in _DAY.finditer(name):
        with suppress(ValueError):
            return date(*(int(part) for part in found.groups() if part))
    return None


def status_key(dataset_name: str, name: str, stage: str) -> str:
    """A long name is cut, and ends in a digest of the whole."""
    encoded = name.encode(errors="surrogateescape")
    if len(encoded) > _STATUS_NAME_BYTES:
        start = encoded[: _STATUS_NAME_BYTES - 13].decode(errors="ignore")
        name = f"{start}~{hashlib.sha256(encoded).hexdigest()[:12]}"
    return f"{STATUS}{dataset_name}/{name}.{stage}.json"


def version_key(key: str, modified: datetime, mark: str) -> str:
    """Where an earlier version of an object is kept as an object of its own."""
    return f"{VERSIONS}{key}/{modified:%Y%m%dT%H%M%S}-{mark}"


def lookup_note_key(dataset: Dataset, name: str) -> str:
    return f"{LOOKUPS}{output_name(dataset, name).removesuffix('parquet')}arrow"


def output_name(dataset: Dataset, name: str) -> str:
    """The name of a raw file's Parquet objects: unique to it, and never one that Athena skips, such as _a or .a."""
    stem = re.sub(r"[^A-Za-z0-9-]+", "_", name.removeprefix(dataset.name).rsplit(".", 1)[0]).strip("_")[:80]
    digest = hashlib.sha256(f"{dataset.name}/{name}".encode(errors="replace")).hexdigest()[:12]
    return f"{dataset.name}.{stem}.{digest}.parquet"


def is_output(dataset: Dataset, key: str) -> bool:
    return bool(re.search(rf"/{dataset.name}\.[\w-]*\.[0-9a-f]{{12}}\.[\w.]*parquet$", key))


def part_key(key: str, part: int) -> str:
    """For an output of which each part of a large file writes its own."""
    return f"{key.removesuffix('parquet')}{part:05}.parquet"


def output_id(key: str) -> str:
    """What all the outputs of one raw file have in common."""
    return key.rpartition("/")[2].split(".")[2]


def processed_key(dataset: Dataset, name: str, partition: str) -> str:
    return f"{processed_prefix(dataset)}{partition}/{output_name(dataset, name)}"


def rejects_key(dataset: Dataset, name: str, day: date) -> str:
    return f"{REJECTS}event_date={day}/{output_name(dataset, name)}"


def aggregate_key(dataset: Dataset, name: str, aggregate: str) -> str:
    return f"{aggregates_prefix(dataset)}{name}/{output_name(dataset, name).removesuffix('parquet')}{aggregate}.parquet"
