"""The fast path for a workbook's XML, with no step in Python for each element.

Texts and `r` attributes are lifted out, and a mark is left in place of each. What remains of an element is its shape.
A million cells have few shapes, so the XML parser checks and reads each shape once. At the first block that cannot be
read in this way, as one with a comment cannot, the plain path takes over. Every error is therefore the plain path's.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import IO
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from careplus.readers.archives.items import Items, Listing, children, parsed_items
from careplus.readers.arrays import LF, SPACE, Numbers, binary_view, offsets_and_bytes, slices
from careplus.readers.bits import Bits

_MARK = b"\x01"
# The parser is given a shape's nth mark as the nth character of a private-use plane.
_FIRST_NUMBERED_MARK = 0xF0000
# These may hide a tag or a quote, change what a name means, or pass for a numbered mark.
_UNSAFE_MARKUP = re.compile(rb"<[!?]|['&\xf3\xf4]|xmlns")
_OTHER_ENCODING = re.compile(rb"""encoding\s*=\s*["'](?!(?i:utf-8)["'])""")
_ENDS_A_NAME = np.isin(np.arange(256), list(b" \t\r\n/>"))


class _IrregularError(ValueError):
    """The XML is for the plain path to judge."""


@dataclass(frozen=True)
class _Top:
    """A document down to its first child, and the namespace prefix of its tags, with the colon."""

    text: bytes
    prefix: bytes

    def name(self, local_name: str) -> bytes:
        return self.prefix + local_name.encode()


def read_items(listing: Listing, xml: IO[bytes], block_bytes: int) -> Iterator[Items]:
    blocks = iter(partial(xml.read, block_bytes), b"")
    data = next(blocks, b"")
    if top := _top(listing, data):
        end_tag = b"</%s>" % top.name(listing.child)
        data = data[len(top.text) :]
        while (last := data.rfind(end_tag)) >= 0:
            end = last + len(end_tag)
            try:
                items = _shaped_items(listing, top, data[:end].lstrip(b" \t\r\n"))
            except (ParseError, ValueError):
                break
            yield items
            data = data[end:] + next(blocks, b"")
        data = top.text + data
    # Even where all the children have been read, the document's end is still to be checked.
    yield from parsed_items(listing, chain([data], blocks), block_bytes)


def _top(listing: Listing, data: bytes) -> _Top | None:
    found = re.search(rb"<(\w{1,20}:|)%s(?:\s[^<>]*)?>" % listing.parent.encode(), data)
    if not found or _OTHER_ENCODING.search(data, 0, found.end()):
        return None
    return _Top(data[: found.end()], found[1])


def _shaped_items(listing: Listing, top: _Top, data: bytes) -> Items:
    """`data` is whole children. It is cut into pieces: an item each, or the end tag of a child that lists items."""
    octets = np.frombuffer(data, np.uint8)
    tags = Bits.of(octets, ord("<"))
    child = top.name(listing.child)
    names = [child, b"/" + child, top.name(listing.grandchild)] if listing.grandchild else [child]
    cuts = np.sort(np.concatenate([_tags_named(octets, tags, name) for name in names]), kind="stable")
    if not len(cuts) or cuts[0]:
        raise _IrregularError

    starts, ends = _value_ranges(octets, tags)
    cuts = np.append(cuts, len(data))
    first_values = starts.searchsorted(cuts)
    encoded = _shapes(data, starts, ends, cuts, first_values).dictionary_encode()
    shapes, indexes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)
    # The file may hold the byte that serves as a mark.
    if (np.array([shape.count(_MARK) for shape in shapes]).take(indexes) != np.diff(first_values)).any():
        raise _IrregularError

    steps = [_depth_step(child, shape) if listing.grandchild else 0 for shape in shapes]
    piece_steps = np.array(steps).take(indexes)
    elements = _elements(listing, top, shapes, steps)
    if listing.grandchild:
        is_child = np.array([element.tag.endswith("}" + listing.child) for element in elements])
        is_within_child = (piece_steps < 0) | ~is_child.take(indexes)
        depths = piece_steps.cumsum()
        if depths[-1] or (depths - piece_steps != is_within_child).any():
            raise _IrregularError

    items = np.flatnonzero(piece_steps >= 0)
    indexes, first_values = indexes.take(items), first_values.take(items)
    values = _decoded(slices(data, starts, ends))
    places, texts, forms = zip(*map(listing.item_of, elements), strict=True)
    filled_in = partial(_filled_in, values, indexes, first_values)
    return Items(filled_in(places), filled_in(texts), indexes, list(forms))


def _tags_named(octets: Numbers, tags: Bits, name: bytes) -> Numbers:
    # A name's last letter rules out nearly all other tags.
    found = (tags & Bits.of(octets, name[-1]).before(len(name))).places()
    for distance, byte in enumerate(name[:-1], 1):
        found = found[octets.take(found + distance) == byte]
    named: Numbers = found[_ENDS_A_NAME.take(octets.take(found + len(name) + 1))]
    return named


