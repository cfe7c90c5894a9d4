"""Judging several small extracts as one chunk, since half the time that each takes alone is not spent on its rows.

A table's first run makes an extract for each day. They are written alike, so a row means the same in any of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from careplus.cleaning.findings import Breach, Findings
from careplus.cleaning.judge import Judge, Judged
from careplus.declarations.columns import TIME_TYPES
from careplus.readers import Chunk
from careplus.readers.arrays import count_lines
from careplus.readers.csv.layout import Layout


def judge_together(judge: Judge, chunks: Sequence[Chunk]) -> list[Judged] | None:
    """What `judge` gives for each, or None if they must be judged one by one."""
    layout = chunks[0].header
    is_extract = isinstance(layout, Layout) and layout.dialect.is_exact
    if not is_extract or any(chunk.header != layout for chunk in chunks):
        return None
    # They have no one day, so a time that takes its year from its file is not read.
    origin = replace(chunks[0].origin, day=None)
    whole = judge(Chunk(b"".join(chunk.data for chunk in chunks), 0, layout, origin))
    *first_lines, end = accumulate((count_lines(chunk.data) for chunk in chunks), initial=0)
    has_record_across_files = not np.isin(first_lines, whole.lines).all()
    if has_record_across_files or any(_may_depend_on_file(judge, found.breach) for found in whole.findings):
        return None
    spans = map(range, first_lines, [*first_lines[1:], end])
    return [_part(whole, lines, chunk.first_line) for chunk, lines in zip(chunks, spans, strict=True)]


def _may_depend_on_file(judge: Judge, breach: Breach) -> bool:
    if breach.rule == "type" and breach.column:
        return judge.dataset.columns[breach.column].type in TIME_TYPES
    return breach.rule == "malformed"


def _part(whole: Judged, lines: range, first_line: int) -> Judged:
    """The records on some lines, with the first of those numbered `first_line`."""
    bounds, shift = [lines.start, lines.stop], first_line - lines.start
    rows = slice(*whole.lines.searchsorted(bounds).tolist())
    findings = []
    for found in whole.findings:
        assert found.rows is not None
        own = slice(*found.lines.searchsorted(bounds).tolist())
        if own.stop > own.start:
            findings.append(
                Findings(found.breach, found.rows[own] - rows.start, found.lines[own] + shift, found.records[own])
            )
    return replace(
        whole,
        rows=whole.rows[rows],
        lines=whole.lines[rows] + shift,
        rejected=whole.rejected[rows],
        identities=whole.identities.part(rows) if whole.identities else None,
        keys=None if whole.keys is None else whole.keys[rows],
        findings=findings,
        looked_up={name: verdicts[rows] for name, verdicts in whole.looked_up.items()},
        unlisted={name: values[rows] for name, values in whole.unlisted.items()},
    )
