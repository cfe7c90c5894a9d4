"""How a raw file moves between stages. Every move is one compare-and-swap, so any of them may be repeated or race.

READY -> (STARTING) -> PROCESSING -> PROCESSED | FAILED | SUPERSEDED | SET_ASIDE | REMOVED, and back to READY when
the file or the rules change, a lease runs out, or an operator replays it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from careplus.clock import Clock, utc_now
from careplus.declarations.datasets import Dataset
from careplus.lake import Lake
from careplus.pipeline.entry import MAX_ATTEMPTS, NO_VERSION, Entry, Stage
from careplus.pipeline.ledger import Ledger
from careplus.pipeline.raw import RawFile
from careplus.pipeline.units import find_raw, units_of

# After MAX_ATTEMPTS a file is FAILED, but a long outage may yet end, so it gets a last few tries a day apart.
LAST_CHANCES = 3


def has_last_chance(entry: Entry) -> bool:
    return entry.was_given_up and entry.attempts < MAX_ATTEMPTS + LAST_CHANCES


class Stages:
    def __init__(self, lake: Lake, clock: Clock = utc_now, *, shows_progress: bool = True) -> None:
        self.lake, self.ledger, self.clock = lake, Ledger(lake, shows_progress=shows_progress), clock

    def notice(self, dataset: Dataset, name: str) -> Entry | None:
        """Take note of what is in raw now, whatever an event said. Returns the entry if the file needs work."""
        return self.notice_all(dataset, [name]).get(name)

    def notice_all(self, dataset: Dataset, names: Iterable[str]) -> dict[str, Entry]:
        raw = {name: find_raw(self.lake, dataset, name) for name in names}
        latest: dict[str, Entry | None] = {}

        def observe(name: str, entry: Entry | None) -> Entry | None:
            latest[name] = self.observed(dataset, name, raw[name], entry)
            return latest[name]

        self.ledger.change(dataset.name, raw, observe)
        return {name: entry for name, entry in latest.items() if entry and entry.stage == "READY"}

    def observed(self, dataset: Dataset, name: str, raw: RawFile | None, entry: Entry | None) -> Entry | None:
        """The entry as it should be, given the raw file as it is. Writes nothing."""
        now = self.clock()
        if entry and entry.is_claimed(now):
            return entry  # Its worker looks at raw again when it ends.
        if entry is None:
            return self._new(dataset, raw) if raw and now >= units_of(dataset).due_at(raw) else None
        if raw is None:
            if entry.stage == "REMOVED":
                return entry
            if entry.version != NO_VERSION:
                return self.ready(entry, version=NO_VERSION, size=0)
        elif entry.version != raw.version:
            about_the_old_one = {
                "superseded_by": None,
                "opening": None,
                "is_loss_confirmed": False,
                "is_set_aside": False,
            }
            return self.ready(entry, version=raw.version, rules=dataset.rules_id, size=raw.size, **about_the_old_one)
        elif entry.rules != dataset.rules_id:
            return self.ready(entry, rules=dataset.rules_id)
        if entry.is_leased:
            return self.retried(entry, "its worker stopped without finishing")
        if has_last_chance(entry) and now - entry.changed_at >= timedelta(days=1):
            return self.moved(entry, "READY")
        return entry

    def replay(self, dataset: Dataset, files: Iterable[RawFile], *, confirm_loss: bool = False) -> list[Entry]:
        by_name = {raw.name: raw for raw in files}

        def again(name: str, entry: Entry | None) -> Entry | None:
            if entry and entry.is_claimed(self.clock()):
                return None
            entry = self.ready(entry) if entry else self._new(dataset, by_name[name])
            return replace(entry, is_loss_confirmed=True) if confirm_loss else entry

        return self.ledger.change(dataset.name, by_name, again)

    def set_aside(self, dataset: Dataset, names: Iterable[str], *, undo: bool = False) -> list[Entry]:
        """Due, so that their rows are removed or, with `undo`, loaded again. A file that a worker has is left."""

        def mark(name: str, entry: Entry | None) -> Entry | None:
            entry = self.observed(dataset, name, find_raw(self.lake, dataset, name), entry)
            if entry is None or entry.is_claimed(self.clock()):
                return None
            return self.ready(entry, is_set_aside=not undo)

        return self.ledger.change(dataset.name, names, mark)

    def start(self, dataset: Dataset, names: Iterable[str], worker: str, lease: timedelta) -> list[Entry]:
        """Reserve READY files for a worker that is yet to boot. This counts as their attempt."""

        def reserve(name: str, entry: Entry | None) -> Entry | None:
            if entry is None or entry.stage != "READY":
                return None
            return self.leased(entry, "STARTING", worker, lease)

        return self.ledger.change(dataset.name, names, reserve)

    def release(self, dataset: Dataset, is_dead: Callable[[Entry], bool], cause: str, **facts: Any) -> list[Entry]:
        """Free the files of a worker that is known to be dead. Each has used an attempt."""
        return self._free(dataset, is_dead, lambda entry: self.retried(entry, cause, **facts))

    def give_back(self, dataset: Dataset, is_idle: Callable[[Entry], bool], cause: str) -> list[Entry]:
        """Free the files of a worker that was stopped or never began, as if it had not taken them."""

        def as_before(entry: Entry) -> Entry:
            return self.retried(replace(entry, attempts=entry.attempts - 1), cause, may_kill_runs=entry.may_kill_runs)

        return self._free(dataset, is_idle, as_before)

    def restore_superseded(self, entries: dict[str, Entry]) -> None:
        """A superseded file counts again once the file that took its place has gone, or has no rows to show."""
        restored = []
        for entry in entries.values():
            if entry.stage == "SUPERSEDED":
                successor = entries.get(entry.superseded_by or "")
                is_gone = successor is None or successor.version == NO_VERSION
                if is_gone or (successor and successor.stage == "FAILED" and not successor.has_result):
                    restored.append((entry, self.superseded(entry, None)))
        self.ledger.swap(restored)

    def report_failures(self, dataset: Dataset, notify: Callable[[list[Entry]], object]) -> None:
        """Tell of each failure once. A crash between telling and noting it tells again, rather than never."""
        entries = self.ledger.entries(dataset.name).values()
        if unnotified := [entry for entry in entries if entry.stage == "FAILED" and not entry.notified]:
            notify(unnotified)
            self.ledger.swap((entry, replace(entry, notified=True)) for entry in unnotified)

    def ready(self, entry: Entry, **facts: Any) -> Entry:
        """Due afresh, with all its attempts before it."""
        afresh = {"attempts": 0, "error": None, "notified": False, "may_kill_runs": False, "missing_columns": ()}
        return self.moved(entry, "READY", **afresh, **facts)

    def superseded(self, entry: Entry, successor: str | None) -> Entry:
        """Due, so that its outputs are removed or, with no successor, written again."""
        return self.ready(entry, superseded_by=successor)

    def leased(self, entry: Entry, stage: Stage, worker: str, lease: timedelta) -> Entry:
        """Taking a READY file uses an attempt. Taking one that was reserved has used it already."""
        attempts = entry.attempts + 1 if entry.stage == "READY" else entry.attempts
        return replace(self.moved(entry, stage, attempts=attempts), worker=worker, lease_until=self.clock() + lease)

    def retried(self, entry: Entry, cause: str, *, may_kill_runs: bool = False) -> Entry:
        """After an attempt that came to nothing: READY, or FAILED if that was its last."""
        if entry.attempts < MAX_ATTEMPTS:
            return self.moved(entry, "READY", error=cause, may_kill_runs=may_kill_runs)
        fix = f"Mend the cause, then run: careplus replay {entry.dataset} --file {entry.source_file}"
        error = f"Gave up after {entry.attempts} attempts: {cause.rstrip('.')}. {fix}"
        return self.moved(entry, "FAILED", error=error, may_kill_runs=may_kill_runs)

    def moved(self, entry: Entry, stage: Stage, **facts: Any) -> Entry:
        return replace(entry, stage=stage, changed_at=self.clock(), worker=None, lease_until=None, **facts)

    def _free(self, dataset: Dataset, chosen: Callable[[Entry], bool], freed: Callable[[Entry], Entry]) -> list[Entry]:
        def free(name: str, entry: Entry | None) -> Entry | None:
            return freed(entry) if entry and entry.is_leased and chosen(entry) else None

        leased = [name for name, entry in self.ledger.entries(dataset.name).items() if entry.is_leased]
        return self.ledger.change(dataset.name, leased, free)

    def _new(self, dataset: Dataset, raw: RawFile) -> Entry:
        return Entry(dataset.name, raw.name, raw.day, "READY", self.clock(), raw.version, dataset.rules_id, raw.size)
