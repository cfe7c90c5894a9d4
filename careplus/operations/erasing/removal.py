"""Carrying an erasure out. It is noted first and struck off last, so it can be killed at any point and run again."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

from careplus.declarations.datasets import Dataset
from careplus.exceptions import FileError
from careplus.lake import Lake, layout
from careplus.operations.erasing.copies import copies
from careplus.operations.erasing.search import Found
from careplus.operations.exporting import exporter_at
from careplus.operations.sites import Site
from careplus.pipeline.entry import Entry, without_result
from careplus.pipeline.erasure.erased import AUDIT_KEY, Erased
from careplus.pipeline.inbox import move_to_raw
from careplus.pipeline.stages import Stages
from careplus.pipeline.sweep import list_outputs
from careplus.pipeline.units import find_raw, units_of

# A new version of a raw file would lose these, and an erasure must not.
_KEPT_FACTS = ("is_set_aside", "superseded_by", "is_loss_confirmed")


def remove(site: Site, stages: Stages, dataset: Dataset, found: Found) -> int:
    """Returns how many records have left raw. The tables are whole again once the site has done its work."""
    lake, erased = stages.lake, found.erased
    _note_plan(stages, dataset, found)
    found.unreadable += move_to_raw(stages, dataset).errors
    for copy in copies(lake, dataset):
        if copy.identity in found.unmatched:
            continue
        # The search has reported each one that cannot be read.
        with suppress(FileError), copy.sifted(found.matcher) as sifted:
            if sifted.erased:
                copy.replace_with(sifted.path)
    _withdraw_results(stages, dataset, erased.entries)
    site.discard_answers()
    exported = exporter_at(site).discard_those_of(dataset.name)
    derived = [*units_of(dataset).output_prefixes(), layout.LOOKUPS, layout.LEDGER, layout.STATUS, layout.NOTICES]
    for prefix in (*derived, *filter(None, map(lake.key_of, exported))):
        for version in list(lake.earlier_versions(prefix)):
            lake.destroy(version)

    records = sum(erased.counts.values())
    _audit(lake, dataset, erased, records)
    erased.began, erased.counts, erased.entries = None, {}, {}
    erased.write(lake, dataset.name)
    return records


def _note_plan(stages: Stages, dataset: Dataset, found: Found) -> None:
    """What an erasure that was cut off has noted stays, since some of its records are no longer there to be found."""
    erased, entries = found.erased, stages.ledger.entries(dataset.name)
    erased.began = erased.began or stages.clock().isoformat()
    for name, count in found.counts.items():
        erased.counts[name] = max(count, erased.counts.get(name, 0))
        if name not in erased.entries:
            raw = find_raw(stages.lake, dataset, name)
            entry = stages.observed(dataset, name, raw, entries.get(name))
            facts: dict[str, Any] = {fact: getattr(entry, fact) for fact in _KEPT_FACTS if entry}
            if raw:
                arrived_at = (entry.as_it_arrived(raw) if entry else raw).modified
                facts |= {"erased": (entry.erased if entry else 0) + count, "arrived_at": arrived_at.isoformat()}
            erased.entries[name] = facts
    erased.write(stages.lake, dataset.name)


def _withdraw_results(stages: Stages, dataset: Dataset, kept: dict[str, dict[str, Any]]) -> None:
    """At once, and not by cleaning them again: that may fail, and a failed file keeps its earlier rows."""
    lake = stages.lake

    def withdrawn(name: str, entry: Entry | None) -> Entry | None:
        raw = find_raw(lake, dataset, name)
        entry = stages.observed(dataset, name, raw, entry)
        if entry is None:
            return None
        facts = without_result() | kept[name] | {"arrived_at": None}
        if raw and "arrived_at" in kept[name]:
            facts["arrived_at"] = datetime.fromisoformat(kept[name]["arrived_at"])
            facts |= {"version": raw.version, "sifted_version": raw.version, "size": raw.size}
        return stages.ready(entry, **facts)

    stages.ledger.change(dataset.name, kept, withdrawn)
    output_ids = {layout.output_id(layout.output_name(dataset, name)) for name in kept}
    for key in list_outputs(lake, dataset):
        if layout.output_id(key) in output_ids:
            lake.delete(key)
    notes = {layout.lookup_note_key(dataset, name) for name in kept}
    for key in notes.intersection(stored.key for stored in lake.list(layout.LOOKUPS)):
        lake.delete(key)


def _audit(lake: Lake, dataset: Dataset, erased: Erased, records: int) -> None:
    line = json.dumps({"at": f"{erased.began}Z", "dataset": dataset.name, "records": records}).encode() + b"\n"
    lake.update(AUDIT_KEY, lambda lines: None if lines and line in lines else (lines or b"") + line)
