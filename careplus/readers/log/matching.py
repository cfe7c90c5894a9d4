"""Which lines of a page are heads, and the entries that fit the grammar there."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.arrays import Mask, Numbers, matches
from careplus.readers.log.entries import ABSENT, Entries
from careplus.readers.log.grammar import BLANK_LINE, Grammar, Text
from careplus.readers.log.page import Page
from careplus.readers.log.scan import scan


def find_heads(grammar: Grammar, text: pa.Array) -> Mask:
    """For lines in the order of the file."""
    possible = ~matches(text, grammar.not_head)
    is_blank = ~possible
    is_blank[~possible] = matches(text.filter(~possible), BLANK_LINE)
    # Which of the template's head lines each line fits, counting from 1.
    kinds = np.zeros(len(text), np.int8)
    candidates = text.filter(possible)
    for kind, head in reversed(list(enumerate(grammar.heads, 1))):
        kinds[np.flatnonzero(possible)[matches(candidates, head)]] = kind

    filled = np.flatnonzero(~is_blank)
    before, after = kinds[filled[:-1]], kinds[filled[1:]]
    continues_head = (before > 0) & (after > before)
    if _later_lines_may_fit_first(grammar):
        continues_head |= before > 0
    heads: Mask = kinds > 0
    heads[filled[1:][continues_head]] = False
    return heads


def _later_lines_may_fit_first(grammar: Grammar) -> bool:
    return not grammar.is_recognizable and not all(map(grammar.is_distinct, grammar.later_openings))


def find_entries(grammar: Grammar, page: Page) -> tuple[Entries, Numbers]:
    """The entries that fit, and the heads at which none does."""
    every_line = np.arange(len(page.lines))
    likely = _likely_heads(grammar, page)
    if likely is None:
        heads = every_line[find_heads(grammar, page.text(every_line))]
        scanned = scan(grammar, page, heads)
        scanned = scanned.where(scanned.lasts < _next_after(scanned.firsts, heads, len(page.lines)))
        heads = np.setdiff1d(heads, scanned.firsts, assume_unique=True)
    else:
        scanned = scan(grammar, page, likely)
        others = scanned.other_lines(len(page.lines))
        others = others[~is_plain_separator(grammar, page, others)]
        heads = others[find_heads(grammar, page.text(others))]
    if not len(heads):
        return scanned, heads
    limits = _next_after(heads, np.sort(np.concatenate((heads, scanned.firsts))), len(page.lines))
    matched = match(grammar, page, heads, limits)
    return scanned.merged(matched), np.setdiff1d(heads, matched.firsts, assume_unique=True)


def is_plain_separator(grammar: Grammar, page: Page, lines: Numbers) -> Mask:
    """Spares the commonest lines between entries any regular expression."""
    separator = grammar.dataset.separator.strip().encode()
    starts = page.lines.starts[lines]
    found: Mask = page.lines.ends[lines] - starts == len(separator)
    return found & page.has_text(starts, separator) & bool(separator) & (separator.lower() == separator.upper())


def _next_after(lines: Numbers, heads: Numbers, line_count: int) -> Numbers:
    return np.append(heads, line_count)[np.searchsorted(heads, lines, "right")]


def _likely_heads(grammar: Grammar, page: Page) -> Numbers | None:
    """Lines that are heads if an entry fits there. None if that cannot be known without `find_heads`."""
    openings = grammar.later_openings
    is_regular = not any(grammar.is_optional) and all(map(grammar.is_distinct, openings))
    is_evident = is_regular and grammar.is_recognizable and not grammar.dataset.skip_lines
    if grammar.is_one_line:
        lines = np.arange(len(page.lines))
        return lines if is_evident else lines[~matches(page.text(lines), grammar.not_head)]
    if not is_evident:
        return None
    # The line with the longest opening text tells cheaply where entries may be.
    landmark = max(range(len(openings)), key=lambda number: len(openings[number]))
    first_bytes = page.first_bytes
    likely = np.flatnonzero(first_bytes[landmark + 1 :] == openings[landmark].encode()[0])
    # A line that may be indented, or may open as a later line does, needs a closer look.
    head = grammar.lines[0][0]
    own = head.text.lower() if isinstance(head, Text) else ""
    rivals = [it.encode()[:1] for it in openings if own.startswith(it[:1].lower()) or not own]
    doubtful = b"".join([page.blanks, *(it.lower() + it.upper() for it in rivals)])
    is_doubtful = np.isin(first_bytes[likely], list(doubtful))
    if is_doubtful.any():
        is_doubtful[is_doubtful.copy()] = ~find_heads(grammar, page.text(likely[is_doubtful]))
    return likely[~is_doubtful]


def match(grammar: Grammar, page: Page, heads: Numbers, limits: Numbers) -> Entries:
    """The definition of a match: the grammar's expression, on the lines from each head up to its limit."""
    is_single = grammar.is_one_line and not grammar.fields[-1].spans_lines
    text = page.text(heads, heads if is_single else limits - 1)
    # Capturing is far slower than matching, so it is kept for what will match.
    fits = matches(text, grammar.entry(capture=False))
    if not fits.any():
        return Entries.none(len(grammar.fields))
    firsts, groups = heads[fits], pc.extract_regex_span(text.filter(fits), grammar.entry(capture=True))
    offsets = page.lines.starts[firsts]
    fields = [group_range(groups, f"f{index}", offsets) for index in range(len(grammar.fields))]
    lasts = np.searchsorted(page.lines.starts, group_range(groups, "end", offsets)[0], "right") - 1
    starts, ends = (np.array(positions, np.int32) for positions in zip(*fields, strict=True))
    return Entries(firsts, np.minimum(lasts, limits[fits] - 1), starts, ends)


def group_range(groups: pa.StructArray, name: str, offsets: Numbers) -> tuple[Numbers, Numbers]:
    """Where a group starts and ends in the page, given where each text that was matched starts."""
    starts, ends = np.full(len(groups), ABSENT), np.full(len(groups), ABSENT)
    spans = groups.field(name)
    present = spans.is_valid().to_numpy(zero_copy_only=False)
    pairs = spans.flatten().to_numpy()
    starts[present] = offsets[present] + pairs[0::2]
    ends[present] = starts[present] + pairs[1::2]
    return starts, ends
