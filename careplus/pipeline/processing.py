"""Processing one raw file: claim it, clean it, replace exactly its own outputs, and record the result.

`process` does it all in one process. Spark, and a local run of many files, call the same steps from several:
`claim`, `chunks`, `Judge`, `clean`, then `conclude`.
"""

import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from careplus.cleaning.digests import Digest, fast_digest
from careplus.cleaning.judge import Judge, Judged
from careplus.cleaning.personal import key_id
from careplus.cleaning.tally import Tally
from careplus.cleaning.threads import judge_in_threads
from careplus.cleaning.together import judge_together
from careplus.cleaning.tolerance import Tolerance
from careplus.declarations.config import Config
from careplus.declarations.datasets import Dataset
from careplus.declarations.schema import stored_types
from careplus.exceptions import CarePlusError, FileError, SettingError, describe_error
from careplus.lake import Stored, layout
from careplus.pipeline.cleaned import Claim, Cleaned, clean
from careplus.pipeline.entry import Entry, Stage, new_revision, without_result
from careplus.pipeline.lookups import Note, lookup_values, parents_stamp
from careplus.pipeline.notices.holds import MissingColumnsError, hold_for_missing_columns
from careplus.pipeline.notices.rewrites import kept_of_earlier_versions
from careplus.pipeline.stages import Stages
from careplus.pipeline.units import find_raw, units_of
from careplus.readers import Chunk
from careplus.readers.stream import check_size

LEASE = timedelta(minutes=20)

Upload = Callable[[Cleaned], dict[str, Stored]]


class Decision(NamedTuple):
    """What is to become of a claimed file's entry."""

    claim: Claim
    change: Callable[[Entry], Entry]


