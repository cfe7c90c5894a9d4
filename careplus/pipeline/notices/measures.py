"""The shares by which a file is compared with others, and with its own earlier versions."""

from collections.abc import Collection
from math import asin, sqrt
from typing import NamedTuple

from careplus.declarations.datasets import Dataset
from careplus.declarations.formats import FORMATS
from careplus.pipeline.entry import Entry

# A measure is named by REJECTED alone, or by one of the others and a column, as in "empty agent".
REJECTED = "rejected"
EMPTY, NULLED, UNLISTED = "empty", "nulled", "unlisted"


class Share(NamedTuple):
    part: int
    whole: int

    @property
    def value(self) -> float:
        return self.part / self.whole

    def rise_over(self, usual: "Share") -> float:
        """Cohen's h. Chance moves it by about 1 / sqrt(whole), whatever the share."""
        return 2 * (asin(sqrt(self.value)) - asin(sqrt(usual.value)))


def total(shares: Collection[Share]) -> Share:
    return Share(sum(share.part for share in shares), sum(share.whole for share in shares))


def rejected_share(entry: Entry) -> Share:
    return Share(entry.rejected, entry.read - entry.duplicates - entry.gone + entry.erased)


def empty_share(dataset: Dataset, entry: Entry, column: str) -> Share:
    """The rows in which the column is NULL. A file that lacks the column was held and accepted, and says nothing."""
    has_column = column in entry.filled if FORMATS[dataset.format].has_header else bool(entry.filled)
    rows = entry.loaded if has_column else 0
    return Share(rows - entry.filled.get(column, 0), rows)


def nulled_share(entry: Entry, column: str) -> Share:
    """The rows in which a rule has replaced the column's value by NULL."""
    nulled = 0
    for label, count in entry.reasons.items():
        if label.startswith("null ") and label.endswith(f" {column}"):
            nulled += count
    return Share(nulled, entry.loaded - entry.gone)


def shares_of(dataset: Dataset, entry: Entry) -> dict[str, Share]:
    """By measure."""
    shares = {REJECTED: rejected_share(entry)}
    for column in dataset.stored_columns:
        shares[f"{EMPTY} {column}"] = empty_share(dataset, entry, column)
        shares[f"{NULLED} {column}"] = nulled_share(entry, column)
    return shares
