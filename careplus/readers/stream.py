"""From a stored file to chunks of whole records, in bounded memory."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from careplus.declarations.datasets import MB, Dataset
from careplus.declarations.formats import FORMATS
from careplus.exceptions import FileError
from careplus.readers.arrays import count_lines
from careplus.readers.records import MAX_RECORD_BYTES, Chunk, UnfitError, too_long

BLOCK_BYTES = 4 * 2**20
_MORE_BYTES_A_COLUMN, _MAX_BLOCK_BYTES = 2**17, 10 * 2**20
GZIP_SIGNATURE = b"\x1f\x8b"
# CloudWatch Logs gzips what it sends, and a delivery stream may gzip that again.
_MAX_GZIP_LAYERS = 2


def block_bytes_for(dataset: Dataset) -> int:
    """Each column of a chunk costs some time however few its rows are, so a wide table has larger chunks."""
    return min(BLOCK_BYTES + _MORE_BYTES_A_COLUMN * len(dataset.columns), _MAX_BLOCK_BYTES)


def check_size(dataset: Dataset, size: int) -> None:
    if size > dataset.max_file_mb * MB:
        raise FileError(
            f"is over the limit of {dataset.max_file_mb:,} MB for one file. "
            f"Split it, or raise datasets.{dataset.name}.max_file_mb."
        )


@contextmanager
def decompressed(stream: Any) -> Iterator[io.BufferedReader]:
    """The stream's content, whether or not it is gzipped. The stream is closed afterwards."""
    with stream:
        try:
            content = io.BufferedReader(stream)
            for _ in range(_MAX_GZIP_LAYERS):
                if content.peek(len(GZIP_SIGNATURE)).startswith(GZIP_SIGNATURE):
                    content = io.BufferedReader(pa.CompressedInputStream(content, "gzip"))
            yield content
        except OSError as error:
            # Arrow's complaints are bare OSErrors. Any other is the disk's or the network's, and may pass.
            if type(error) is not OSError or error.errno:
                raise
            raise FileError(f"is a damaged gzip file ({error}). Send it again.") from error


def read_blocks(dataset: Dataset, stream: io.BufferedReader, block_bytes: int) -> Iterator[bytes]:
    """The stream's text in UTF-8, ending with a line break."""
    size = 0
    try:
        for block in ending_in_line_break(_utf8_blocks(dataset, stream, block_bytes)):
            size += len(block)
            check_size(dataset, size)
            yield block
    except UnicodeError as error:
        raise UnfitError(f"is not {dataset.encoding} text. Set datasets.{dataset.name}.encoding.") from error


def ending_in_line_break(blocks: Iterable[bytes]) -> Iterator[bytes]:
    block = b"\n"
    for block in blocks:
        yield block
    if not block.endswith(b"\n"):
        yield b"\n"


def _utf8_blocks(dataset: Dataset, stream: io.BufferedReader, block_bytes: int) -> Iterator[bytes]:
    top = stream.peek(io.DEFAULT_BUFFER_SIZE)
    ends_lines_with_cr = b"\r" in top[:-1] and b"\n" not in top and not FORMATS[dataset.format].finds_own_line_ends
    if codecs.lookup(dataset.encoding).name.startswith("utf-8") and not ends_lines_with_cr:
        # Left as bytes, so that one damaged value costs its record and not the file.
        blocks = iter(lambda: stream.read(max(block_bytes, len(codecs.BOM_UTF8))), b"")
    else:
        # With no `newline`, the text layer turns each CR into LF.
        text = io.TextIOWrapper(stream, dataset.encoding, newline=None if ends_lines_with_cr else "")
        blocks = iter(lambda: text.read(block_bytes).encode(), b"")
    if first := next(blocks, b"").removeprefix(codecs.BOM_UTF8):
        yield first
    yield from blocks


def peek(blocks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, and all the blocks still unread."""
    blocks, first = iter(blocks), []
    length = 0
    while length < size and (block := next(blocks, None)) is not None:
        first.append(block)
        length += len(block)
    return b"".join(first)[:size], chain(iter(first), blocks)


def skip(blocks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The blocks without their first `size` bytes."""
    for block in blocks:
        if size < len(block):
            yield block[size:]
        size = max(0, size - len(block))


@dataclass(frozen=True)
class Cutter:
    """Cuts text between its records. `boundary` tells how much of some bytes is sure to be whole records.

    To be sure of a record, it may need to see `lookahead_bytes` past the record's start.
    """

    boundary: Callable[[bytes], int]
    header: Any = None
    max_record_bytes: int = MAX_RECORD_BYTES
    lookahead_bytes: int = MAX_RECORD_BYTES

    def cut(self, blocks: Iterable[bytes], line: int = 1) -> "Cuts":
        """At least one chunk. The text starts with a record, which is on this line of its file."""
        return Cuts(self, self._chunks(blocks, line))

    def _chunks(self, blocks: Iterable[bytes], line: int) -> Iterator[Chunk]:
        pending: list[bytes] = []
        size = unfinished = 0
        for block in blocks:
            # A file's closing line break joins what came before it. A very long record is searched again only when
            # its text has doubled, which keeps the time linear.
            is_worth_searching = unfinished <= MAX_RECORD_BYTES or size >= min(2 * unfinished, self.lookahead_bytes)
            if size and len(block) > 1 and is_worth_searching:
                data = b"".join(pending)
                if end := self.boundary(data):
                    chunk = Chunk(data[:end], line, self.header)
                    line += count_lines(chunk.data)
                    yield chunk
                pending = [data[end:]]
                size = unfinished = len(data) - end
                if unfinished > self.max_record_bytes + self.lookahead_bytes:
                    raise too_long(line, self.max_record_bytes)
            pending.append(block)
            size += len(block)
        yield Chunk(b"".join(pending), line, self.header)


@dataclass(frozen=True)
class Cuts(Iterator[Chunk]):
    """Chunks, with the cutter that can go on from any other record of their file."""

    cutter: Cutter
    chunks: Iterator[Chunk]

    def __next__(self) -> Chunk:
        return next(self.chunks)
