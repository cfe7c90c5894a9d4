"""Files in which far more records than usual are rejected, or lack a value."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from careplus.declarations.columns import TIME_TYPES
from careplus.declarations.datasets import Dataset
from careplus.declarations.watch import own_limit
from careplus.lake import layout
from careplus.pipeline.entry import Entry
from careplus.pipeline.notices.measures import (
    EMPTY,
    NULLED,
    REJECTED,
    Share,
    empty_share,
    nulled_share,
    rejected_share,
    total,
)
from careplus.pipeline.notices.notice import Kind, Notice
from careplus.pipeline.notices.past import SPREADS, Past, series_of, spread
from careplus.pipeline.notices.volume import is_whole

_PAST_FILES = 28
_FEW_FILES = 4
# The least rise that matters, as Cohen's h: from 0 to 6%, from 7% to 24%, or from 50% to 74%.
_LEAST_RISE = 0.5


class Jump(NamedTuple):
    """A share that is far above the usual one, in `files`: one file, or several that were written again."""

    files: list[Entry]
    share: Share
    usual: Share
    is_rewrite: bool = False

    def __str__(self) -> str:
        first, *others = self.files
        place = first.source_file + (f" and {len(others):,} more file(s)" if others else "")
        records = f"{self.share.part:,} of the {self.share.whole:,} records of {place}"
        usual = f"up from {self.usual.value:.0%}" if self.is_rewrite else f"where {self.usual.value:.0%} is usual"
        return f"{records} ({self.share.value:.0%}, {usual})"

    def notice(self, kind: Kind, message: str, subject: str = "") -> Notice:
        first = self.files[0]
        if self.is_rewrite:
            # A snapshot has a new day each night. Once accepted, it is raised again at another tenth of the records.
            return Notice(first.dataset, kind, message, subject, detail=f"{self.share.value:.1f}")
        return Notice(first.dataset, kind, message, subject, first.source_day, source_file=first.source_file)


Shares = list[tuple[Entry, Share]]
IsSuspect = Callable[[Share, Share, Sequence[Share]], bool]


def rejected_notices(dataset: Dataset, results: Sequence[Entry]) -> Iterator[Notice]:
    # Ingestion gathers in the undated file the rows that have no day, so all of it may rightly be rejected.
    undated = layout.day_name(dataset, None) if dataset.is_sent_by_day else None
    shares = [(it, rejected_share(it)) for it in results if it.source_file != undated or not it.rejected]
    for jump in _jumps(dataset, REJECTED, shares, _test(dataset.checks.rejected)):
        reasons = sum((Counter(entry.reasons) for entry in jump.files), Counter[str]())
        worst = next(label for label, _ in reasons.most_common() if label.startswith("reject "))
        rule, _, column = worst.removeprefix("reject ").partition(" ")
        cause = f"the {rule} rule of {column}" if column else "being malformed"
        yield jump.notice("rejected", f"{jump} were rejected, most of them for {cause}.")


def null_notices(dataset: Dataset, results: Sequence[Entry]) -> Iterator[Notice]:
    """A change file has only the rows that changed, so its NULLs say nothing. Ingestion watches a whole table's."""
    files = [
        entry for entry in results if is_whole(dataset, entry) and not layout.observed_at(dataset, entry.source_file)
    ]
    for name, column in dataset.stored_columns.items():
        if name in dataset.checks.skip_columns:
            continue
        is_suspect = _test(dataset.checks.nulls)
        if dataset.is_from_database or (dataset.key and column.type in TIME_TYPES):
            is_suspect = _only_if_emptied(is_suspect)
        jumps = _jumps(dataset, f"{EMPTY} {name}", [(it, empty_share(dataset, it, name)) for it in files], is_suspect)
        if dataset.is_from_database:
            nulled = [(entry, nulled_share(entry, name)) for entry in results]
            jumps += _jumps(dataset, f"{NULLED} {name}", nulled, _test(dataset.checks.nulls))
        for jump in {jump.files[0].source_file: jump for jump in jumps}.values():
            yield jump.notice("nulls", f"{name} is NULL in {jump}.", name)


def _jumps(dataset: Dataset, measure: str, shares: Shares, is_suspect: IsSuspect) -> list[Jump]:
    """The first file of each episode. A file is compared with those named like it, and the first such with all.

    The files that pass are then compared with their own earlier versions.
    """
    if not any(share.part for _, share in shares):
        return []
    jumps, passed = [], []
    of_all, by_series = Past[Share](_PAST_FILES), defaultdict[str, Past[Share]](lambda: Past(_PAST_FILES))
    for entry, share in shares:
        if not share.whole:
            continue
        own = by_series[series_of(entry)]
        past = own if own.items or dataset.is_stream else of_all
        usual = total(past.items)
        if not (share.part and past.items and is_suspect(share, usual, past.items)):
            own.add_usual(share)
            of_all.add_usual(share)
            passed.append((entry, share))
        elif is_suspect(Share(entry.standing.get(measure, share.part), share.whole), usual, past.items):
            if not past.is_in_episode:
                jumps.append(Jump([entry], share, usual))
            past.add_suspect(share)
        # Otherwise later files have mended it, and it is no part of the past.
    return jumps + _jumps_by_rewriting(measure, passed, is_suspect)


def _jumps_by_rewriting(measure: str, shares: Shares, is_suspect: IsSuspect) -> list[Jump]:
    """The files that were written again are taken together, since an accident may leave only a little in each."""
    rewritten = [(entry, share) for entry, share in shares if measure in entry.lowest]
    earlier = [Share(*entry.lowest[measure]) for entry, _ in rewritten]
    now, before = total([share for _, share in rewritten]), total(earlier)
    if now.part and is_suspect(now, before, earlier):
        return [Jump([entry for entry, _ in rewritten], now, before, is_rewrite=True)]
    return []


def _test(setting: bool | float) -> IsSuspect:
    limit = own_limit(setting)
    return _is_beyond_chance if limit is None else lambda share, usual, past: share.value > usual.value + limit


def _is_beyond_chance(share: Share, usual: Share, past: Sequence[Share]) -> bool:
    rise = share.rise_over(usual)
    if rise < _LEAST_RISE:
        return False
    # Records come in bursts, so files differ by more than chance alone. Few files cannot show by how much.
    burstiness = max(1.5 if len(past) < _FEW_FILES else 1, spread(it.rise_over(usual) * sqrt(it.whole) for it in past))
    return rise > SPREADS * burstiness * sqrt(1 / share.whole + 1 / usual.whole)


def _only_if_emptied(is_suspect: IsSuspect) -> IsSuspect:
    """For values that are filled in later, as a ticket's closing time is: the newest rows always lack more of them."""

    def is_emptied(share: Share, usual: Share, past: Sequence[Share]) -> bool:
        return share.value >= 0.95 and max(it.value for it in past) <= 0.5 and is_suspect(share, usual, past)

    return is_emptied
