"""What each shape of JSON record means for a dataset.

A shape is a record's text with marks in place of its values. A day's millions of records have few shapes, so
Python's JSON parser checks and reads each shape once. A value that was left in place is read here too.
"""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from careplus.readers.jsonl.paths import MAX_DEPTH, Meaning, Paths, meaning

# The marks for a string, and for a number, true, false or null.
STRING, BARE = 1, 2
SCALAR = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null|NaN|-?Infinity"

_TOKEN = re.compile(rf'"(?:[^"\\]++|\\.)*+"?(?P<key>[ \t\r\n]*+:)?|[\x01\x02]|{SCALAR}', re.DOTALL)
# Objects become tuples of pairs, so that a repeated key shows.
DECODER = json.JSONDecoder(strict=False, object_pairs_hook=tuple)
_CACHED_BYTES = 4096

# Text to put together: constants, and the numbers of a record's marks.
Template = tuple[bytes | int, ...]


@dataclass(frozen=True)
class Shape:
    """A column's value is that of one mark, a template, or None for a null.

    `extra` is every undeclared member, in a fixed order.
    """

    marks: int
    columns: dict[str, int | Template | None]
    extra: Template
    unknown: tuple[str, ...]
    # Undeclared values where a declared object may stand. They are news only if they are not null.
    scalars_for_objects: dict[str, int | Template | None]


def shape_of(paths: Paths, text: bytes) -> Shape | None:
    """None unless the text is one JSON object, within the depth limit, that gives no column twice."""
    trimmed = text.strip()
    if not (trimmed.startswith(b"{") and trimmed.endswith(b"}")):
        return None
    return (_cached_shape if len(text) <= _CACHED_BYTES else _shape)(paths, text)


def columns_named(paths: Paths, record: bytes) -> set[str]:
    shape = shape_of(paths, record)
    return set(shape.columns) if shape else set()


def unescaped(strings: bytes) -> list[str]:
    """The contents of JSON strings that commas part."""
    contents: list[str] = DECODER.decode(f"[{strings.decode(errors='surrogateescape')}]")
    return contents


def as_utf8(text: str) -> bytes:
    """What is not Unicode text stays invalid UTF-8, and is rejected as such."""
    return text.encode(errors="surrogatepass")


def as_written(mark: int, number: int) -> Template:
    """The JSON text of a record's value."""
    return (b'"', number, b'"') if mark == STRING else (number,)


def _shape(paths: Paths, text: bytes) -> Shape | None:
    values: list[Template] = []
    marks = 0

    def numbered(token: re.Match[str]) -> str:
        nonlocal marks
        if token["key"]:
            return token[0]
        if token[0] in "\x01\x02":
            values.append(as_written(ord(token[0]), marks))
            marks += 1
        else:
            if token[0].startswith('"'):
                DECODER.decode(token[0])
            values.append((token[0].encode(errors="surrogateescape"),))
        return f" {len(values) - 1} "

    try:
        record = DECODER.decode(_TOKEN.sub(numbered, text.decode(errors="surrogateescape")))
        if not isinstance(record, tuple) or _depth(record) > MAX_DEPTH:
            return None
        return Reading(paths, values).shape(record, marks)
    except (ValueError, RecursionError):
        return None


_cached_shape = lru_cache(maxsize=4096)(_shape)


def _depth(node: Any) -> int:
    if isinstance(node, int):
        return 0
    return 1 + max(map(_depth, node if isinstance(node, list) else (value for _, value in node)), default=0)


class Member(NamedTuple):
    """`in_record` is its path from the top of an envelope's record, if it is within one. `depth` counts keys."""

    path: str
    in_record: str | None
    node: Any
    depth: int = 1

    def below(self, key: str, node: Any) -> "Member":
        in_record = None if self.in_record is None else f"{self.in_record}.{key}" if self.in_record else key
        return Member(f"{self.path}.{key}", in_record, node, self.depth + 1)


