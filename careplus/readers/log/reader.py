"""From a chunk of a log to records: entries with the lines that continue them, and what is left as malformed."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.declarations.datasets import Dataset
from careplus.readers.arrays import Mask, Numbers, holds, matches, slices, spread
from careplus.readers.log.entries import ABSENT, Entries
from careplus.readers.log.grammar import BLANK_LINE, STRICT_TRACE_LINE, TRACE_LINE, Grammar, any_at_start, grammar_of
from careplus.readers.log.matching import find_entries, is_plain_separator
from careplus.readers.log.misfits import TORN, added_text, misfits
from careplus.readers.log.page import Page
from careplus.readers.log.tears import find_tears
from careplus.readers.records import Chunk, Records, Spans, line_spans

_MAX_DOUBTFUL_LINES = 3


@dataclass(frozen=True)
class _Reading:
    """`values` has each field's text. `refused` has the first line of each entry that must not load, and why."""

    entries: Entries
    values: list[pa.Array]
    failed_heads: Numbers
    refused: dict[int, str]


def parse(dataset: Dataset, chunk: Chunk) -> Records:
    grammar = grammar_of(dataset)
    page = Page(chunk.data, line_spans(chunk.data, chunk.first_line), grammar.blanks)
    reading = _read(grammar, page)
    loose, dividers = _other_lines(grammar, page, reading.entries)
    tears = find_tears(grammar, page, reading.entries, reading.failed_heads, loose)
    doubtful = page.lines.lines[tears.doubtful]
    head_positions = page.lines.starts[reading.failed_heads]
    if tears.splits or tears.rejected:
        head_positions = np.union1d(head_positions, page.lines.starts[reading.entries.firsts])
        page = _split(page, tears.splits, tears.rejected, grammar.blanks)
        reading = _read(grammar, page)
        loose, dividers = _other_lines(grammar, page, reading.entries)

    entries, values = reading.entries, reading.values
    heads = np.union1d(reading.failed_heads, np.searchsorted(page.lines.starts, head_positions))
    heads = np.setdiff1d(heads, entries.firsts, assume_unique=True)
    if grammar.continued_field and len(loose):
        entries, loose = _continue_entries(grammar, page, entries, loose, np.concatenate((dividers, heads, page.torn)))
        values = [*values[:-1], _values(page, entries, len(values) - 1)]
    malformed, reasons = misfits(
        grammar, page, loose, np.concatenate((heads, dividers, entries.firsts)), reading.refused
    )

    fields = {}
    for field, text in zip(grammar.fields, values, strict=True):
        if field.name in dataset.read_columns:
            has_line_breaks = field.spans_lines or field is grammar.continued_field
            fields[field.name] = (_with_plain_line_ends(text) if has_line_breaks else text).view(pa.string())
    doubtful = np.setdiff1d(doubtful, malformed.lines)
    spans, has_unread_fields = page.spans(entries.firsts, entries.lasts), len(fields) < len(grammar.fields)
    return Records(
        spans=spans,
        fields=fields,
        malformed=malformed,
        malformed_reason=f"The lines do not follow datasets.{dataset.name}.template.",
        malformed_reasons=reasons,
        verbatim=frozenset(field.name for field in grammar.fields if field.is_quoted and field.is_string),
        has_unread_fields=has_unread_fields,
        malformed_has_unread_fields=has_unread_fields,
        doubtful_lines=spans.lines[spans.lines.searchsorted(doubtful, "right") - 1] if len(spans) else doubtful,
        warnings=(*_missing_columns(dataset, fields), *map(_possible_tear, doubtful[:_MAX_DOUBTFUL_LINES])),
    )


def _read(grammar: Grammar, page: Page) -> _Reading:
    entries, unfit_heads = find_entries(grammar, page)
    values = [_values(page, entries, index) for index in range(len(grammar.fields))]
    refused: dict[int, str] = {}
    for field, text in reversed(list(zip(grammar.fields, values, strict=True))):
        for characters, veto in field.vetoes:
            if holds(text, *map(str.encode, characters)):
                refused |= dict.fromkeys(entries.firsts[matches(text, veto)].tolist(), added_text(grammar, field))
    if len(page.torn):
        is_torn = np.searchsorted(page.torn, entries.firsts) < np.searchsorted(page.torn, entries.lasts, "right")
        refused |= dict.fromkeys(entries.firsts[is_torn].tolist(), TORN)
    if grammar.later_openings[-1:] == [""]:
        # A last line that has no opening text would take the separator in place of a line that is missing.
        ends_early = matches(page.text(entries.lasts), grammar.divider)
        refused |= dict.fromkeys(entries.firsts[ends_early].tolist(), TORN)
    if refused:
        kept = ~np.isin(entries.firsts, list(refused))
        entries, values = entries.where(kept), [text.filter(kept) for text in values]
    return _Reading(entries, values, np.union1d(unfit_heads, np.fromiter(refused, np.int64)), refused)


