"""A sample file: its first text, to tell its format by, and its records as a draft reads them."""

import re
from dataclasses import dataclass, field, replace
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from careplus.clock import utc_now
from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from careplus.lake import layout
from careplus.readers import Chunk, Origin, read_chunks
from careplus.readers.archives.values import cell_text
from careplus.readers.archives.workbooks import open_sheets
from careplus.readers.archives.zips import data_members, open_zip
from careplus.readers.stream import decompressed, peek, read_blocks

SAMPLE_BYTES = 32 * 2**20
TOP_ROWS = 200
# A workbook is read some fifty times more slowly than text.
_WORKBOOK_SAMPLE_BYTES = 2 * 2**20
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Top:
    """The start of a file: `text`, or a workbook's `rows`. `parts` are the settings that pick it from several."""

    text: bytes = b""
    rows: list[list[str]] | None = None
    parts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """`opener` has the settings that say how to open the file."""

    path: Path
    opener: Dataset

    @property
    def day(self) -> date:
        return layout.day_in(self.path.name) or utc_now().date()

    @cached_property
    def top(self) -> Top:
        return _top(self.opener, self.path.open("rb"))

    def chunks(self, dataset: Dataset) -> tuple[list[Chunk], bool]:
        """As many as make a sample, and whether they are the whole file."""
        left = SAMPLE_BYTES if self.top.rows is None else _WORKBOOK_SAMPLE_BYTES
        found: list[Chunk] = []
        with self.path.open("rb") as stream:
            for chunk in read_chunks(dataset, [stream], _BLOCK_BYTES, Origin(self.day)):
                if left <= 0:
                    return found, False
                found.append(chunk)
                left -= len(chunk.data)
        return found, True


def _top(dataset: Dataset, stream: IO[bytes], is_member: bool = False) -> Top:
    with decompressed(stream) as content:
        if not content.peek(4).startswith(b"PK\x03\x04"):
            return Top(peek(read_blocks(dataset, content, _BLOCK_BYTES), SAMPLE_BYTES)[0])
        with open_zip(dataset, content) as archive:
            if "[Content_Types].xml" in archive.namelist():
                return _top_of_workbook(dataset, archive)
            members = [it for it in data_members(archive) if _is_named(it.filename, dataset.members or "*")]
            if not members or is_member:
                raise FileError("is a zip file with no member to read. Unzip it, or check --set members.")
            largest = max(members, key=lambda member: member.file_size)
            top = _top(dataset, archive.open(largest), is_member=True)
            # Numbers in a name are a date or a rotation, which the next file will not share.
            pattern = re.sub(r"[\[*?]", "?", largest.filename.rpartition("/")[2])
            pattern = re.sub(r"[-_.]?\d[\d_.-]*\d|[-_.]?\d", "*", pattern)
            return replace(top, parts=top.parts | {"members": pattern}) if len(members) > 1 else top


def _top_of_workbook(dataset: Dataset, archive: ZipFile) -> Top:
    """Of the sheet with the most cells at its top, so that a cover sheet is passed over."""
    tops = []
    with open_sheets(dataset, archive) as sheets:
        for sheet in sheets:
            if _is_named(sheet.name, dataset.sheets) if dataset.sheets else sheet.is_visible:
                cells = islice(sheet.rows(), TOP_ROWS)
                rows = [[cell_text(dataset, Column(), cell) if cell else "" for cell in row] for row in cells]
                tops.append(
                    Top(rows=[[" ".join(it.split()) for it in row] for row in rows], parts={"sheets": sheet.name})
                )
    if not tops:
        raise FileError("has no sheet to read. Check --set sheets.")
    largest = max(tops, key=lambda top: sum(bool(cell) for row in top.rows or () for cell in row))
    return largest if len(tops) > 1 else replace(largest, parts={})


def _is_named(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.lower().rpartition("/")[2], pattern.lower().rpartition("/")[2])
