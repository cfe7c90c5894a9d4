"""The rules on values. Each yields the rows that break it, with a reason that quotes no value."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning.text import longer_than
from careplus.cleaning.wall_times import as_instants, as_wall_times
from careplus.declarations.columns import Bound, Column, ColumnRule
from careplus.declarations.datasets import Comparison, Dataset
from careplus.readers.arrays import Mask, as_mask, spread

_WORDS = r"^\pL[\pL\pM _/&'-]{0,39}\d{0,2}$"
_OPERATORS = {"<": "less", "<=": "less_equal", "=": "equal", "!=": "not_equal", ">=": "greater_equal", ">": "greater"}


def broken_rules(column: Column, values: pa.Array, zone: str) -> Iterator[tuple[ColumnRule, Mask, str]]:
    """NULL breaks none of these. A bound that names no zone is in `zone`."""
    if column.type == "string":
        yield "length", longer_than(values, column.max_bytes), f"is longer than max_bytes, {column.max_bytes}."
    if column.min is not None:
        yield "range", _compare("<", values, _scalar(column, column.min, zone)), f"is below the minimum, {column.min}."
    if column.max is not None:
        yield "range", _compare(">", values, _scalar(column, column.max, zone)), f"is above the maximum, {column.max}."
    if column.pattern:
        fits = pc.match_substring_regex(values, f"^(?:{column.pattern})$")
        yield "pattern", as_mask(pc.invert(fits)), "does not match its pattern."
    if column.allowed:
        listed = ", ".join(column.allowed)
        yield "allowed", not_among(values, pa.array(column.allowed)), f"is not one of {listed[:200]}."


def unlisted_values(dataset: Dataset, column: Column, values: pa.Array, is_unlisted: Mask) -> pa.Array:
    """NULL for a value that is listed, and the empty text for one that could be personal.

    That is also any which is not a word or two: a torn record can put anything in any column.
    """
    values = values.filter(is_unlisted)
    may_be_shown = pc.match_substring_regex(values, _WORDS) if not (dataset.personal or column.restricted) else False
    return spread(pc.if_else(may_be_shown, values, pa.repeat("", len(values))), is_unlisted)


def commonest_values(values: pa.Array, limit: int) -> dict[str, int]:
    counts = values.cast(pa.string()).value_counts()
    if len(counts) > limit + 1:  # One of them may be NULL.
        counts = counts.take(pc.array_sort_indices(counts.field("counts"), "descending")[: limit + 1])
    found = Counter(dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True)))
    del found[None]
    return dict(found.most_common(limit))


def not_among(values: pa.Array, known: pa.Array) -> Mask:
    if pa.types.is_decimal(values.type):
        values, known = (each.cast(pa.decimal256(76, 37)) for each in (values, known))
    if len(known) > 4 * len(values):
        known = known.filter(pc.is_in(known, values.unique()))  # Probing is far cheaper than building a table.
    return as_mask(pc.and_not(values.is_valid(), pc.is_in(values, known)))


def broken_comparison(rule: Comparison, left: pa.Array, right: pa.Array, zone: str) -> Mask:
    if left.type != right.type:  # Beside a time, a date stands for its midnight in the zone.
        left, right = as_wall_times(left, zone), as_wall_times(right, zone)
    return ~_compare(rule.op, left, right) & as_mask(pc.and_(left.is_valid(), right.is_valid()))


def _compare(operator: str, left: pa.Array, right: pa.Array | pa.Scalar) -> Mask:
    # Arrow's own promotion raises on a whole number that a float cannot hold, or on decimals past 38 digits.
    kinds = (left.type, right.type)
    if left.type != right.type and not pa.types.is_temporal(left.type):
        common = pa.float64() if pa.float64() in kinds else pa.decimal256(76, 37)
        left, right = left.cast(common, safe=False), right.cast(common, safe=False)
    return as_mask(pc.call_function(_OPERATORS[operator], [left, right]))


def _scalar(column: Column, bound: Bound, zone: str) -> pa.Scalar:
    if isinstance(bound, date):
        moment = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
        stated = pa.array([moment]).cast(pa.timestamp("us"))
        return (as_instants(stated, zone) if column.type == "timestamp" and not moment.tzinfo else stated)[0]
    return pa.scalar(
        Decimal(str(bound)) if column.type == "decimal" else float(bound) if column.type == "float" else bound
    )
