"""What erasures compare of a batch of records: their times, and the digests of their values and keys."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning.text import tidy, without
from careplus.cleaning.values import convert
from careplus.declarations.datasets import Dataset
from careplus.pipeline.erasure.erased import Erased, Rule
from careplus.readers.arrays import Mask, Numbers, damaged
from careplus.zones import instant_of

NO_DIGEST = 0
_NO_TIME = np.datetime64("NaT", "ms")


@dataclass(frozen=True)
class Batch:
    """Records as text, by column. `day` is their file's, and `is_dated_by_file` says that it tells their age."""

    fields: Mapping[str, pa.Array]
    count: int
    verbatim: Collection[str] = ()
    day: date | None = None
    is_dated_by_file: bool = False
    point_may_group_digits: bool = False


class Values:
    """Each is worked out when it is first asked for, and only once. Most batches match nothing, and need no times."""

    def __init__(self, dataset: Dataset, erased: Erased, batch: Batch) -> None:
        self.batch = batch
        self._dataset, self._erased = dataset, erased
        self._typed_columns: dict[str, pa.Array] = {}
        self._column_digests: dict[str, Numbers] = {}
        self._digested: list[tuple[pa.Array, Numbers]] = []

    @cached_property
    def times(self) -> Numbers:
        if self._dataset.event_time not in self.batch.fields:
            return np.full(self.batch.count, _NO_TIME)
        times = self._typed(self._dataset.event_time or "").cast(pa.timestamp("ms"), safe=False)
        as_numbers: Numbers = times.to_numpy(zero_copy_only=False)
        return as_numbers

    def matching(self, rule: Rule) -> Mask:
        if not rule.column:
            return self.is_in_time(rule)
        has_value: Mask = self.digests(rule.column) == rule.digest
        return has_value & self.is_in_time(rule) if has_value.any() else has_value

    def is_in_time(self, rule: Rule) -> Mask:
        batch, dataset, before = self.batch, self._dataset, np.datetime64(rule.before)
        is_file_old = batch.is_dated_by_file and batch.day is not None and np.datetime64(batch.day) < before
        event_time = dataset.columns.get(dataset.event_time or "")
        if rule.by_age and event_time and event_time.type == "timestamp":
            # The user named a day, which begins where the reports' days do.
            before = np.datetime64(instant_of(datetime.fromisoformat(rule.before), dataset.report_zone))
        in_time: Mask = np.where(np.isnat(self.times), is_file_old or not rule.by_age, self.times < before)
        return in_time

    def digests(self, column: str) -> Numbers:
        """Space around a value does not count, and neither does the letter case of an e-mail address."""
        if column not in self._column_digests:
            text = pc.utf8_trim_whitespace(self._typed(self._dataset.column_for(column) or column).cast(pa.string()))
            folded = pc.if_else(pc.match_substring(text, "@"), pc.utf8_lower(text), text)
            self._column_digests[column] = self._digests_of(folded)
        return self._column_digests[column]

    @cached_property
    def key_digests(self) -> Numbers:
        if not self._dataset.key:
            return np.zeros(self.batch.count, np.uint64)
        parts = [self._typed(name).cast(pa.string()) for name in self._dataset.key]
        return self._digests_of(pc.binary_join_element_wise(*parts, "\0"))

    def _typed(self, name: str) -> pa.Array:
        if name not in self._typed_columns:
            self._typed_columns[name] = self._convert(name)
        return self._typed_columns[name]

    def _convert(self, name: str) -> pa.Array:
        batch = self.batch
        if name not in batch.fields:
            return pa.nulls(batch.count, pa.string())
        text, column = batch.fields[name], self._dataset.columns[name]
        if (is_damaged := damaged(text)) is not None:
            text = without(text, is_damaged)
        if name not in batch.verbatim or column.type != "string":
            text = tidy(text)
        return convert(self._dataset, column, text, batch.point_may_group_digits, batch.day).values

    def _digests_of(self, text: pa.Array) -> Numbers:
        """Remembered by the text and not by its column, since a rule's column is often the key too."""
        for known_text, known_digests in self._digested:
            if known_text.equals(text):
                return known_digests
        encoded = without(text, pc.equal(text, "")).view(pa.binary()).dictionary_encode()
        distinct = np.frombuffer(self._erased.joined_digests(encoded.dictionary.to_pylist()), ">u8")
        digests: Numbers = np.append(distinct, np.uint64(NO_DIGEST))[encoded.indices.fill_null(-1).to_numpy()]
        self._digested.append((text, digests))
        return digests
