"""Finding what a request would erase. It changes nothing."""

import mmap
import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pyarrow as pa

from careplus.declarations.binding import suggest
from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError, SettingError
from careplus.lake import Lake
from careplus.operations.erasing.copies import Copy, Identity, copies
from careplus.pipeline.erasure.erased import SHORTEST_CLUE, Erased, Rule
from careplus.pipeline.erasure.matching import Matcher
from careplus.pipeline.erasure.values import NO_DIGEST, Batch, Values
from careplus.pipeline.units import raw_name
from careplus.readers import Chunk
from careplus.readers.arrays import Mask, Numbers, find
from careplus.readers.stream import BLOCK_BYTES

_END_OF_TIME = "9999-12-31T00:00:00"
_NO_KEYS = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Request:
    """With no column and no day, it asks only for what was erased before and has come back."""

    column: str = ""
    value: str = field(default="", repr=False)
    before: date | None = None


@dataclass(frozen=True)
class Unmatched:
    """What a search remembers of a copy that has nothing to erase, so that it need not be read again."""

    key_digests: Numbers
    has_mention: bool


@dataclass
class Found:
    """`erased` is the dataset's list with the request added, and `matcher` matches all that is to go."""

    erased: Erased
    matcher: Matcher
    # By unit of work: the records in raw, which are none if only an earlier version has any.
    counts: Counter[str] = field(default_factory=Counter)
    in_earlier_versions: int = 0
    # Files in which the value stands elsewhere too, and a sentence for each that cannot be searched.
    mentioning: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    unmatched: dict[Identity, Unmatched] = field(default_factory=dict)


def search(lake: Lake, dataset: Dataset, request: Request, now: datetime) -> Found:
    erased = Erased.read(lake, dataset.name)
    if not (request.column or request.before):
        if not erased.rules:
            raise SettingError("Say what to erase, with --where COLUMN=VALUE or --before DATE.")
        return _count(lake, dataset, erased, _Finder(dataset, erased), {})

    rule, trial = _rule(dataset, erased, request), deepcopy(erased)
    trial.add(rule)
    finder = _Finder(dataset, trial, rule, request.value)
    found = _count(lake, dataset, erased, finder, {})
    if request.column and not (finder.has_seen_column or dataset.column_for(request.column)):
        advice = suggest(request.column, dataset.columns)
        raise SettingError(f"{dataset.name} declares no column {request.column!r}, and no raw file has it. {advice}")

    # What a person does after they were erased is a new record, and loads.
    until = max(np.datetime64(now, "ms"), finder.latest + np.timedelta64(1, "ms"))
    erased.add(rule if rule.by_age else replace(rule, before=str(until)))
    keys = finder.found_keys()
    if not rule.by_age:
        erased.keys = sorted({*erased.keys, *keys.tolist()})
    matcher = _Finder(dataset, erased, None, request.value)
    matcher.keys = np.union1d(matcher.keys, keys)
    if not len(keys):
        return replace(found, matcher=matcher)
    # The trial's rule had no end in time, so only by one of these keys can a record match now that did not then.
    unmatched = {copy: it for copy, it in found.unmatched.items() if not find(keys, it.key_digests)[1].any()}
    return _count(lake, dataset, erased, matcher, unmatched)


def _rule(dataset: Dataset, erased: Erased, request: Request) -> Rule:
    if request.before and dataset.is_from_database and not dataset.event_time:
        raise SettingError(f"{dataset.name} has no event_time, so its rows have no age. Declare one.")
    before = datetime.combine(request.before, time()).isoformat() if request.before else _END_OF_TIME
    rule = Rule(before, bool(request.before), dataset.column_for(request.column) or request.column)
    if not rule.column:
        return rule
    reader = Matcher(dataset, Erased(erased.salt, [rule]))
    if rule.column not in reader.dataset.columns:
        raise SettingError(f"{dataset.name} has no column {rule.column!r}. {suggest(rule.column, dataset.columns)}")
    text = pa.array([request.value.encode(errors="surrogateescape")]).view(pa.string())
    [digest] = reader.values_of(Batch({rule.column: text}, 1)).digests(rule.column).tolist()
    if digest == NO_DIGEST:
        kind = reader.dataset.columns[rule.column].type
        raise SettingError(f"The value means NULL, or is not of the type {kind}, which {rule.column} has.")
    clue = request.value.strip().lower()
    return replace(rule, digest=digest, clue=(len(clue), erased.digest(clue.encode())))


