"""Readers turn a raw file into records of text fields.

Each format is a module with two functions. `chunks(dataset, blocks)` cuts a stream between records, which is
cheap and sequential. `parse(dataset, chunk)` does the rest, on any thread or machine.
"""

from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType
from typing import BinaryIO

from careplus.datasets import Dataset
from careplus.readers.records import Chunk, Records, check_record_sizes
from careplus.readers.stream import BLOCK_BYTES, read_blocks

__all__ = ["Chunk", "Records", "parse", "read_chunks"]

_MODULES = {"csv": "delimited", "log": "log", "fixed_width": "fixed_width", "jsonl": "json_lines"}


def read_chunks(dataset: Dataset, streams: Iterable[BinaryIO], block_bytes: int = BLOCK_BYTES) -> Iterator[Chunk]:
    """Reads the streams as one file, and closes them."""
    yield from _reader(dataset).chunks(dataset, read_blocks(dataset, streams, block_bytes))


def parse(dataset: Dataset, chunk: Chunk) -> Records:
    records: Records = _reader(dataset).parse(dataset, chunk)
    check_record_sizes(records)
    return records


def _reader(dataset: Dataset) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES[dataset.format]}")
