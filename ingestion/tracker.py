"""A source's date tracker: how far it has got, and what each of its raw files holds.

The lake is the truth. A note about a raw file counts only while the file has the etag that the note names, so a
tracker that is lost, stale or cut off by a crash costs some reading and never a wrong result.
"""

import json
import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from loguru import logger

from careplus.declarations.datasets import Dataset
from careplus.lake import Lake, Stored, layout
from careplus.settings import Settings
from ingestion.console import console_log
from ingestion.window import Span, Window


class Content(NamedTuple):
    """`amount` is rows for a table's day, and bytes for a file."""

    digest: str
    amount: int


class Cursor(NamedTuple):
    """Where a read of only the recent rows starts. It holds only for a run whose circumstances have this `stamp`."""

    stamp: str
    since: str


@dataclass
class Tracker:
    dataset: Dataset
    lake: Lake
    path: Path
    stored: dict[str, Stored]
    # The date that an operator wrote. It and the days before it are not pending.
    after: date | None = None
    through: date | None = None
    raw: dict[str, tuple[str, Content]] = field(default_factory=dict)
    # The source's files, each with its size and times when it was read.
    seen: dict[str, tuple[str, Content]] = field(default_factory=dict)
    cursor: Cursor | None = None
    # The saved tracker had notes of files in this lake.
    has_sent: bool = False

    @classmethod
    def load(cls, settings: Settings, dataset: Dataset) -> "Tracker":
        lake, prefix = settings.lake, layout.raw_prefix(dataset)
        stored = {item.key.removeprefix(prefix): item for item in lake.list(prefix)}
        path = settings.state_dir / f"{dataset.name}.tracker"
        tracker = cls(dataset, lake, path, stored)
        try:
            tracker._restore(path.read_text(encoding="utf-8-sig").strip())
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError, AttributeError):
            logger.warning(f"{path} is neither a tracker nor a date such as 2025-07-31. Rebuilding it from the lake.")
        return tracker

    @property
    def lost_raw(self) -> str | None:
        """What to tell the operator if this host has sent files to the lake, and the lake now has none of them."""
        if self.stored or not self.has_sent:
            return None
        return (
            f"{self.lake.url()} has none of the raw files that were sent to it. Check that it is mounted and has "
            "not moved: a new lake would lack the history, and take in records that were erased."
        )

    def save(self) -> None:
        """Whenever the run is killed, the file is the old one or the whole new one."""
        state = {"through": self.through, "after": self.after, "lake": self.lake.url(), "cursor": self.cursor}
        draft = self.path.with_name(f"{self.path.name}.draft")
        with draft.open("wb") as file:
            file.write(json.dumps(state | {"raw": self.raw, "seen": self.seen}, default=str).encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

    def span(self, window: Window, today: date) -> Span:
        assert self.dataset.source
        window = window.on(today)
        first = window.first or self.dataset.source.start or date.min
        first_new = max(first, self.after + timedelta(1)) if self.after and not window.first else first
        return Span(first, first_new, window.last(today), window)

    def content(self, name: str, measure: Callable[[BinaryIO], Content]) -> Content:
        """What a raw file holds, read from the lake if there is no note of it."""
        if name not in self.raw:
            with self.open(name) as stream:
                self.note(name, self.stored[name], measure(stream))
        return self.raw[name][1]

    def open(self, name: str) -> "closing[BinaryIO]":
        return closing(self.lake.open(self.stored[name].key, self.stored[name].etag))

    def note(self, name: str, stored: Stored, content: Content) -> None:
        self.stored[name] = stored
        self.raw[name] = (stored.etag, content)

    def _restore(self, text: str) -> None:
        with suppress(ValueError):
            self.after = self.through = min(date.fromisoformat(text), date.max - timedelta(1))
            return
        state = json.loads(text)
        if state["lake"] != self.lake.url():
            logger.warning(f"The tracker is of another lake, {state['lake']}. Rebuilding it from this one.")
            return
        raw, self.seen = _notes(state["raw"]), _notes(state["seen"])
        self.raw = {name: note for name, note in raw.items() if self._etag(name) == note[0]}
        self.has_sent = bool(raw)
        self.after, self.through = _day(state["after"]), _day(state["through"])
        self.cursor = Cursor(*state["cursor"]) if state.get("cursor") else None

    def _etag(self, name: str) -> str | None:
        return self.stored[name].etag if name in self.stored else None


def ask_for_lost_raw(settings: Settings, dataset: Dataset) -> str | None:
    """For commands that do not ingest. A lake that has vanished looks like a new one, except to this host's tracker."""
    with console_log(dataset.name):
        return Tracker.load(settings, dataset).lost_raw


def _notes(saved: dict[str, Any]) -> dict[str, tuple[str, Content]]:
    return {name: (tag, Content(*facts)) for name, (tag, facts) in saved.items()}


def _day(text: str | None) -> date | None:
    return date.fromisoformat(text) if text else None