def _values(page: Page, entries: Entries, index: int) -> pa.Array:
    starts, ends = entries.starts[index], entries.ends[index]
    is_present = starts != ABSENT
    if is_present.all():
        return slices(page.data, starts, ends)
    return spread(slices(page.data, starts[is_present], ends[is_present]), is_present)


def _with_plain_line_ends(text: pa.Array) -> pa.Array:
    return pc.replace_substring(text, "\r\n", "\n") if holds(text, b"\r") else text


def _other_lines(grammar: Grammar, page: Page, entries: Entries) -> tuple[Numbers, Numbers]:
    """Of the lines that are in no entry: the loose ones, and the dividers. Blank lines are neither."""
    lines = entries.other_lines(len(page.lines))
    is_divider = is_plain_separator(grammar, page, lines)
    rest = np.flatnonzero(~is_divider)
    rest = rest[matches(page.text(lines[rest]), any_at_start([BLANK_LINE, grammar.divider]))]
    is_blank = np.zeros(len(lines), bool)
    is_blank[rest] = matches(page.text(lines[rest]), BLANK_LINE)
    is_divider[rest] = ~is_blank[rest]
    return lines[~is_blank & ~is_divider], lines[is_divider]


def _split(page: Page, splits: list[int], torn_lines: list[int], blanks: str) -> Page:
    """The page with a new line at each split."""
    lines, positions = page.lines, np.unique(np.array(splits, np.int64))
    owners = np.searchsorted(lines.starts, positions, "right") - 1
    starts = np.insert(lines.starts, owners + 1, positions)
    divided = Spans(
        starts, np.insert(lines.ends, owners, positions), np.insert(lines.lines, owners, lines.lines[owners])
    )
    before_splits = np.searchsorted(starts, positions) - 1
    torn = np.union1d(before_splits, np.searchsorted(starts, lines.starts[torn_lines]))
    return Page(page.data, divided, blanks, torn)


def _continue_entries(
    grammar: Grammar, page: Page, entries: Entries, loose: Numbers, stops: Numbers
) -> tuple[Entries, Numbers]:
    """Gives each entry the loose lines after it, up to the first stop or failed entry. Returns the lines left."""
    is_attempt: Mask = np.zeros(len(loose), bool)
    if grammar.attempt:
        text = page.text(loose)
        is_attempt = matches(text, grammar.attempt)
        if not grammar.is_recognizable:
            is_attempt &= ~matches(text, TRACE_LINE)
    is_attempt |= _may_expose(grammar, page.text(loose))
    stops = np.sort(np.concatenate(([-1], stops, loose[is_attempt])))
    last_stops = stops[np.searchsorted(stops, loose, "right") - 1]
    owners = np.searchsorted(entries.firsts, loose) - 1
    continues = np.append(entries.firsts, -1)[owners] > last_stops

    owners, lines = owners[continues], loose[continues]
    lasts, starts, ends = entries.lasts.copy(), entries.starts.copy(), entries.ends.copy()
    np.maximum.at(lasts, owners, lines)
    starts[-1, owners] = np.where(
        starts[-1, owners] == ABSENT, page.lines.ends[entries.lasts[owners]], starts[-1, owners]
    )
    ends[-1, owners] = page.lines.ends[lasts[owners]]
    return replace(entries, lasts=lasts, starts=starts, ends=ends), loose[~continues]


def _may_expose(grammar: Grammar, lines: pa.Array) -> Mask:
    """Which lines may be the end of a torn entry, with a personal or an ignored field that must not be loaded."""
    if grammar.dataset.personal:
        return ~matches(lines, STRICT_TRACE_LINE)
    if grammar.end_after_ignored:
        return matches(lines, grammar.end_after_ignored) & ~matches(lines, STRICT_TRACE_LINE)
    return np.zeros(len(lines), bool)


def _missing_columns(dataset: Dataset, fields: dict[str, pa.Array]) -> list[str]:
    return [
        f"datasets.{dataset.name}.template has no {{{name}}}, so that column is NULL."
        for name in dataset.read_columns
        if name not in fields
    ]


def _possible_tear(line: int) -> str:
    return (
        f"line {line}: the text holds what looks like another entry, and was loaded as it stands. "
        "If the line was torn, put a line break before the second entry and send the file again."
    )
