"""The ledger: what has become of each raw file.

It is JSON Lines objects, called pages, that are changed by compare-and-swap, so workers need no lock. A dataset's
month is usually one page: see ledger_pages.py. The objects under status/ mirror it for people who browse the bucket.
"""

import heapq
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, groupby

from careplus.lake import Lake, layout
from careplus.pipeline.entry import Entry
from careplus.pipeline.ledger_pages import Page, day_of_page, month_of_page, page_key, path_of_page

Change = Callable[[str, Entry | None], Entry | None]


class Ledger:
    """Without `shows_progress`, status/ has a file only once it is at rest or has an error."""

    def __init__(self, lake: Lake, *, shows_progress: bool = True) -> None:
        self.lake, self._shows_progress = lake, shows_progress

    def entries(self, dataset: str) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for key in self._keys(dataset):
            for entry in self._read(key).entries():
                found.setdefault(entry.source_file, entry)
        return found

    def months_until(self, dataset: str, name: str) -> Iterator[Iterator[Entry]]:
        """This file's month, then each month before it: their entries, the newest first, read as they are taken.

        Entries of days after this file's may be left out.
        """
        own_day = day_of_page(page_key(dataset, name, depth=1))
        keys = sorted((key for key in self._keys(dataset) if day_of_page(key) <= own_day), key=day_of_page)
        for _, of_month in groupby(reversed(keys), month_of_page):
            *days, first = (list(of_day) for _, of_day in groupby(of_month, day_of_page))
            overflow = chain.from_iterable(map(self._newest_first, days))
            yield heapq.merge(self._newest_first(first), overflow, key=lambda entry: entry.order, reverse=True)

    def get(self, dataset: str, name: str) -> Entry | None:
        page = _find(self._read, dataset, name, depth=0)
        return page.get(name) if page else None

    def change(self, dataset: str, names: Iterable[str], change: Change) -> list[Entry]:
        """Apply `change` to each file's present entry, and return those that it changed.

        It returns None to leave an entry alone, and runs again if another writer came first.
        """
        changed, waiting, depth = [], list(names), 0
        while waiting:
            pages = defaultdict(list)
            for name in waiting:
                pages[page_key(dataset, name, depth)].append(name)
            waiting = []
            for members in pages.values():
                done, passed_down = self._change_page(dataset, depth, members, change)
                changed += done
                waiting += passed_down
            depth += 1
        return changed

    def swap(self, pairs: Iterable[tuple[Entry, Entry]]) -> list[Entry]:
        """Put the second entry of each pair in place of the first, unless that has changed since it was read."""
        by_dataset: dict[str, dict[str, tuple[Entry, Entry]]] = defaultdict(dict)
        for before, after in pairs:
            by_dataset[before.dataset][before.source_file] = (before, after)

        def if_unchanged(name: str, entry: Entry | None) -> Entry | None:
            if entry is None:
                return None
            before, after = by_dataset[entry.dataset][name]
            return after if entry == before else None

        return [entry for dataset, names in by_dataset.items() for entry in self.change(dataset, names, if_unchanged)]

    def mirror(self, dataset: str, entries: dict[str, Entry]) -> None:
        """Mend status/ after a crash or a race between two writers."""
        present = {item.key for item in self.lake.list(f"{layout.STATUS}{dataset}/")}
        wanted = {entry.status_key: entry for entry in entries.values() if self._is_shown(entry)}
        for key in wanted.keys() - present:
            self._show(wanted[key])
        for key in present - wanted.keys():
            self.lake.delete(key)

    def _change_page(self, dataset: str, depth: int, names: list[str], change: Change) -> tuple[list[Entry], list[str]]:
        """Returns the entries that it changed, and the names that belong on a page below this one."""
        key = page_key(dataset, names[0], depth)
        changes: list[tuple[Entry | None, Entry]] = []
        passed_down: list[str] = []

        def apply(content: bytes | None) -> bytes | None:
            changes.clear()
            passed_down.clear()
            page, read_below = Page(content, self.lake.url(key)), cache(self._read)
            for name in names:
                before = page.get(name)
                if before is None and (page.is_full or _is_below(read_below, dataset, name, depth)):
                    passed_down.append(name)
                elif (after := change(name, before)) and after != before:
                    page.put(after)
                    changes.append((before, after))
            return page.content() if changes else None

        self.lake.update(key, apply)
        for before, after in changes:
            self._show_change(before, after)
        return [after for _, after in changes], passed_down

    def _show_change(self, before: Entry | None, after: Entry) -> None:
        if before and (before.stage, before.error) == (after.stage, after.error):
            return
        if self._is_shown(after):
            self._show(after)
        if before and before.stage != after.stage:
            self.lake.delete(before.status_key)

    def _is_shown(self, entry: Entry) -> bool:
        return entry.stage != "REMOVED" and (self._shows_progress or entry.at_rest or bool(entry.error))

    def _show(self, entry: Entry) -> None:
        self.lake.write(entry.status_key, json.dumps(vars(entry), default=str, indent=1).encode())

    def _keys(self, dataset: str) -> list[str]:
        return sorted((page.key for page in self.lake.list(f"{layout.LEDGER}{dataset}/")), key=path_of_page)

    def _newest_first(self, keys: list[str]) -> list[Entry]:
        entries = (entry for key in keys for entry in self._read(key).entries())
        return sorted(entries, key=lambda entry: entry.order, reverse=True)

    def _read(self, key: str) -> Page:
        content, _ = self.lake.read(key) or (None, None)
        return Page(content, self.lake.url(key))


def _find(read: Callable[[str], Page], dataset: str, name: str, depth: int) -> Page | None:
    """The page that has a file's entry, from this depth down."""
    while True:
        page = read(page_key(dataset, name, depth))
        if name in page:
            return page
        if not page.is_full and not _is_below(read, dataset, name, depth):
            return None
        depth += 1


def _is_below(read: Callable[[str], Page], dataset: str, name: str, depth: int) -> bool:
    """Below a page that has room there are others only if it was damaged, and deleted."""
    return not read(page_key(dataset, name, depth + 1)).is_empty and bool(_find(read, dataset, name, depth + 1))
