"""A proposal from a file: tell its format, read it by a draft, type the columns, and try the result."""

from pathlib import Path

import pyarrow as pa

from careplus.cleaning.text import tidy, without
from careplus.exceptions import FileError, SettingError
from careplus.operations.proposals import delimited, json_records, logs
from careplus.operations.proposals.event_times import with_event_time
from careplus.operations.proposals.inference import Context, Observed, with_types
from careplus.operations.proposals.names import dataset_name
from careplus.operations.proposals.proposal import Keys, Proposal
from careplus.operations.proposals.samples import TOP_ROWS, Sample
from careplus.operations.proposals.trial import trial_notes
from careplus.readers import parse
from careplus.readers.arrays import damaged

_TOP_BYTES = 2**18


def propose_for_file(path: Path, name: str | None, settings: Keys, template: str | None = None) -> Proposal:
    """`settings` are the user's, and stay as they are. `template` is a log's, or the name of a ready one."""
    start = Proposal(dataset_name(name, path.name.partition(".")[0]), settings)
    sample = Sample(path, start.bare_dataset)
    for key, part in sample.top.parts.items():
        if key not in settings:
            note = f"The file has several {key}, and the largest is read. For others, add --set {key}=PATTERN."
            start = start.with_defaults(**{key: part}).with_notes(note)
    draft, text_columns = _draft(start, sample, template or settings.get("template"))
    observed, context = _observe(draft, sample, text_columns)
    proposal = with_types(draft, observed, context)
    if draft.dataset.format == "log":
        proposal = logs.finished(draft, proposal, observed)
    elif "key" not in settings:
        proposal = proposal.with_notes("No key is set. If a later row replaces an earlier one, set `key`.")
    proposal = with_event_time(proposal, observed, context)
    return proposal.with_notes(*trial_notes(proposal, sample))


def _draft(start: Proposal, sample: Sample, template: str | None) -> tuple[Proposal, set[str]]:
    """Also gives the columns that can only be text."""
    top, wanted = sample.top, start.settings.get("format")
    if top.rows is not None and any(map(any, top.rows)):
        return delimited.draft(start, top.rows)
    text = top.text[: top.text.find(b"\n", _TOP_BYTES) + 1 or None].replace(b"\0", b"")
    if not text.strip():
        raise FileError("is empty. Give a file that has records.")
    if b"\0" in top.text[:_TOP_BYTES].lstrip(b"\0")[:100]:
        raise FileError("is not UTF-8 text. If it is other text, add its encoding, as in --set encoding=utf-16.")
    if template:
        return logs.chosen_draft(start, template), set()
    if wanted == "fixed_width":
        raise SettingError("A fixed-width file does not show where its fields start. Declare `start` and `width`.")
    if wanted == "jsonl" or (wanted is None and json_records.is_json(text)):
        return json_records.draft(start, sample)

    return _table_or_log(start, text, is_named_as_table=bool({".csv", ".tsv"} & set(sample.path.suffixes)))


def _table_or_log(start: Proposal, text: bytes, is_named_as_table: bool) -> tuple[Proposal, set[str]]:
    wanted, decoded = start.settings.get("format"), text.decode(errors="replace")
    must_be_table = wanted == "csv" or "header" in start.settings
    rows = None if wanted == "log" else delimited.table_rows(start, decoded)
    if not must_be_table and not (rows and (is_named_as_table or delimited.has_header(rows))):
        log = logs.ready_draft(start, text)
        if not log and (derived := logs.derived_draft(start, text)):
            # A table with no header has times too, but neither levels nor brackets.
            is_surely_log = "level" in derived.columns or "[" in derived.settings["template"]
            log = derived if is_surely_log or not (rows or is_named_as_table) else None
        if log:
            return log, set()
    if rows:
        return delimited.draft(start, rows)
    if must_be_table or (is_named_as_table and wanted is None):
        return delimited.draft(start, [[line.strip('" ')] for line in decoded.splitlines()[:TOP_ROWS] if line])
    raise FileError(
        "is not JSON, a table, or a log in a usual form. "
        "For a log, give its template, as in --template '{time} {level} {message}'."
    )


def _observe(draft: Proposal, sample: Sample, text_columns: set[str]) -> tuple[dict[str, Observed], Context]:
    dataset = draft.dataset
    records = [parse(dataset, chunk) for chunk in sample.chunks(dataset)[0]]
    observed = {}
    for name, keys in draft.columns.items():
        values = pa.concat_arrays([it.fields.get(name, pa.nulls(len(it.spans), pa.string())) for it in records])
        if (unsound := damaged(values)) is not None:
            values = without(values, unsound)
        is_text = name in text_columns or "max_bytes" in keys
        declared = {"type": keys["type"]} if "type" in keys else None
        observed[name] = Observed(tidy(values), is_text, declared)
    point_may_group = any(it.point_may_group_digits or it.mark_lines.decimal_comma for it in records)
    return observed, Context(sample.day, point_may_group)
