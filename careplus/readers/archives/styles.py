"""How a workbook shows its numbers. Only its style tells a date from a number."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

# The formats that a workbook need not spell out. Those that are missing here are for plain numbers.
_BUILT_IN = {
    14: "mm-dd-yy",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: "m/d/yy h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mmss.0",
    # Chinese, Japanese and Korean Excel have more for dates and times.
    **dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd"),
}
# Quoted text, or a colour, locale or condition in brackets. `[h]`, `[mm]` and their like count elapsed time.
_DECORATION = re.compile(r'"[^"\n]*"|\[(?!hh?\]|mm?\]|ss?\])[^\[\]]*\]')
_TIME_CODE = re.compile(r"(?<![_\\])[dmhysDMHYS]")
_ELAPSED_CODE = re.compile(r"\[(?:hh?|mm?|ss?)\]", re.IGNORECASE)


class Style(NamedTuple):
    number_format: str = "General"
    is_time: bool = False
    is_duration: bool = False


def read_styles(stylesheet: Element) -> dict[int, Style]:
    """By the index with which cells refer to them."""
    formats = _BUILT_IN | {
        int(custom.attrib["numFmtId"]): custom.attrib["formatCode"]
        for custom in stylesheet.iterfind("{*}numFmts/{*}numFmt")
    }
    styles = {number: _style(number_format) for number, number_format in formats.items()}
    return {
        index: styles.get(int(style.get("numFmtId", 0)), Style())
        for index, style in enumerate(stylesheet.iterfind("{*}cellXfs/{*}xf"))
    }


def _style(number_format: str) -> Style:
    for_positive_numbers = number_format.partition(";")[0]
    return Style(
        number_format,
        is_time=bool(_TIME_CODE.search(_DECORATION.sub("", for_positive_numbers))),
        is_duration=bool(_ELAPSED_CODE.search(for_positive_numbers)),
    )
