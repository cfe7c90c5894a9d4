"""When its records fail a whole file."""

from collections import Counter

import numpy as np

from careplus.cleaning.findings import Breach, Findings
from careplus.cleaning.judge import Judged
from careplus.cleaning.tally import Tally
from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError

# These say nothing against the file: a newer record replaced this one, or its parent is yet to come.
_NOT_THE_FILES_FAULT = ("unique", "lookup")


class Tolerance:
    """The dataset's `max_rejected_share`, and its rules that are set to fail.

    `weight` is how many records each of the file's own stands for, where the share is of more than this file.
    """

    def __init__(self, dataset: Dataset, weight: float = 1) -> None:
        self.dataset, self.weight = dataset, weight

    def note(self, chunk: Judged, found: Findings) -> None:
        """Sees each finding that is reported."""

    def check_failure(self, chunk: Judged, found: Findings) -> None:
        """`found` is of a rule that is set to fail. Returns only if its records may be rejected instead."""
        raise FileError(
            f"line {np.min(found.lines)}: {found.breach.reason} The {found.breach.rule} rule is set to fail the file. "
            "Mend the record, or change the rule's action."
        )

    def check_file(self, tally: Tally) -> None:
        comma, point = tally.mark_lines
        if comma and point:
            raise FileError(
                f"line {comma} has a number with a decimal comma, or with points between its thousands, so the one on "
                f'line {point} is ambiguous. Set datasets.{self.dataset.name}.decimal_mark = "." or ",".'
            )
        self.check_share(tally)

    def check_share(self, tally: Tally) -> None:
        faults = self.faults(tally)
        if not self.is_too_many(faults, tally):
            return
        [(worst, count)] = faults.most_common(1)
        raise FileError(
            f"{faults.total():,} of {tally.read - tally.duplicates:,} records are rejected, over the limit of "
            f"{self.dataset.max_rejected_share:.0%}. The main cause ({count:,}, from line {tally.first_lines[worst]}): "
            f"{worst.reason} Mend the file or the rule, or raise datasets.{self.dataset.name}.max_rejected_share."
        )

    def faults(self, tally: Tally) -> Counter[Breach]:
        """The rejected records that count against the file."""
        rejects = {breach: count for breach, count in tally.breaches.items() if breach.action == "reject"}
        return Counter({breach: count for breach, count in rejects.items() if breach.rule not in _NOT_THE_FILES_FAULT})

    def is_too_many(self, faults: Counter[Breach], tally: Tally) -> bool:
        records = tally.read - tally.duplicates + tally.erased
        return faults.total() > self.dataset.max_rejected_share * self.weight * records


class AnyShare(Tolerance):
    """For the file in which ingestion gathers the rows that have no day: all of it may rightly be rejected."""

    def check_share(self, tally: Tally) -> None:
        pass


class LimitedLoss(Tolerance):
    """For a file that replaces a whole table: it also fails if it has lost too many of the rows before it."""

    def __init__(self, dataset: Dataset, rows_before: int) -> None:
        super().__init__(dataset)
        self.rows_before = rows_before

    def check_share(self, tally: Tally) -> None:
        super().check_share(tally)
        assert self.dataset.source
        if self.rows_before - tally.read - tally.erased > self.dataset.source.max_lost_share * self.rows_before:
            raise FileError(
                f"has {tally.read:,} records, and the snapshot before it had {self.rows_before:,}, so those rows stay. "
                f"Send the whole file or, if the loss is intended, run: careplus replay {self.dataset.name} "
                "--confirm-loss"
            )
