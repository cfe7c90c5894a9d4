"""Equal records in one file."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from careplus.cleaning import repeats
from careplus.cleaning.digests import RowDigests, fast_digest
from tests.support.records import clean, entry, logs

FORMATS = {
    "csv": ("", "item,price\ntea,2\ntea,2\nbun,2\n"),
    "jsonl": ("", '{"item":"tea","price":2}' * 2 + '{"item":"bun","price":2}'),
    "log": ('template = "{item} {price}"', "tea 2\ntea 2\nbun 2\n"),
}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("setting", "items"),
    [("", ["tea", "tea", "bun"]), ('repeats = "drop"', ["tea", "bun"]), ('key = ["item"]', ["tea", "bun"])],
)
def test_equal_records_are_separate_events_unless_declared_otherwise(kind, setting, items):
    template, content = FORMATS[kind]
    toml = f'format = "{kind}"\n{template}\n{setting}\ncolumns = {{ item = "string", price = "integer" }}'
    cleaned = clean("d", content, toml)
    assert (cleaned.column("item"), cleaned.counts) == (items, (3, len(items), 3 - len(items), 0))


def test_built_in_entries_repeat_only_if_their_trace_ids_are_equal():
    cleaned = logs("".join(entry(1, trace=trace) for trace in ("a1", "b2", "a1", "None", "None")))
    assert (cleaned.column("trace_id"), cleaned.counts) == (["a1", "b2", None], (5, 3, 2, 0))


KEYED = 'key = ["item"]\ncolumns = { item = "string", price = "integer", buyer = { personal = "drop" } }'


@pytest.mark.parametrize("held_bytes", [0, 2000, 2**30])
def test_repeats_are_the_same_whether_chunks_wait_in_memory_or_on_disk(monkeypatch, held_bytes):
    monkeypatch.setattr(repeats, "_HELD_BYTES", held_bytes)
    rows = [f"i{number},1,ana" for number in range(60)] + ["i0,1,ana", "i1,1,bo", "i59,2,ana", "i59,2,ana"]
    cleaned = clean("d", "\n".join(["item,price,buyer", *rows]), KEYED, block_bytes=100)
    assert cleaned.counts == (64, 60, 2, 2)
    assert cleaned.column("item")[-3:] == ["i0", "i1", "i59"]


def test_digests_that_are_yet_to_be_made_take_no_value_to_a_disk():
    digests = RowDigests([pa.array(["ana@example.com", "bo@example.com"]), pa.array([1, None])], fast_digest)
    second = digests[np.array([1])]
    stored = pickle.dumps(digests)
    assert b"example.com" not in stored
    assert pickle.loads(stored)[np.array([1])].tolist() == second.tolist()