def _count(
    lake: Lake, dataset: Dataset, erased: Erased, finder: "_Finder", unmatched: dict[Identity, Unmatched]
) -> Found:
    """Reads every copy but those that are known to be `unmatched`."""
    found = Found(erased, finder, unmatched=unmatched)
    for copy in copies(lake, dataset):
        try:
            records, has_mention = _read(copy, finder, unmatched)
        except FileError as error:
            version = f", version {copy.earlier.version_id}," if copy.earlier else ""
            found.unreadable.append(f"{lake.url(copy.key)}{version} {error}")
            continue
        if has_mention and copy.name not in found.mentioning:
            found.mentioning.append(copy.name)
        if not copy.is_current:
            found.in_earlier_versions += records
        if records and (unit := raw_name(dataset, copy.original_key)):
            found.counts[unit] += records if copy.is_current else 0
    return found


def _read(copy: Copy, finder: "_Finder", unmatched: dict[Identity, Unmatched]) -> tuple[int, bool]:
    """How many of its records match, and whether the value stands elsewhere in it. It adds to `unmatched`."""
    if known := unmatched.get(copy.identity):
        return 0, known.has_mention
    finder.seen_keys = [_NO_KEYS]
    with copy.sifted(finder) as sifted:
        if not sifted.erased:
            unmatched[copy.identity] = Unmatched(np.concatenate(finder.seen_keys), sifted.has_mention)
        return sifted.erased, sifted.has_mention


class _Finder(Matcher):
    """It knows the value in clear, and notes what `rule` matches: the records' keys, and the latest of their times.

    With a rule, `seen_keys` gathers the keys of all records, whether or not they match.
    """

    def __init__(self, dataset: Dataset, erased: Erased, rule: Rule | None = None, value: str = "") -> None:
        super().__init__(dataset, erased)
        self._rule, self._value = rule, value.strip().encode(errors="surrogateescape")
        self.has_seen_column = False
        self.latest = np.datetime64("1970-01-01", "ms")
        self.seen_keys, self._matched_keys, self._younger_keys = [_NO_KEYS], [_NO_KEYS], [_NO_KEYS]

    def of_values(self, values: Values) -> Mask:
        if self._rule:
            self._note(self._rule, values)
        return super().of_values(values)

    def keys_of_malformed(self, chunk: Chunk, texts: list[bytes]) -> Numbers:
        keys = super().keys_of_malformed(chunk, texts)
        if self._rule:
            self.seen_keys.append(keys)
        return keys

    def _note(self, rule: Rule, values: Values) -> None:
        batch = values.batch
        self.has_seen_column |= rule.column in batch.fields
        if self.dataset.key:
            self.seen_keys.append(values.key_digests)
        if rule.by_age and self.dataset.key:
            has_age = ~np.isnat(values.times) | batch.is_dated_by_file
            self._younger_keys.append(values.key_digests[has_age & ~values.is_in_time(rule)])
        is_matched = values.matching(rule)
        if is_matched.any():
            self.latest = np.append(values.times[is_matched & ~np.isnat(values.times)], self.latest).max()
            self._matched_keys.append(np.unique(values.key_digests[is_matched]))

    def found_keys(self) -> Numbers:
        """Those whose every version goes. By age, a key that has a younger version loses only the old ones."""
        spared = np.concatenate([*self._younger_keys, np.array([NO_DIGEST], np.uint64)])
        return np.setdiff1d(np.concatenate(self._matched_keys), spared)

    def is_mentioned_in(self, path: Path) -> bool:
        if len(self._value) < SHORTEST_CLUE or not path.stat().st_size:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            return _has_whole_words(text, self._value)


def _has_whole_words(text: mmap.mmap, value: bytes) -> bool:
    """In any letter case. The expression is slow, so it is kept for the few files that have the value at all."""
    blocks = (text[start : start + BLOCK_BYTES + len(value)] for start in range(0, len(text), BLOCK_BYTES))
    if not any(value.lower() in block.lower() for block in blocks):
        return False
    # The look back comes after the value, since the search is far faster when it starts with fixed text.
    whole_words = rb"%s(?<!\w.{%d})(?!\w)" % (re.escape(value), len(value))
    return re.search(whole_words, text, re.IGNORECASE | re.DOTALL) is not None
