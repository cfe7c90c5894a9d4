"""Lookups in another dataset: the values that exist there, and which files to judge again when they change."""

import hashlib
from typing import TYPE_CHECKING

from careplus import layout
from careplus.config import Config
from careplus.datasets import Dataset
from careplus.ledger import Entry, Ledger

if TYPE_CHECKING:
    import pyarrow as pa


def parents_stamp(ledger: Ledger, dataset: Dataset) -> str | None:
    """Changes whenever a dataset that this one looks up does."""
    parents = sorted({column.lookup.partition(".")[0] for column in dataset.columns.values() if column.lookup})
    if not parents:
        return None
    revisions = sorted(entry.revision or "" for parent in parents for entry in ledger.entries(parent).values())
    return hashlib.sha256("".join(revisions).encode()).hexdigest()[:16]


def outdated_by_parents(ledger: Ledger, dataset: Dataset, entries: dict[str, Entry]) -> set[str]:
    stamp = parents_stamp(ledger, dataset)
    return {name for name, entry in entries.items() if entry.stage != "REMOVED" and entry.parents != stamp}


def lookup_values(ledger: Ledger, config: Config, dataset: Dataset) -> dict[str, "pa.Array"]:
    """For each column with a lookup, the distinct values that its target holds, as stored."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from careplus.schema import arrow_type

    found = {}
    for name, column in dataset.columns.items():
        if column.lookup:
            parent_name, _, target = column.lookup.partition(".")
            parent = config.dataset(parent_name)
            values = []
            for entry in ledger.entries(parent_name).values():
                for key in entry.outputs:
                    if key.startswith(layout.processed_prefix(parent)) and target in entry.columns:
                        content, _ = ledger.lake.read(key) or (None, None)
                        if content:
                            values += pq.ParquetFile(pa.BufferReader(content)).read([target])[target].chunks
            found[name] = pa.chunked_array(values, arrow_type(parent.stored_columns[target])).unique()
    return found
