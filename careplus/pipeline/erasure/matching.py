"""Which records a list of erasures matches."""

import re
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from careplus.declarations.columns import Column
from careplus.declarations.datasets import Dataset
from careplus.pipeline.erasure.erased import SHORTEST_CLUE, Erased, Rule
from careplus.pipeline.erasure.malformed import key_fields
from careplus.pipeline.erasure.values import NO_DIGEST, Batch, Values
from careplus.readers import Chunk, Records
from careplus.readers.arrays import Mask, Numbers, find

# A mark within an address, a name or a date joins two words into one, so jo.ann@example.com is not ann@example.com.
_WORD_START = re.compile(r"(?<!\w)(?<!\w[-.+@'])\S")
_MORE_OF_A_WORD = re.compile(r"[-.+@]?\w")


class Matcher:
    def __init__(self, declared: Dataset, erased: Erased) -> None:
        self.erased = erased
        # A rule may be about a column that is only in raw, so files are read as if it were declared.
        undeclared = [it.column for it in erased.rules if it.column and not declared.column_for(it.column)]
        added = dict.fromkeys(undeclared, Column()) if names_its_fields(declared) else {}
        self.dataset = replace(declared, columns=declared.columns | added)
        self._listed_keys = np.sort(np.array(erased.keys, np.uint64))
        # An erasure by age adds keys to these. By age, a malformed record goes by its file's day alone.
        self.keys = self._listed_keys

    def of_chunk(self, chunk: Chunk, records: Records) -> tuple[Mask, Mask]:
        """Which of its sound records match, and which of its malformed ones."""
        day = chunk.origin.day
        # A table's rows without a readable time have no age, whichever file they are in.
        is_dated = not chunk.origin.is_extract
        batch = Batch(
            records.fields, len(records.spans), records.verbatim, day, is_dated, records.point_may_group_digits
        )
        texts = records.malformed.text(chunk.data).to_pylist()
        has_value = np.array([self.of_text(text, day if is_dated else None) for text in texts], bool)
        has_key = find(self._listed_keys, self.keys_of_malformed(chunk, texts))[1]
        return self.of_batch(batch), has_value | has_key

    def keys_of_malformed(self, chunk: Chunk, texts: list[bytes]) -> Numbers:
        """Their digests, as far as they can be told."""
        if not texts or not self.dataset.key:
            return np.full(len(texts), NO_DIGEST, np.uint64)
        return self.values_of(Batch(key_fields(self.dataset, chunk, texts), len(texts))).key_digests

    def of_batch(self, batch: Batch) -> Mask:
        return self.of_values(self.values_of(batch))

    def of_values(self, values: Values) -> Mask:
        found = np.zeros(values.batch.count, bool)
        for column, rules in self._rules_by_column.items():
            for rule in _those_among(rules, values.digests(column)) if column else rules:
                found |= values.matching(rule)
        return found | find(self.keys, values.key_digests)[1] if len(self.keys) else found

    def of_text(self, text: bytes, day: date | None) -> bool:
        """For a record whose fields cannot be told apart: whether a value stands in it as whole words."""
        rules = [it for it in self.erased.rules if not it.by_age or (day and f"{day}T00:00:00" < it.before)]
        if any(not rule.column for rule in rules):
            return True
        clues, lowered = {rule.clue for rule in rules}, text.decode(errors="replace").lower()
        for length in {length for length, _ in clues if length >= SHORTEST_CLUE}:
            for word in _WORD_START.finditer(lowered):
                end = word.start() + length
                is_whole = end <= len(lowered) and not _MORE_OF_A_WORD.match(lowered, end)
                if is_whole and (length, self.erased.digest(lowered[word.start() : end].encode())) in clues:
                    return True
        return False

    def is_mentioned_in(self, path: Path) -> bool:
        """Whether a value that is being erased stands anywhere in a file. The list alone knows no value."""
        return False

    def values_of(self, batch: Batch) -> Values:
        return Values(self.dataset, self.erased, batch)

    @cached_property
    def _rules_by_column(self) -> dict[str, list[Rule]]:
        by_column: dict[str, list[Rule]] = {}
        for rule in self.erased.rules:
            by_column.setdefault(rule.column, []).append(rule)
        return by_column


def names_its_fields(dataset: Dataset) -> bool:
    """Whether a field that is not declared can be found in its files by name."""
    return dataset.format != "fixed_width" and dataset.header is not False


def _those_among(rules: list[Rule], digests: Numbers) -> list[Rule]:
    is_sought = np.isin(digests, np.array([rule.digest for rule in rules], np.uint64))
    found = set(digests[is_sought].tolist())
    return [rule for rule in rules if rule.digest in found]
