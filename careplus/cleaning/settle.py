"""Settle what only a whole file can show: its duplicates, one row for each key, and whether the file fails."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from careplus.cleaning.findings import Breach, Findings, describe, findings
from careplus.cleaning.judge import Judged
from careplus.cleaning.repeats import Repeats
from careplus.cleaning.tally import Tally
from careplus.cleaning.tolerance import Tolerance
from careplus.declarations.datasets import Dataset
from careplus.declarations.metrics import word_columns
from careplus.readers.arrays import Mask


class Outputs(Protocol):
    def add_chunk(self, chunk: Judged, is_loaded: Mask) -> None: ...

    def add_findings(self, found: Findings) -> None: ...


def settle(
    dataset: Dataset, chunks: Iterable[tuple[Judged, Repeats]], outputs: Outputs, tolerance: Tolerance, erased: int = 0
) -> Tally:
    """Hands each chunk's rows and findings to `outputs`. FileError if the file fails."""
    tally = Tally(erased=erased, words={name: Counter() for name in word_columns(dataset)})
    for chunk, (is_distinct, is_replaced) in chunks:
        is_loaded = is_distinct & ~chunk.rejected
        all_findings = chunk.findings
        if is_replaced.any():
            all_findings = [*all_findings, _replaced(dataset, chunk, is_replaced)]
            if dataset.key_action != "warn":
                is_loaded &= ~is_replaced
        for found in _reported(chunk, all_findings, is_distinct, is_loaded, tolerance):
            tally.add(found)
            tolerance.note(chunk, found)
            outputs.add_findings(found)
        tally.add_rows(chunk, is_distinct, is_loaded)
        outputs.add_chunk(chunk, is_loaded)
    tolerance.check_file(tally)
    return tally


def _reported(
    chunk: Judged, all_findings: list[Findings], is_distinct: Mask, is_loaded: Mask, tolerance: Tolerance
) -> Iterator[Findings]:
    """A duplicate has no finding, a rejected record has one, and a loaded record has all of its own."""
    unreported = is_distinct.copy()
    for found in all_findings:
        if found.breach.action == "fail":
            tolerance.check_failure(chunk, found)
            found = replace(found, breach=replace(found.breach, action="reject"))
        if found.breach.action == "reject":
            found = found.among(unreported)
            if found.rows is not None:
                unreported[found.rows] = False
        else:
            found = found.among(is_loaded)
        if len(found.lines):
            yield found


def _replaced(dataset: Dataset, chunk: Judged, is_replaced: Mask) -> Findings:
    key = ", ".join(dataset.key)
    breach = Breach("unique", key, dataset.key_action, f"A later record in the file has the same {key}.")
    rows = np.flatnonzero(is_replaced)
    fields = {name: chunk.rows[name].take(rows) for name in dataset.stored_columns}
    return findings(breach, rows, chunk.lines[rows], describe(fields))
