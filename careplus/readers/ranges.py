"""Reading one plain file as ranges of whole records, so that each can be read on another machine.

Only a reading from the top can be sure where a record starts. So each range guesses its own start from the text just
before it, and finds where it ends. A guess is proven when the range before it ends there; else it is made again.
"""

import codecs
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from io import BufferedReader, BytesIO
from typing import BinaryIO, NamedTuple

from careplus.declarations.datasets import Dataset
from careplus.readers import ZIP_SIGNATURES, text_chunks
from careplus.readers.arrays import count_lines
from careplus.readers.records import Chunk, Origin
from careplus.readers.stream import BLOCK_BYTES, GZIP_SIGNATURE, Cuts, Cutter, ending_in_line_break

# More than any reader looks at to tell a file's layout.
_TOP_BYTES = 2 * 2**20
_GUESS_BYTES = 2**20


class CannotSplitError(Exception):
    """The file must be read from its top, in one piece."""


class Range(NamedTuple):
    """Whole records, from byte `start` up to `end`. `line_breaks` is how many they hold."""

    start: int
    end: int
    line_breaks: int


@dataclass(frozen=True)
class RangeReader:
    """`open_at` gives some of the file's bytes. `first` is where its first record starts, on `first_line`."""

    open_at: Callable[[range], BinaryIO]
    size: int
    origin: Origin
    cutter: Cutter
    first: int
    first_line: int

    @classmethod
    def of(cls, dataset: Dataset, open_at: Callable[[range], BinaryIO], size: int, origin: Origin) -> "RangeReader":
        top = b"".join(_blocks(open_at, 0, _TOP_BYTES))
        is_utf8 = origin.is_extract or codecs.lookup(dataset.encoding).name.startswith("utf-8")
        if not is_utf8 or top.startswith((GZIP_SIGNATURE, *ZIP_SIGNATURES)):
            raise CannotSplitError("it is compressed, or is not UTF-8")
        chunks = text_chunks(dataset, origin, BufferedReader(BytesIO(top)), BLOCK_BYTES)
        if not isinstance(chunks, Cuts):
            raise CannotSplitError("its records are within one document")
        chunk = next(chunks)
        records = top.removeprefix(codecs.BOM_UTF8).split(b"\n", chunk.first_line - 1)[-1]
        # The reader closes the top with a line break.
        if not chunk.data or not (records + b"\n").startswith(chunk.data):
            raise CannotSplitError("its line ends are translated as it is read")
        return cls(open_at, size, origin, chunks.cutter, len(top) - len(records), chunk.first_line)

    def guess_start(self, near: int) -> int:
        """Where the range that reaches up to `near` probably ends."""
        if near - _GUESS_BYTES <= self.first:
            return self.find_range(self.first, near).end
        text = b"".join(_blocks(self.open_at, near - _GUESS_BYTES, near)).partition(b"\n")[2]
        return near - len(text) + self.cutter.boundary(text)

    def find_range(self, start: int, near: int) -> Range:
        """The whole records from `start`, which is that of one, as far as they lie before `near`."""
        end, line_breaks, text = start, 0, b""
        for chunk in self.cutter.cut(_blocks(self.open_at, start, near)):
            if b"\0" in chunk.data:
                raise CannotSplitError("it has NUL bytes, which a reader may drop")
            end, line_breaks, text = end + len(text), chunk.first_line - 1, chunk.data
        whole = text if near >= self.size else text[: self.cutter.boundary(text) if text else 0]
        return Range(start, end + len(whole), line_breaks + count_lines(whole))

    def chunks(self, within: Range, first_line: int) -> Iterator[Chunk]:
        for chunk in self.cutter.cut(ending_in_line_break(_blocks(self.open_at, within.start, within.end)), first_line):
            yield replace(chunk, origin=self.origin)


def _blocks(open_at: Callable[[range], BinaryIO], start: int, end: int) -> Iterator[bytes]:
    if start < end:
        with closing(open_at(range(start, end))) as stream:
            while start < end and (block := stream.read(min(BLOCK_BYTES, end - start))):
                start += len(block)
                yield block
