"""Over random records that are written alike, going through them in step gives what scanning them gives."""

import io
import random

import pytest

from careplus.declarations.config import parse_config
from careplus.readers import parse, read_chunks
from careplus.readers.jsonl import in_step, reader

DATASET = parse_config('[datasets.d]\nformat = "jsonl"\ncolumns = { a = "string", b_c = "string", d = "string" }')
LAYOUTS = [
    '{"a":@,"b":{"c":@},"x":@}\n',
    '{"x": [@], "d": [@], "b": {"c": @, "y": {}}, "a": @}\r\n',
    ' { "a" : "s", "\\"q\\"": @, "d": {"k": @}}\n',
]
SCALARS = ["1", "-2.50", "1e9", "null", "true", '"t"', '""', '"p\\", \\"x\\": 1}"', r'"\n\u00e9\\"', '"\x01"']
NOISE = [",", "}", "]", "{", "[", '"', ":", " ", "\x01", "\\", "\n", "0", ", 3", '"a":1,', '}{"a']


def outcome(text):
    dataset = DATASET.dataset("d")
    [chunk] = read_chunks(dataset, [io.BytesIO(text.encode())])
    found = parse(dataset, chunk)
    return (
        [spans.text(chunk.data).to_pylist() for spans in (found.spans, found.malformed)],
        {name: values.cast("binary").to_pylist() for name, values in found.fields.items()},
        [values.to_pylist() for values in found.extra],
        found.warnings,
    )


@pytest.mark.parametrize("seed", range(12))
def test_steps_give_the_values_rejects_and_undeclared_fields_that_a_scan_gives(seed, monkeypatch):
    rng = random.Random(seed)
    first, *rest = (LAYOUTS[seed % len(LAYOUTS)] * 40).split("@")
    sound = first + "".join(rng.choice(SCALARS) + constant for constant in rest)
    places = rng.sample(range(len(sound) // 2, len(sound)), 15)
    texts = [sound, *(sound[:at] + rng.choice(["", *NOISE]) + sound[at + rng.randint(0, 1) :] for at in places)]
    scanned = list(map(outcome, texts))
    taken = []

    def scan_in_step(data, pieces):
        taken.append(in_step.scan_in_step(data, pieces))
        return taken[-1]

    monkeypatch.setattr(in_step, "_MIN_RECORDS", in_step._SAMPLE_RECORDS)
    monkeypatch.setattr(reader, "scan_in_step", scan_in_step)

    assert list(map(outcome, texts)) == scanned
    assert taken[0]
