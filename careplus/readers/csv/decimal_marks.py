"""Signs that a file writes numbers with a decimal comma, so that its 1.234 may well mean 1234."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from careplus.declarations.columns import NUMBER_TYPES
from careplus.declarations.datasets import Dataset
from careplus.readers.arrays import SPACE, Mask, Numbers, matches, offsets_and_bytes
from careplus.readers.records import MarkLines

# Its comma can only be a decimal mark.
_DECIMAL_COMMA = r"[+-]?(?:\d+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}),\d{3}|\d{1,3}(?:\.\d{3})+,\d+)"
_GROUPING_POINTS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3}){2,}"
_DOUBTFUL_POINT = r"[+-]?[1-9]\d{0,2}\.\d{3}"


def mark_lines(dataset: Dataset, fields: Mapping[str, pa.Array], lines: Numbers) -> MarkLines:
    """Of a chunk's number columns. A look at the bytes rules out nearly all values before any is matched."""
    commas, points = [], []
    for name, text in fields.items():
        if name not in dataset.columns or dataset.columns[name].type not in NUMBER_TYPES:
            continue
        offsets, octets = offsets_and_bytes(text)
        content = octets.tobytes()
        if b"," in content:
            commas += _first_line(text, np.ones(len(text), bool), _DECIMAL_COMMA, lines)
        if b"." in content:
            has_three_decimals = octets.take(offsets[1:] - len(".234"), mode="clip") == ord(".")
            is_padded = octets.take(offsets[1:] - 1, mode="clip") <= SPACE
            may_end_in_group = has_three_decimals | is_padded
            commas += _first_line(text, may_end_in_group, _GROUPING_POINTS, lines)
            points += _first_line(text, may_end_in_group, _DOUBTFUL_POINT, lines)
    return MarkLines(min(commas, default=None), min(points, default=None))


def _first_line(text: pa.Array, may_fit: Mask, pattern: str, lines: Numbers) -> list[int]:
    if not may_fit.any():
        return []
    fits = matches(text.filter(may_fit).view(pa.binary()), rf"^\s*{pattern}\s*$")
    return [int(line) for line in lines[may_fit][fits][:1]]
