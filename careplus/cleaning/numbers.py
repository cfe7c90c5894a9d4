"""The ways to write a number, read one at a time or a column at once."""

import math
import re
from decimal import Context, Decimal

import pyarrow as pa
import pyarrow.compute as pc

from careplus.cleaning.text import without
from careplus.declarations.columns import Column
from careplus.declarations.schema import arrow_type
from careplus.readers.arrays import matches, offsets_and_bytes

# With a decimal point. The digits before it may be in groups of three, with one kind of mark between them.
_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?P<mark>[, '])\d{3}(?:(?P=mark)\d{3})*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?",
    re.ASCII,
)
# As in India, where only the last group has three digits.
_IN_LAKHS = re.compile(r"[+-]?[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?", re.ASCII)
# A spreadsheet shows a number of twelve digits or more with only its first six, and saves it so as CSV.
_SHORTENED = re.compile(r"-?[1-9](?:[.,]\d{1,5})?E\+(?:1[1-9]|[2-9]\d)", re.ASCII)
_SWAP_MARKS = str.maketrans(".,", ",.")
_UNGROUP = str.maketrans("", "", ", '")
# The no-break and thin spaces of French and Nordic numbers, the Swiss apostrophe, and the true minus.
_PLAIN_MARKS = {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'", "\u2212": "-"}
_TYPOGRAPHY = str.maketrans(_PLAIN_MARKS)
_ONE_GROUP_OR_THREE_DECIMALS = r"^[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}(?:$|[eE])"


def numbers_meant(text: str, decimal_mark: str | None, point_may_group: bool) -> set[Decimal]:
    """Every reading, whether or not it fits the column: that 1.234 is no integer does not make 1,234 mean 1234."""
    text = text.translate(_TYPOGRAPHY)
    point_is_decimal = not point_may_group and "," not in text and text.count(".") <= 1
    numbers = set()
    for mark in decimal_mark or ("." if point_is_decimal else ".,"):
        with_point = text if mark == "." else text.translate(_SWAP_MARKS)
        if _NUMBER.fullmatch(with_point) or (mark == "." and _IN_LAKHS.fullmatch(text)):
            numbers.add(Decimal(with_point.translate(_UNGROUP)))
    return numbers


def has_lost_digits(column: Column, text: str) -> bool:
    """Whether a spreadsheet has rounded a value that must be exact, such as a long id. A float claims no exactness."""
    return column.type in ("integer", "decimal") and bool(_SHORTENED.fullmatch(text))


def fitted(column: Column, number: Decimal) -> int | float | Decimal | None:
    """The number in the column's type, or None if it would have to be rounded or is too large."""
    if column.type == "float":
        return float(number) if math.isfinite(float(number)) else None
    if column.type == "integer":
        return int(number) if -(2**63) <= number < 2**63 and number == int(number) else None
    at_scale = number.quantize(Decimal(1).scaleb(-column.scale), context=Context(prec=column.precision, traps=[]))
    return at_scale if at_scale == number else None


def read_in_bulk(column: Column, text: pa.Array, decimal_mark: str | None, point_may_group: bool) -> pa.Array:
    """The numbers that are spelt in a usual way, have one reading, and surely fit. The others are NULL."""
    if offsets_and_bytes(text)[1].max(initial=0) > 127:
        for character, plain in _PLAIN_MARKS.items():
            text = pc.replace_substring(text, character, plain)
    if not decimal_mark:
        is_ambiguous = matches(text, _ONE_GROUP_OR_THREE_DECIMALS.format(marks=".," if point_may_group else ","))
        text = without(text, is_ambiguous) if is_ambiguous.any() else text
    marks = decimal_mark or ".,"
    values = _plain_values(column, text, marks)
    if values.null_count == text.null_count:
        return values
    is_left = pc.and_not(text.is_valid(), values.is_valid())
    left = text.filter(is_left)
    # The point comes first, since a lone point before three digits is a decimal point unless that is ambiguous.
    respelt = _respelt(column, left, marks[0])
    if not decimal_mark and respelt.null_count:
        respelt = pc.coalesce(respelt, _respelt(column, without(left, respelt.is_valid()), ","))
    return pc.replace_with_mask(values, is_left, _plain_values(column, respelt, "."))


def _respelt(column: Column, text: pa.Array, mark: str) -> pa.Array:
    """The numbers that have this decimal mark, without their groups' marks and needless zeros. The others are NULL."""
    group_marks = ", '" if mark == "." else ". '"
    in_groups = "|".join(rf"[1-9]\d{{0,2}}(?:[{group_mark}]\d{{3}})+" for group_mark in group_marks)
    text = without(text, ~matches(text, rf"^[+-]?(?:\d+|{in_groups})(?:[{mark}]\d+)?$"))
    for needless in group_marks:
        text = pc.replace_substring(text, needless, "")
    text = pc.ascii_ltrim(pc.replace_substring(text, mark, "."), "+")
    if column.type == "float":
        return text
    return pc.if_else(pc.match_substring(text, "."), pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), text)


def _plain_values(column: Column, text: pa.Array, marks: str) -> pa.Array:
    """Of the numbers that are bare digits with at most a decimal mark."""
    plain = without(text, ~matches(text, _plain_number(column, marks)))
    return (pc.replace_substring(plain, ",", ".") if "," in marks else plain).cast(arrow_type(column))


def _plain_number(column: Column, marks: str) -> str:
    if column.type == "integer":
        return r"^-?\d{1,18}$"
    if column.type == "float":
        return rf"^-?\d{{1,30}}(?:[{marks}]\d{{1,30}})?(?:[eE][+-]?\d\d?)?$"
    whole_digits = column.precision - column.scale
    whole = rf"(?:0|[1-9]\d{{0,{whole_digits - 1}}})" if whole_digits else "0"
    decimals = rf"(?:[{marks}]\d{{1,{column.scale}}})?" if column.scale else ""
    return f"^-?{whole}{decimals}$"