@dataclass(frozen=True)
class Processor:
    stages: Stages
    config: Config
    hash_key: bytes | None = None
    # Called with the new outputs' keys before the result is recorded; AWS registers their partitions here.
    on_publish: Callable[[Dataset, list[str]], object] | None = None
    digest: Digest = fast_digest
    # The last lookup values, by dataset and the state of its parents, so that a run's files share one reading.
    _known: dict[tuple[str, str | None], dict[str, Any]] = field(default_factory=dict, repr=False, compare=False)

    def process(self, dataset: Dataset, name: str, lease: timedelta = LEASE) -> Entry | None:
        """Returns the file's new entry, or None if it needed no work or another worker has it.

        The entry is READY if the file should be tried again: the cause may pass, or it changed meanwhile.
        """
        claim = self.claim(dataset, name, lease)
        return self.finish(claim, self.judged(claim)) if claim else None

    def claim(
        self, dataset: Dataset, name: str, lease: timedelta = LEASE, started_as: str | None = None
    ) -> Claim | None:
        """`started_as` also takes a file that `Stages.start` reserved under that worker's name."""
        return next(iter(self.claim_all(dataset, [name], lease, started_as)), None)

    def claim_all(
        self, dataset: Dataset, names: Iterable[str], lease: timedelta = LEASE, started_as: str | None = None
    ) -> list[Claim]:
        """In the order of `names`, with one write for each page of the ledger."""
        stages, worker = self.stages, started_as or uuid.uuid4().hex
        found = {name: find_raw(stages.lake, dataset, name) for name in names}

        def take(name: str, entry: Entry | None) -> Entry | None:
            entry = stages.observed(dataset, name, found[name], entry)
            if entry and (entry.stage == "READY" or (entry.stage, entry.worker) == ("STARTING", worker)):
                return stages.leased(entry, "PROCESSING", worker, lease)
            return entry

        ours = {it.source_file: it for it in stages.ledger.change(dataset.name, found, take) if it.worker == worker}
        parents = parents_stamp(stages.ledger, dataset) if ours else None
        return [
            Claim(dataset, ours[name], raw and ours[name].as_it_arrived(raw), parents)
            for name, raw in found.items()
            if name in ours
        ]

    def chunks(self, claim: Claim) -> Iterator[Chunk]:
        if claim.raw and claim.needs_cleaning:
            check_size(claim.dataset, claim.raw.size)
            yield from units_of(claim.dataset).chunks(self.stages.lake, claim.raw)

    def judge(self, dataset: Dataset) -> Judge:
        state = (dataset.name, parents_stamp(self.stages.ledger, dataset))
        if state not in self._known:
            self._known.clear()
            self.check_hash_key(dataset)
            self._known[state] = lookup_values(self.stages.ledger, self.config, dataset)
        return Judge(dataset, self.hash_key, self._known[state], self.digest)

    def judged(self, claim: Claim) -> Iterator[Judged]:
        yield from judge_in_threads(self.judge(claim.dataset), self.chunks(claim))

    def each_judged(self, claims: Sequence[Claim]) -> list[Iterable[Judged]]:
        """As `judged` of each of one dataset's small files."""
        dataset = claims[0].dataset
        if len(claims) > 1 and all(layout.is_extract(dataset, claim.entry.source_file) for claim in claims):
            # A file that cannot be read raises again in its own turn.
            with suppress(CarePlusError, OSError):
                files = [list(islice(self.chunks(claim), 2)) for claim in claims]
                are_single = all(len(chunks) == 1 for chunks in files)
                if are_single and (together := judge_together(self.judge(dataset), [chunk for [chunk] in files])):
                    return [[judged] for judged in together]
        return [self.judged(claim) for claim in claims]

    def tolerance(self, claim: Claim) -> Tolerance:
        assert claim.raw
        # This judge only finds the keys of other files, for which no lookup matters.
        judge = Judge(claim.dataset, self.hash_key, {}, self.digest)
        return units_of(claim.dataset).tolerance(self.stages.ledger, claim.entry, claim.raw, judge)

    def clean(self, claim: Claim, judged: Iterable[Judged], folder: Path) -> Cleaned:
        return clean(claim, judged, self.tolerance(claim), folder, self.stages.clock())

    def finish(self, claim: Claim, judged: Iterable[Judged]) -> Entry | None:
        """Settle, publish and record. `judged` is the file's chunks in order, and any error of theirs is the file's."""
        with ExitStack() as held:
            return self.conclude(
                claim, lambda: self.clean(claim, judged, Path(held.enter_context(tempfile.TemporaryDirectory())))
            )

    def upload(self, cleaned: Cleaned) -> dict[str, Stored]:
        return {key: self.stages.lake.upload(key, path) for key, path in cleaned.files.items()}

    def conclude(self, claim: Claim, cleaning: Callable[[], Cleaned], upload: Upload | None = None) -> Entry | None:
        """Publish and record what `cleaning` gives, or raises. `upload` is for outputs that are on other machines."""
        [outcome] = self.record([self.decide(claim, cleaning, upload)])
        return outcome

    def decide(self, claim: Claim, cleaning: Callable[[], Cleaned], upload: Upload | None = None) -> Decision:
        """The first half of `conclude`. The file's outputs are then in place, and it is still claimed."""
        stages = self.stages
        try:
            stage, facts = self._outcome(claim, cleaning, upload or self.upload)
        except SettingError as error:
            # The file is not to blame, so it keeps all its attempts.
            cause = str(error)
            self._change([Decision(claim, lambda entry: stages.retried(stages.ready(entry), cause))])
            raise
        except Exception as error:  # Whatever it was, it must not hold up other files or go unrecorded.
            cause = describe_error(error)[:1000]
            return Decision(claim, lambda entry: stages.retried(entry, cause))
        return Decision(claim, lambda entry: stages.moved(entry, stage, **facts))

    def record(self, decisions: Sequence[Decision]) -> list[Entry | None]:
        """The second half, for some files of one dataset."""
        names = [decision.claim.entry.source_file for decision in decisions]
        recorded = self._change(decisions)
        # If a file changed while we held it, its event was turned away. So look at it again.
        recorded |= self.stages.notice_all(decisions[0].claim.dataset, names)
        return [recorded.get(name) for name in names]

    def _outcome(self, claim: Claim, cleaning: Callable[[], Cleaned], upload: Upload) -> tuple[Stage, dict[str, Any]]:
        dataset, raw, lake = claim.dataset, claim.raw, self.stages.lake
        if raw is None or not claim.needs_cleaning:
            Note(dataset, claim.entry).drop(lake)
            stage: Stage = "SET_ASIDE" if claim.entry.is_set_aside else "SUPERSEDED"
            return stage if raw else "REMOVED", self._withdraw(claim)
        cleaned = cleaning()
        try:
            if cleaned.error:
                raise cleaned.error
            hold_for_missing_columns(self.stages.ledger, dataset, claim.entry, cleaned.tally)
        except FileError as error:
            facts = {} if self._may_keep_outputs(dataset, claim.entry) else self._withdraw(claim)
            facts["missing_columns"] = error.columns if isinstance(error, MissingColumnsError) else ()
            cause = units_of(dataset).located(raw, str(error))
            return "FAILED", facts | {"error": cause, "parents": cleaned.note.keep(lake, claim.parents, failed=True)}
        facts = self._publish(claim, cleaned.tally, partial(upload, cleaned))
        facts |= {"gone": cleaned.gone, "parents": cleaned.note.keep(lake, claim.parents)}
        facts |= {"source_day": raw.day, "version": raw.version, "size": raw.size, "arrived_at": raw.modified}
        facts |= {"seconds": round(cleaned.seconds, 3), "result_version": raw.version}
        return "PROCESSED", facts | kept_of_earlier_versions(dataset, claim.entry, facts)

    def _publish(self, claim: Claim, tally: Tally, write: Callable[[], dict[str, Stored]]) -> dict[str, Any]:
        """Put what `write` writes in place of the unit's outputs, and return what its entry should say of them."""
        dataset = claim.dataset
        return {
            **tally.facts(),
            **new_revision(),
            "outputs": self._replace_outputs(claim, write),
            "rules": dataset.rules_id,
            "columns": stored_types(dataset),
            "personal": dataset.personal,
            "hash_key_id": self._hash_key_id(dataset),
            "processed_at": self.stages.clock(),
            "error": None,
            "opening": None,
        }

    def _withdraw(self, claim: Claim) -> dict[str, Any]:
        self._replace_outputs(claim, dict)
        return without_result() | {"rules": claim.dataset.rules_id, "error": None}

    def _replace_outputs(self, claim: Claim, write: Callable[[], dict[str, Stored]]) -> dict[str, tuple[str, int]]:
        lake = self.stages.lake
        self._check_lease(claim)
        written = write()
        if self.on_publish:
            self.on_publish(claim.dataset, list(written))
        for key in claim.entry.outputs.keys() - written.keys():
            lake.delete(key)
        return {key: (stored.etag, stored.size) for key, stored in written.items()}

    def _hash_key_id(self, dataset: Dataset) -> str | None:
        return key_id(self.hash_key) if dataset.hashes else None

    def check_hash_key(self, dataset: Dataset) -> None:
        """Hashes made with two keys would neither join nor de-duplicate."""
        if ours := self._hash_key_id(dataset):
            for other in self.config.datasets.values():
                entries = self.stages.ledger.entries(other.name).values() if other.hashes else ()
                if any(it.stage == "PROCESSED" and it.hash_key_id not in (None, ours) for it in entries):
                    raise SettingError(
                        f"CAREPLUS_HASH_KEY is not the key that {other.name} was hashed with. "
                        "Put that one back, or hash everything anew with: careplus replay --all"
                    )

    def _may_keep_outputs(self, dataset: Dataset, entry: Entry) -> bool:
        """A failed file's earlier output stays, unless it shows what is now personal or no longer fits the table."""
        return not entry.outputs or (entry.fits(dataset) and entry.hash_key_id == self._hash_key_id(dataset))

    def _check_lease(self, claim: Claim) -> None:
        entry = self.stages.ledger.get(claim.dataset.name, claim.entry.source_file)
        if entry is None or entry.worker != claim.entry.worker:
            raise CarePlusError("another worker has taken over")

    def _change(self, decisions: Sequence[Decision]) -> dict[str, Entry]:
        by_name = {decision.claim.entry.source_file: decision for decision in decisions}

        def if_ours(name: str, entry: Entry | None) -> Entry | None:
            claim, change = by_name[name]
            return change(entry) if entry and entry.worker == claim.entry.worker else None

        changed = self.stages.ledger.change(decisions[0].claim.dataset.name, by_name, if_ours)
        return {entry.source_file: entry for entry in changed}
