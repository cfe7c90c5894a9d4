"""Writing a change file: whole rows that are new or differ, and then the keys that have gone."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning.wall_times import as_wall_times
from careplus.declarations.datasets import CHANGE_HEADINGS
from careplus.declarations.schema import GONE
from careplus.lake import layout
from careplus.readers.arrays import Mask, Numbers, find, offsets_and_bytes
from ingestion.sources.database.change_log.comparison import Comparison
from ingestion.sources.database.change_log.recent import latest_credible
from ingestion.sources.database.change_log.rows import NO_TIME
from ingestion.sources.database.extract import csv_header, csv_lines
from ingestion.sources.database.spool import ExtractFile
from ingestion.sources.database.times import names_zone
from ingestion.survey import Request


def write_change_file(comparison: Comparison, sent_keys: Numbers, is_gone: Mask) -> ExtractFile:
    """`sent_keys` are in order. `is_gone` is of the index's keys."""
    request = comparison.request
    name = layout.change_name(request.dataset, _observed_at(request))
    file = ExtractFile(request.staging / name, csv_header([*comparison.describer.table.headings, *CHANGE_HEADINGS]))
    if len(sent_keys):
        for rows in comparison.rows_of(sent_keys):
            _add(file, rows["line"], b"", _changed_at(comparison, rows))
    _add_gone_keys(file, comparison, is_gone)
    return file


def _observed_at(request: Request) -> datetime:
    """Now, or else just after the last change file: their times rise strictly, even if the clock steps back."""
    earlier = (layout.observed_at(request.dataset, name) for name in request.tracker.stored)
    return max([request.now, *(time + timedelta(milliseconds=1) for time in earlier if time)])


def _changed_at(comparison: Comparison, rows: pa.RecordBatch) -> pa.Array:
    """The changed column, where it can be the time of this change: an edit may have left it as it was."""
    changed = rows["changed"].to_numpy()
    places, is_known = find(comparison.index["key"], rows["key"].to_numpy())
    before = np.full(len(rows), NO_TIME)
    before[is_known] = comparison.index["changed"][places[is_known]]
    has_moved = (changed > before) & (changed <= latest_credible(comparison.request.now))
    times = pa.array(changed, pa.timestamp("ms"), mask=~has_moved)
    # Like the source's own text, ours names a zone or does not. So a `timezone` that is set later reads both alike.
    dataset, describer = comparison.request.dataset, comparison.describer
    if describer.changed_index is not None:
        heading = describer.table.headings[describer.changed_index]
        if names_zone(dataset, heading, comparison.newest_change.text):
            return pc.binary_join_element_wise(times.cast(pa.string()), "Z", "")
    return as_wall_times(times, dataset.zone).cast(times.type).cast(pa.string())


def _add_gone_keys(file: ExtractFile, comparison: Comparison, is_gone: Mask) -> None:
    """The index has only a digest of each key, so its text comes from the raw file that has its last version."""
    index, describer = comparison.index, comparison.describer
    keys = index["key"][is_gone]
    is_written = np.zeros(len(keys), bool)
    for name in index.names_of(np.unique(index["raw_file"][is_gone]).tolist()):
        with comparison.request.tracker.open(name) as stream:
            for extracted in describer.read_extract(stream):
                rows = describer.describe(extracted.columns)
                places, is_wanted = find(keys, rows.keys)
                is_wanted[is_wanted] = ~is_written[places[is_wanted]]
                found, first_rows = np.unique(places[is_wanted], return_index=True)
                is_written[found] = True
                chosen = np.sort(np.flatnonzero(is_wanted)[first_rows])
                nothing = pa.nulls(len(chosen), pa.binary())
                only_keys = [
                    column.take(chosen) if place in describer.key_indexes else nothing
                    for place, column in enumerate(rows.columns)
                ]
                _add(file, csv_lines(only_keys), GONE.encode(), nothing)


def _add(file: ExtractFile, lines: pa.Array, change: bytes, changed_at: pa.Array) -> None:
    if len(lines):
        unended = pc.binary_replace_slice(lines, -1, 2**31 - 1, b"")
        ending = pc.binary_join_element_wise(changed_at.cast(pa.binary()).fill_null(b""), b"\n", b"")
        whole = pc.binary_join_element_wise(unended, change, ending, b",")
        file.add(offsets_and_bytes(whole)[1].data, len(whole))
        file.flush()
