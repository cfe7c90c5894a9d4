"""The accounting of one file: read = loaded + duplicates + rejected."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from careplus.cleaning.findings import Breach, Findings
from careplus.cleaning.judge import Judged
from careplus.cleaning.rules import commonest_values
from careplus.readers.arrays import Mask, as_mask
from careplus.readers.records import MAX_WARNINGS, MarkLines

_MAX_UNLISTED = 12
_MAX_WORDS = 50


@dataclass
class Tally:
    read: int = 0
    loaded: int = 0
    duplicates: int = 0
    # Records that the file had until they were erased. A share of the file is taken of them too.
    erased: int = 0
    breaches: Counter[Breach] = field(default_factory=Counter)
    first_lines: dict[Breach, int] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    # For each column that the file has, in how many loaded rows it is not NULL.
    filled: Counter[str] = field(default_factory=Counter)
    unlisted: dict[str, Counter[str]] = field(default_factory=dict)
    new_columns: dict[str, None] = field(default_factory=dict)
    # For each column that it is given, how many loaded rows have each of its commonest values.
    words: dict[str, Counter[str]] = field(default_factory=dict)
    mark_lines: MarkLines = field(default_factory=MarkLines)

    def add_rows(self, chunk: Judged, is_distinct: Mask, is_loaded: Mask) -> None:
        loaded = int(np.count_nonzero(is_loaded))
        self.read += len(is_distinct)
        self.duplicates += int(np.count_nonzero(~is_distinct))
        self.loaded += loaded
        self.warn(chunk.warnings)
        self.mark_lines = self.mark_lines.followed_by(chunk.mark_lines)
        self._note_new_columns(chunk.new_columns)
        for name in chunk.named:
            values = chunk.rows[name]
            nulls = values.null_count
            if nulls and loaded < len(is_loaded):
                nulls = int(np.count_nonzero(as_mask(values.is_null()) & is_loaded))
            self.filled[name] += loaded - nulls
        for name, values in chunk.unlisted.items():
            if counts := commonest_values(values, _MAX_UNLISTED):
                self.unlisted.setdefault(name, Counter()).update(counts)
        for name, words in self.words.items():
            values = chunk.rows[name] if loaded == len(is_loaded) else chunk.rows[name].filter(is_loaded)
            words.update(commonest_values(values, _MAX_WORDS))

    def add(self, found: Findings) -> None:
        self.breaches[found.breach] += len(found.lines)
        self.first_lines.setdefault(found.breach, int(found.lines[0]))
        if found.rows is None:  # Malformed records have no rows, so nothing else counts them.
            self.read += len(found.lines)

    def absorb(self, later: "Tally") -> None:
        """Adds the accounting of the file's next part."""
        self.read += later.read
        self.loaded += later.loaded
        self.duplicates += later.duplicates
        self.breaches.update(later.breaches)
        self.first_lines = later.first_lines | self.first_lines
        self.warn(tuple(later.warnings))
        self.mark_lines = self.mark_lines.followed_by(later.mark_lines)
        self.filled.update(later.filled)
        self._note_new_columns(tuple(later.new_columns))
        for ours, theirs in ((self.unlisted, later.unlisted), (self.words, later.words)):
            for name, counts in theirs.items():
                ours.setdefault(name, Counter()).update(counts)

    def _note_new_columns(self, headings: tuple[str, ...]) -> None:
        self.new_columns |= dict.fromkeys(headings[: max(0, MAX_WARNINGS - len(self.new_columns))])

    def warn(self, warnings: tuple[str, ...]) -> None:
        self.warnings |= dict.fromkeys(warnings[: max(0, MAX_WARNINGS - len(self.warnings))])

    def facts(self) -> dict[str, Any]:
        """`reasons` counts findings by "ACTION RULE COLUMN"."""
        actions: Counter[str] = Counter()
        reasons: Counter[str] = Counter()
        for breach, count in self.breaches.items():
            actions[breach.action] += count
            reasons[breach.label] += count
        return {
            "read": self.read,
            "loaded": self.loaded,
            "duplicates": self.duplicates,
            "rejected": actions["reject"],
            "nulled": actions["null"],
            "warned": actions["warn"],
            "reasons": dict(sorted(reasons.items())),
            "warnings": tuple(self.warnings),
            "filled": dict(self.filled),
            "unlisted": {name: dict(counts.most_common(_MAX_UNLISTED)) for name, counts in self.unlisted.items()},
            "new_columns": tuple(heading[:60] for heading in self.new_columns),
            "words": {name: dict(words.most_common(_MAX_WORDS)) for name, words in self.words.items() if words},
        }