def _value_ranges(octets: Numbers, tags: Bits) -> tuple[Numbers, Numbers]:
    """Each text between two tags, and the value of each `r="..."`, unless it is empty."""
    tag_ends, letters, equals, quotes = Bits.of_each(octets, b'>r="')
    stops = tags | quotes
    # Both kinds are marked at the same distance before their value.
    distance = len('r="')
    texts = (tag_ends - tags.before()).before(distance - 1)
    attributes = (letters & equals.before(1) & quotes.before(2)) - stops.before(distance)
    starts = (texts | attributes).places() + distance
    starts = starts[starts < len(octets)]
    ends = stops.next_from(starts)
    quoting = np.flatnonzero((octets.take(ends) == ord('"')) & (octets.take(starts - 1) == ord(">")))
    ends[quoting] = tags.next_from(starts[quoting])
    # A text may hold what looks like the start of another value.
    is_own = starts > np.append(0, np.maximum.accumulate(ends))[:-1]
    return starts[is_own], ends[is_own]


def _shapes(data: bytes, starts: Numbers, ends: Numbers, cuts: Numbers, first_values: Numbers) -> pa.Array:
    """What lies between the values is kept, with each value's first byte, which becomes its mark."""
    kept_starts = np.append(0, ends)
    offsets, kept = offsets_and_bytes(slices(data, kept_starts, np.append(starts + 1, len(data))))
    kept = kept.copy()
    kept[offsets[1:-1] - 1] = ord(_MARK)
    return binary_view((offsets.take(first_values) + cuts - kept_starts.take(first_values)).astype(np.int32), kept)


def _depth_step(child: bytes, shape: bytes) -> int:
    """1 if the shape is a child's start tag, -1 if it is its end tag, and 0 if it should be a whole element."""
    tag = shape.removesuffix(_MARK)
    if tag == b"</%s>" % child:
        return -1
    if not tag.startswith(b"<" + child):
        return 0
    if tag.count(b"<") > 1:
        raise _IrregularError
    return 0 if tag.endswith(b"/>") else 1


def _elements(listing: Listing, top: _Top, shapes: list[bytes], steps: list[int]) -> list[Element]:
    """One for each shape. Each is parsed within a child of its own, so that it cannot run on into the next."""
    start_tag, end_tag = b"<%s>" % top.name(listing.child), b"</%s>" % top.name(listing.child)
    parts = [top.text]
    for shape, step in zip(shapes, steps, strict=True):
        if _UNSAFE_MARKUP.search(shape):
            raise _IrregularError
        parts += [start_tag, start_tag * (step < 0), _with_numbered_marks(shape), end_tag * (step > 0), end_tag]
    # A child is known to be whole once the next one starts.
    holders = next(children(listing, [b"".join([*parts, start_tag])]))
    if len(holders) != len(shapes) or any(len(holder) != 1 for holder in holders):
        raise _IrregularError
    return [holder[0] for holder in holders]


def _with_numbered_marks(shape: bytes) -> bytes:
    numbers = count(_FIRST_NUMBERED_MARK)
    return re.sub(_MARK, lambda _: chr(next(numbers)).encode(), shape)


def _decoded(values: pa.Array) -> pa.Array:
    """The parser reads those that may have an entity, a CR, or what XML forbids: a control code, `]]>` or U+FFFF."""
    values = values.cast(pa.string())
    offsets, octets = offsets_and_bytes(values)
    is_special = ((octets < SPACE) & (octets != LF)) | (octets == ord("&")) | (octets == ord(">")) | (octets == 0xEF)
    if not is_special.any():
        return values
    has_special = np.zeros(len(values), bool)
    has_special[offsets.searchsorted(np.flatnonzero(is_special), "right") - 1] = True
    document = "<all><t>" + "</t><t>".join(values.filter(has_special).to_pylist()) + "</t></all>"
    return pc.replace_with_mask(values, has_special, pa.array([text.text for text in fromstring(document)]))


def _filled_in(values: pa.Array, indexes: Numbers, first_values: Numbers, templates: tuple[str, ...]) -> pa.Array:
    """Each item's text. `templates` has that of each shape, as numbered marks: several, if the text is in runs."""
    marks = np.array([ord(mark) - _FIRST_NUMBERED_MARK for mark in "".join(templates)], np.intp)
    if (marks < 0).any():
        raise _IrregularError
    template_sizes = np.array([len(template) for template in templates])
    template_starts = template_sizes.cumsum() - template_sizes
    sizes = template_sizes.take(indexes)
    bounds = np.append(0, sizes.cumsum())
    in_marks = np.repeat(template_starts.take(indexes) - bounds[:-1], sizes) + np.arange(bounds[-1])
    offsets, octets = offsets_and_bytes(values.take(np.repeat(first_values, sizes) + marks.take(in_marks)))
    return binary_view(offsets.take(bounds), octets).view(pa.string())
