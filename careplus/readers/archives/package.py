"""Which parts of a workbook's zip file hold what. openpyxl knows too, but is slow to import."""

import posixpath
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

_WORKBOOK_TYPES = (
    "application/vnd.ms-excel.template.macroEnabled.main+xml",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.template.main+xml",
    "application/vnd.ms-excel.sheet.macroEnabled.main+xml",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml",
)
_TEXTS_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
_LINK_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


class SheetEntry(NamedTuple):
    name: str
    part: str
    is_visible: bool


@dataclass(frozen=True)
class Package:
    sheets: list[SheetEntry]
    texts_part: str | None
    styles_part: str | None
    counts_from_1904: bool


def read_package(archive: ZipFile) -> Package:
    """Raises LookupError if a part or an attribute that every workbook has is missing."""
    manifest = fromstring(archive.read("[Content_Types].xml"))
    book_part = _book_part(manifest)
    book = fromstring(archive.read(book_part))
    properties = book.find("{*}workbookPr")
    return Package(
        sheets=_sheets(archive, book_part, book),
        texts_part=_part_of_type(manifest, _TEXTS_TYPE),
        styles_part=_styles_part(archive),
        counts_from_1904=properties is not None and properties.get("date1904", "") not in ("", "0", "f", "false"),
    )


def _part_of_type(manifest: Element, content_type: str) -> str | None:
    entry = manifest.find(f"{{*}}Override[@ContentType='{content_type}']")
    return None if entry is None else entry.attrib["PartName"].removeprefix("/")


def _book_part(manifest: Element) -> str:
    for content_type in _WORKBOOK_TYPES:
        if part := _part_of_type(manifest, content_type):
            return part
    # Some programs make it the type of every .xml part that has no other.
    if any(entry.get("ContentType") in _WORKBOOK_TYPES for entry in manifest.iterfind("{*}Default")):
        return "xl/workbook.xml"
    raise LookupError("no part is a workbook")


def _styles_part(archive: ZipFile) -> str | None:
    """Report writers keep it in other folders than Excel does."""
    parts = [part for part in archive.namelist() if posixpath.basename(part) == "styles.xml"]
    return "xl/styles.xml" if "xl/styles.xml" in parts else next(iter(parts), None)


def _sheets(archive: ZipFile, book_part: str, book: Element) -> list[SheetEntry]:
    """Without the charts, and without the entries that lead nowhere, which old workbooks with macros have."""
    folder, name = posixpath.split(book_part)
    links = {link.get("Id"): link for link in fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))}
    parts = set(archive.namelist())
    sheets = []
    for sheet in book.iterfind("{*}sheets/*"):
        if link_id := sheet.get(_LINK_ID):
            link = links[link_id].attrib
            part = posixpath.normpath(posixpath.join(folder, link["Target"])).removeprefix("/")
            if part in parts and "chartsheet" not in link["Type"]:
                sheets.append(SheetEntry(sheet.attrib["name"], part, sheet.get("state", "visible") == "visible"))
    return sheets
