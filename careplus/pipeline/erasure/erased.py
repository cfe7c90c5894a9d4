"""A dataset's list of what was erased. It holds salted digests, and no value in clear."""

import hashlib
import json
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from careplus.exceptions import LakeError
from careplus.lake import ABSENT, Lake, layout

AUDIT_KEY = f"{layout.ERASURES}audit.jsonl"
# A shorter value, such as a small number, would be found in any malformed record.
SHORTEST_CLUE = 4


@dataclass(frozen=True)
class Rule:
    """Matches the records from before a time, in ISO form, that have a value in a column. It may name no column.

    `clue` is the length and the digest of the value in lower case, by which it is found in a malformed record.
    A rule that is `by_age` dates a record with no time by its file. Any other takes that record.
    """

    before: str
    by_age: bool
    column: str = ""
    digest: int = 0
    clue: tuple[int, int] = (0, 0)


@dataclass
class Erased:
    salt: str = field(default_factory=lambda: secrets.token_hex(8))
    rules: list[Rule] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    # While an erasure is under way: when it began, and by raw file its records and what its entry must keep.
    began: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    etag: str = field(default=ABSENT, compare=False)

    @classmethod
    def read(cls, lake: Lake, dataset: str) -> "Erased":
        found = lake.read(_key(dataset))
        if found is None:
            return cls()
        try:
            saved = json.loads(found[0])
            rules = [Rule(clue=tuple(rule.pop("clue")), **rule) for rule in saved.pop("rules")]
            return cls(rules=rules, etag=found[1], **saved)
        except (ValueError, KeyError, TypeError) as error:
            fix = "Restore it. If you delete it, erased records come back from any source that has them."
            raise LakeError(f"{lake.url(_key(dataset))} is damaged. {fix}") from error

    def write(self, lake: Lake, dataset: str) -> None:
        """ConflictError if another erasure has written it meanwhile."""
        saved = {name: value for name, value in asdict(self).items() if name != "etag"}
        self.etag = lake.write(_key(dataset), json.dumps(saved).encode(), expect=self.etag)

    def digest(self, value: bytes) -> int:
        return int.from_bytes(self.joined_digests([value]))

    def joined_digests(self, values: Iterable[bytes]) -> bytes:
        """Eight bytes for each value, the most significant first."""
        # Copying a salted state is much quicker than salting a new one.
        salted, digests = hashlib.blake2b(digest_size=8, salt=self.salt.encode()), []
        for value in values:
            state = salted.copy()
            state.update(value)
            digests.append(state.digest())
        return b"".join(digests)

    def add(self, rule: Rule) -> None:
        """Of two rules that differ only in their time, the later says all."""
        alike = [it for it in self.rules if replace(it, before=rule.before) == rule]
        self.rules = [*(it for it in self.rules if it not in alike), max([rule, *alike], key=lambda it: it.before)]


def _key(dataset: str) -> str:
    return f"{layout.ERASURES}{dataset}.json"
