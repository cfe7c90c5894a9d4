"""Choose which members of a zip file, or sheets of a workbook, are the dataset's, and read them as one file."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import BinaryIO, cast
from zipfile import ZipFile, ZipInfo

from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from careplus.readers.archives.zips import data_members, is_workbook, open_zip
from careplus.readers.arrays import count_lines
from careplus.readers.records import Chunk, UnfitError

# Reads one stored file, of any kind.
ReadStream = Callable[[BinaryIO, int], Iterator[Chunk]]

_SMALL_BLOCK_BYTES = 2**14
_MAX_NAMES_SHOWN = 8
# Parts after the first have their lines numbered on from a multiple of this, so that a position tells its part.
_LINES_PER_PART = 10_000_000


@dataclass(frozen=True)
class _Part:
    name: str
    # Takes the size of a block.
    chunks: Callable[[int], Iterator[Chunk]]
    is_visible: bool = True


def chunks(dataset: Dataset, stream: BinaryIO, block_bytes: int, read: ReadStream, is_member: bool) -> Iterator[Chunk]:
    """`read` reads a member. `is_member` says that the stream is one itself, and so may only be a workbook."""
    with open_zip(dataset, stream) as archive:
        if is_workbook(archive):
            yield from _workbook_chunks(dataset, archive, block_bytes)
        elif "META-INF/manifest.xml" in archive.namelist():
            raise FileError("is an OpenDocument file. Save it as .xlsx, or as CSV.")
        elif is_member:
            raise FileError("is a zip file within a zip file. Send the inner one.")
        else:
            parts = [_Part(it.filename, partial(_member_chunks, read, archive, it)) for it in data_members(archive)]
            yield from _chosen_chunks(dataset, "member", dataset.members, parts, block_bytes)


def _member_chunks(read: ReadStream, archive: ZipFile, member: ZipInfo, block_bytes: int) -> Iterator[Chunk]:
    with archive.open(member) as stream:
        yield from read(cast(BinaryIO, stream), block_bytes)


def _workbook_chunks(dataset: Dataset, archive: ZipFile, block_bytes: int) -> Iterator[Chunk]:
    # Imported here, since a zip of text has no use for them.
    from careplus.readers.archives.sheets import sheet_chunks
    from careplus.readers.archives.workbooks import open_sheets

    with open_sheets(dataset, archive) as sheets:
        parts = [_Part(sheet.name, partial(sheet_chunks, dataset, sheet), sheet.is_visible) for sheet in sheets]
        yield from _chosen_chunks(dataset, "sheet", dataset.sheets, parts, block_bytes)


def _chosen_chunks(
    dataset: Dataset, kind: str, pattern: str | None, parts: list[_Part], block_bytes: int
) -> Iterator[Chunk]:
    setting = f"datasets.{dataset.name}.{kind}s"
    if not parts:
        raise FileError(f"has no {kind}s. Send it again.")
    notes: tuple[str, ...] = ()
    if pattern is not None:
        chosen = [part for part in parts if _is_named(part, pattern)]
        if not chosen:
            raise FileError(f"has no {kind} that matches {setting}. It has {_names(parts)}.")
    else:
        chosen, left_out = _choose(dataset, kind, parts)
        if not chosen:
            raise FileError(
                f"has several {kind}s, and it is not clear which hold {dataset.name}: {_names(parts)}. "
                f'Set {setting} to a name, or to a pattern such as "*".'
            )
        if left_out:
            notes = (f"These {kind}s are not read: {_names(left_out)}. To choose, set {setting}.",)

    offset = 0
    for part in chosen:
        if offset:
            notes += (f"Line 1 of the {kind} {part.name[:100]!r} is counted as line {offset + 1}.",)
        with _naming(kind, part):
            for chunk in part.chunks(block_bytes):
                yield replace(chunk, first_line=offset + chunk.first_line, warnings=(*notes, *chunk.warnings))
                notes = ()
        last_line = offset + chunk.first_line + count_lines(chunk.data)
        offset = (last_line // _LINES_PER_PART + 1) * _LINES_PER_PART


def _is_named(part: _Part, pattern: str) -> bool:
    names = (part.name.lower(), part.name.lower().rpartition("/")[2])
    return any(name == pattern.lower() or fnmatchcase(name, pattern.lower()) for name in names)


def _choose(dataset: Dataset, kind: str, parts: list[_Part]) -> tuple[list[_Part], list[_Part]]:
    """The parts to read, of which there are none if that is not clear, and those to warn of."""
    if len(parts) == 1:
        return parts, []
    if dataset.format != "csv" or dataset.header is not True:
        # With no header to go by, only the numbered pieces of one file belong together, as app.log and app.log.1 do.
        data = [part for part in parts if not re.search(r"(?i)(?:^|/)(?:readme|licen[cs]e)[^/]*$", part.name)]
        names = {re.sub(r"\.gz$|[\W\d_]", "", part.name) for part in data}
        return (
            (data, [part for part in parts if part not in data]) if len(names) == 1 and kind == "member" else ([], [])
        )

    columns = {part: _declared_columns(kind, part) if part.is_visible else frozenset() for part in parts}
    fullest = max(columns.values(), key=len)
    # One that has most of the columns may be an older export or another table. Only the user knows which.
    if not fullest or any(found != fullest and 2 * len(found) > len(fullest) for found in columns.values()):
        return [], []
    return [part for part in parts if columns[part] == fullest], [part for part in parts if columns[part] != fullest]


def _declared_columns(kind: str, part: _Part) -> frozenset[str]:
    """Those that the part's header names."""
    with _naming(kind, part):
        try:
            layout = next(part.chunks(_SMALL_BLOCK_BYTES)).header
        except UnfitError as error:
            return error.columns
    return frozenset(filter(None, layout.header.columns))


@contextmanager
def _naming(kind: str, part: _Part) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        error.args = (f"{kind} {part.name[:100]!r}: {error}",)
        raise


def _names(parts: Iterable[_Part]) -> str:
    names = [repr(part.name[:100]) for part in parts]
    more = f" and {len(names) - _MAX_NAMES_SHOWN} more" if len(names) > _MAX_NAMES_SHOWN else ""
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + more
