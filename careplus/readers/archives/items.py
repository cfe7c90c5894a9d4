"""Stream the many like elements of a workbook's XML, such as a sheet's cells, as arrays. This is the plain path."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

import numpy as np
import pyarrow as pa

from careplus.readers.arrays import Numbers

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# So small that the elements are gone before the garbage collector looks at them.
FEED_BYTES = 2**14

# What is wanted of an element: its `r` attribute, its text, and a form, which it shares with many others.
Item = tuple[str, str, Any]


@dataclass(frozen=True)
class Listing:
    """An element named `parent` that lists elements named `child`.

    Each child is an item. If `grandchild` names the elements that a child lists in turn, they follow it as items too.
    """

    parent: str
    child: str
    grandchild: str | None
    item_of: Callable[[Element], Item]


@dataclass(frozen=True)
class Items:
    """The items of some whole children, in order. Each has a place, a text, and an index into `forms`."""

    places: pa.Array
    texts: pa.Array
    form_indexes: Numbers
    forms: list[Any]


def parsed_items(listing: Listing, blocks: Iterable[bytes], block_bytes: int) -> Iterator[Items]:
    """Each batch is from about `block_bytes` of XML."""

    def items_of(found: list[Element]) -> list[Item]:
        elements = chain.from_iterable((child, *child) for child in found) if listing.grandchild else found
        return list(map(listing.item_of, elements))

    feeds = (block[start : start + FEED_BYTES] for block in blocks for start in range(0, len(block), FEED_BYTES))
    for batch in batched(map(items_of, children(listing, feeds)), max(1, block_bytes // FEED_BYTES), strict=False):
        if items := list(chain.from_iterable(batch)):
            places, texts, forms = ([item[field] for item in items] for field in range(3))
            indexes = {form: index for index, form in enumerate(dict.fromkeys(forms))}
            form_indexes = np.array([indexes[form] for form in forms])
            yield Items(pa.array(places, pa.string()), pa.array(texts, pa.string()), form_indexes, list(indexes))


def children(listing: Listing, blocks: Iterable[bytes]) -> Iterator[list[Element]]:
    """Those that each block completes. Unlike `iterparse`, this takes no step in Python for the elements in them."""
    parent_tag, child_tag = MAIN + listing.parent, MAIN + listing.child
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    parent = None
    for block in chain(blocks, [None]):
        if block is None:
            parser.close()
        else:
            parser.feed(block)
        if parent is None and len(document):
            root = document[0]
            parent = root if root.tag == parent_tag else root.find(parent_tag)
            if parent is None:
                del root[:-1]
        whole = []
        if parent is not None:
            # The last child may be unfinished.
            whole = parent[:] if block is None else parent[:-1]
            del parent[: len(whole)]
        yield [child for child in whole if child.tag == child_tag]
