"""The key of a malformed record. It counts only where a key belongs, so another person's amount cannot pass for it."""

import csv
import re
from contextlib import suppress

import pyarrow as pa

from careplus.declarations.datasets import Dataset
from careplus.pipeline.erasure.erased import SHORTEST_CLUE
from careplus.readers import Chunk
from careplus.readers.csv.layout import Layout
from careplus.readers.fixed_width import character_places

# As in "id": 7, or TicketID=T7. A value with nothing after it may have been cut off.
# A label is tried only from a word's start, and a bare value is short, or a long run would take quadratic time.
_LABELLED = re.compile(r'(?<![\w.-])[.-]*+(\w[\w.-]*+)"?\s*[:=]\s*(?:"([^"]*)"|([^\s",;|{}\[\]]{1,256}+)(?=[\s,;|}]))')


def key_fields(dataset: Dataset, chunk: Chunk, texts: list[bytes]) -> dict[str, pa.Array]:
    """For each column of the key, its text in each record, or NULL where that cannot be told."""
    records = [_fields(dataset, chunk, text.decode(errors="replace")) for text in texts]
    return {name: pa.array([fields.get(name) for fields in records], pa.string()) for name in dataset.key}


def _fields(dataset: Dataset, chunk: Chunk, text: str) -> dict[str | None, str]:
    if isinstance(chunk.header, Layout):
        return _by_place(dataset, chunk.header, text)
    return _by_position(dataset, text) if dataset.format == "fixed_width" else _by_label(dataset, text)


def _by_position(dataset: Dataset, text: str) -> dict[str | None, str]:
    """What is left of a key that is cut off may be another person's."""
    spans = {name: character_places(dataset.columns[name]) for name in dataset.key}
    return {name: text[span.start : span.stop] for name, span in spans.items() if len(text) >= span.stop}


def _by_place(dataset: Dataset, layout: Layout, text: str) -> dict[str | None, str]:
    values: list[str] = []
    quote = '"' if layout.dialect.has_quoting else None
    with suppress(csv.Error):
        values = next(csv.reader(text.splitlines(), delimiter=layout.dialect.delimiter, quotechar=quote), [])
    columns = layout.header.columns[: layout.fields]
    if len(values) > len(columns) and columns[-1] in dataset.key and columns[0] not in dataset.key:
        values = values[-len(columns) :]  # The fields too many come before the key.
    fields = dict(zip(columns, values, strict=False))
    # A row that lacks fields may be a piece of torn text, which may well start with a small number.
    is_short = sum(len(fields.get(name, "")) for name in dataset.key) < SHORTEST_CLUE
    return {} if is_short and len(values) < len(columns) else fields


def _by_label(dataset: Dataset, text: str) -> dict[str | None, str]:
    """The first of each label, since a later one may belong to an object within the record."""
    labelled = reversed(_LABELLED.findall(text))
    return {dataset.column_for(label): quoted or bare for label, quoted, bare in labelled}
