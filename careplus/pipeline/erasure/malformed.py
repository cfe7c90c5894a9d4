"""The key of a malformed record. It counts only where a key belongs, so another person's amount cannot pass for it."""

import csv
import re
from contextlib import suppress

import pyarrow as pa

from careplus.declarations.datasets import Dataset
from careplus.readers import Chunk
from careplus.readers.csv.layout import Layout

# Any piece of a text that was torn at a comma may be a number as short as this.
_SHORT_KEY = 3
# As in "id": 7, or TicketID=T7. A value with nothing after it may have been cut off.
_LABELLED = re.compile(r'(\w[\w.-]*)"?\s*[:=]\s*(?:"([^"]*)"|([^\s",;|{}\[\]]+)(?=[\s,;|}]))')


def key_fields(dataset: Dataset, chunk: Chunk, texts: list[bytes]) -> dict[str, pa.Array]:
    """For each column of the key, its text in each record, or NULL where that cannot be told."""
    records = []
    for text in texts:
        decoded = text.decode(errors="replace")
        is_row = isinstance(chunk.header, Layout)
        records.append(_by_place(dataset, chunk.header, decoded) if is_row else _by_label(dataset, decoded))
    return {name: pa.array([fields.get(name) for fields in records], pa.string()) for name in dataset.key}


def _by_place(dataset: Dataset, layout: Layout, text: str) -> dict[str | None, str]:
    values: list[str] = []
    quote = '"' if layout.dialect.has_quoting else None
    with suppress(csv.Error):
        values = next(csv.reader(text.splitlines(), delimiter=layout.dialect.delimiter, quotechar=quote), [])
    columns = layout.header.columns[: layout.fields]
    if len(values) > len(columns) and columns[-1] in dataset.key and columns[0] not in dataset.key:
        values = values[-len(columns) :]  # The fields too many come before the key.
    fields = dict(zip(columns, values, strict=False))
    is_short = sum(len(fields.get(name, "")) for name in dataset.key) <= _SHORT_KEY
    return {} if is_short and len(values) < len(columns) else fields


def _by_label(dataset: Dataset, text: str) -> dict[str | None, str]:
    """The first of each label, since a later one may belong to an object within the record."""
    labelled = reversed(_LABELLED.findall(text))
    return {dataset.column_for(label): quoted or bare for label, quoted, bare in labelled}
