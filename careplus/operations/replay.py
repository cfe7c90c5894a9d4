"""Which raw files an operator has asked to have processed, now or again."""

from collections.abc import Callable, Sequence
from datetime import date

from careplus.declarations.datasets import Dataset
from careplus.lake import Lake
from careplus.pipeline.entry import Entry
from careplus.pipeline.raw import RawFile
from careplus.pipeline.stages import Stages
from careplus.pipeline.units import list_raw


def chosen_files(
    lake: Lake, dataset: Dataset, covers: Callable[[Dataset, str, date], bool], troubled_only: bool
) -> list[RawFile]:
    entries = Stages(lake).ledger.entries(dataset.name)
    covered = [raw for raw in list_raw(lake, dataset).values() if covers(dataset, raw.name, raw.day)]
    return [raw for raw in covered if not troubled_only or _is_troubled(entries.get(raw.name))]


def make_due_now(lake: Lake, datasets: Sequence[Dataset]) -> int:
    """Mark READY each unit that is new or has changed, though its time has not come. Returns how many."""
    stages, due = Stages(lake), 0
    for dataset in datasets:
        entries, units = stages.ledger.entries(dataset.name), list_raw(lake, dataset)
        due += len(stages.replay(dataset, [raw for name, raw in units.items() if name not in entries]))
        for name in units.keys() & entries.keys():
            entry = stages.observed(dataset, name, units[name], entries[name])
            if entry and entry.stage == "READY" and stages.notice(dataset, name):
                due += 1
    return due


def _is_troubled(entry: Entry | None) -> bool:
    return bool(entry and (entry.reasons or entry.error or entry.load_error))
