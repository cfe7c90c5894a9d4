"""Readers turn a raw file into records of text fields. Each format is read by the module of its name."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from io import BufferedReader
from typing import BinaryIO, Protocol, cast

from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from careplus.readers.records import Chunk, Origin, Records, check_record_sizes
from careplus.readers.stream import block_bytes_for, check_size, decompressed, read_blocks

__all__ = ["Chunk", "Origin", "Reader", "Records", "parse", "read_chunks"]

_UNKNOWN_ORIGIN = Origin()
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


class Reader(Protocol):
    """The two functions that a format's module has."""

    def chunks(self, dataset: Dataset, blocks: Iterable[bytes]) -> Iterator[Chunk]:
        """Cut a file's UTF-8 text between records. This runs on one thread, so it must be cheap."""

    def parse(self, dataset: Dataset, chunk: Chunk) -> Records:
        """Split a chunk into fields. This runs on any thread or machine."""


def read_chunks(
    dataset: Dataset, streams: Iterable[BinaryIO], block_bytes: int | None = None, origin: Origin = _UNKNOWN_ORIGIN
) -> Iterator[Chunk]:
    """Reads the streams one after another, and closes them."""
    size = 0
    for stream in streams:
        for chunk in _stream_chunks(dataset, origin, stream, block_bytes or block_bytes_for(dataset)):
            size += len(chunk.data)
            check_size(dataset, size)
            yield replace(chunk, origin=origin)


def parse(dataset: Dataset, chunk: Chunk) -> Records:
    records = _reader(dataset).parse(dataset, chunk)
    check_record_sizes(records)
    return replace(records, warnings=(*chunk.warnings, *records.warnings))


def _stream_chunks(
    dataset: Dataset, origin: Origin, stream: BinaryIO, block_bytes: int, is_member: bool = False
) -> Iterator[Chunk]:
    """The content tells what kind of file it is. Its name does not count."""
    with decompressed(stream) as content:
        signature = content.peek(len(_OLD_WORKBOOK))
        if signature.startswith(ZIP_SIGNATURES):
            from careplus.readers import archives

            read_member = partial(_stream_chunks, dataset, _UNKNOWN_ORIGIN, is_member=True)
            yield from archives.chunks(dataset, content, block_bytes, read_member, is_member)
        elif signature.startswith(_OLD_WORKBOOK):
            raise FileError("is an .xls workbook, or has a password. Save it as .xlsx with no password, or as CSV.")
        else:
            yield from text_chunks(dataset, origin, content, block_bytes)


def text_chunks(dataset: Dataset, origin: Origin, content: BufferedReader, block_bytes: int) -> Iterator[Chunk]:
    """For content that is neither compressed nor an archive."""
    if origin.is_extract:
        from careplus.readers import csv

        # Ingestion writes UTF-8, whatever the dataset's other files have.
        blocks = read_blocks(replace(dataset, encoding="utf-8"), content, block_bytes)
        return csv.chunks(dataset, blocks, may_be_extract=True)
    return _reader(dataset).chunks(dataset, read_blocks(dataset, content, block_bytes))


def _reader(dataset: Dataset) -> Reader:
    """Imported on first use, so that a Lambda's cold start pays for one format."""
    return cast(Reader, import_module(f"{__name__}.{dataset.format}"))