class Reading:
    """Walks a parsed shape, whose leaves are indexes into `values`."""

    def __init__(self, paths: Paths, values: list[Template]) -> None:
        self.paths, self.values = paths, values
        self.candidates: dict[str, list[Member]] = {}
        self.undeclared: list[Member] = []

    def shape(self, record: Any, marks: int) -> Shape | None:
        for key, node in record:
            self._visit(Member(key, None, node), is_accounted_for=False)
        columns = {}
        for name, candidates in self.candidates.items():
            best, *rest = sorted(candidates, key=lambda member: self._meaning(member).rank)
            if rest and self._meaning(rest[0]).rank == self._meaning(best).rank:
                return None
            self.undeclared += rest
            columns[name] = self._value(best)
        self.undeclared.sort(key=lambda member: member.path)
        extra = [
            part for it in self.undeclared for part in (key_prefix(it.path), *self.text(it, is_loaded=False), b",")
        ]
        scalars_for_objects = {
            member.path: self._value(member)
            for member in self.undeclared
            if isinstance(member.node, int) and self._meaning(member).leads_on
        }
        unknown = tuple(member.path for member in self.undeclared if member.path not in scalars_for_objects)
        return Shape(marks, columns, joined(extra), unknown, scalars_for_objects)

    def _meaning(self, member: Member) -> Meaning:
        return meaning(self.paths, member.path, member.in_record or None)

    def _visit(self, member: Member, is_accounted_for: bool) -> None:
        """`is_accounted_for` says that an object around it is a column or is ignored, so it is not undeclared."""
        found = self._meaning(member)
        if found.is_records:
            member = member._replace(in_record="")
        if found.column:
            self.candidates.setdefault(found.column, []).append(member)
        is_accounted_for = is_accounted_for or bool(found.column) or found.is_ignored
        if (found.leads_on or found.is_records) and isinstance(member.node, tuple):
            for key, node in member.node:
                self._visit(member.below(key, node), is_accounted_for)
        elif not is_accounted_for:
            self.undeclared.append(member)

    def _value(self, member: Member) -> int | Template | None:
        if not isinstance(member.node, int):
            return joined(self.text(member, is_loaded=True))
        parts = self.values[member.node]
        for part in parts:
            if isinstance(part, int):
                return part
        [text] = parts
        assert isinstance(text, bytes)
        if text == b"null":
            return None
        return tuple(map(as_utf8, unescaped(text))) if text.startswith(b'"') else (text,)

    def text(self, member: Member, is_loaded: bool) -> list[bytes | int]:
        """Compact JSON with sorted keys. Text that is loaded lacks the members that are personal or ignored."""
        if isinstance(member.node, int):
            return list(self.values[member.node])
        if isinstance(member.node, list):
            items = [self.text(member._replace(node=node), is_loaded) for node in member.node]
            return [b"[", *_with_commas(items), b"]"]
        items = []
        for key, node in sorted(member.node, key=lambda pair: pair[0]):
            below = member.below(key, node)
            if not (is_loaded and self._is_hidden(below)):
                items.append([key_prefix(key), *self.text(below, is_loaded)])
        return [b"{", *_with_commas(items), b"}"]

    def _is_hidden(self, member: Member) -> bool:
        if not (self.paths.personal or self.paths.ignored):
            return False
        found = self._meaning(member)
        return found.column in self.paths.personal if found.column else found.is_ignored


def _with_commas(items: list[list[bytes | int]]) -> list[bytes | int]:
    return [part for item in items for part in (b",", *item)][1:]


def key_prefix(key: str) -> bytes:
    return as_utf8(json.dumps(key, ensure_ascii=False)) + b":"


def joined(parts: list[Any]) -> Template:
    """With each run of constants as one."""
    runs = groupby(parts, lambda part: isinstance(part, bytes))
    return tuple(part for is_constant, run in runs for part in ([b"".join(run)] if is_constant else run))
