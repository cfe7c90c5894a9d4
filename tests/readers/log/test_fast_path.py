"""Over random templates and text, the scan agrees with the grammar, wherever chunks are cut."""

import io
import random
import re

import numpy as np
import pytest

from careplus.declarations.config import parse_config
from careplus.exceptions import SettingError
from careplus.readers import parse, read_chunks
from careplus.readers.log import matching, tears
from careplus.readers.log.grammar import grammar_of
from tests.support.logs import declaration

SAMPLES = {
    "string": ["a", "b7", "x y", "m", "k=v", "[1]", "a-b", "p: q", "\u00e9", 'say "hi"', "c\\", "a|b", "", "-"],
    "integer": ["1", "22", "-3", "x", "-", "", " 4", "5 m", "6ms"],
    "float": ["1.5", "2,5", "7"],
    "boolean": ["true", "0"],
    "timestamp": ["2025-07-01 09:00:01", "2025-07-01T09:00:02,5 +02:00", "Jul  1 09:00:03", "1751360400", "never"],
    "date": ["2025-07-01", "1/7/25"],
    '{type="timestamp",time_format="%y%m%d %H%M"}': ["250701 0900"],
    '{type="timestamp",time_format="%d.%m.%Y %R"}': ["1.7.2025 9:5"],
}
GAPS = [" ", " ", " ", ": ", " - ", "|", " | ", ",", "-", " k=", "ms ", "% | n=", "\t", "  "]
ENDINGS = ["", "", "", "", "ms", " ms", ";"]
WRAPPERS = [("", "")] * 5 + [("[", "]"), ('"', '"'), ("(", ")")]
NOISE = [" ", "  ", "\t", "\n", "\r\n", "\n\n", '"', '\\"', "]", "[", "M", " z=1", "\0", "\n---\n", "\n\tat x\n", "\r"]


def random_template(rng):
    lines, types = [], {}
    for number in range(rng.choice([1, 1, 1, 2, 3])):
        line = rng.choice(["", "", "# ", "at="] if number == 0 else ["", f"L{number}=", f"L{number}: ", "# "])
        for place in range(rng.randint(1, 4)):
            name = f"c{len(types)}" + rng.choice(["", "", "", "_text"])
            types[name] = rng.choice(["string"] * 5 + ["timestamp", *SAMPLES])
            opening, closing = rng.choice(WRAPPERS)
            part = f"{rng.choice(GAPS) if place else ''}{opening}{{{name}{'*' * (rng.random() < 0.05)}}}{closing}"
            line += f"{{?{part}?}}" if place and rng.random() < 0.2 else part
        line += rng.choice(ENDINGS)
        lines.append(f"{{?{line}?}}" if "{?" not in line and rng.random() < 0.15 else line)
    return "\n".join(lines), types


def random_text(rng, template, types):
    entries = []
    for _ in range(25):
        text = re.sub(r"\{\?(.*?)\?\}", lambda part: rng.choice(["", part[1]]), template)
        text = re.sub(r"\{(\w+)\*?\}", lambda field: rng.choice(SAMPLES[types[field[1]]][: rng.choice([2, 99])]), text)
        text = re.sub(r"(?m)^\n", "", text) + rng.choice(["\n", "\n", "\r\n", " \n", "\n---\n"])
        while rng.random() < 0.3:
            place = rng.randrange(len(text) + 1)
            text = text[:place] + rng.choice([text[place + 1 :], rng.choice(NOISE) + text[place:], ""])
        entries.append(text)
    return ("\n" + "".join(entries)).encode()


def records(dataset, data, block_bytes=2**20):
    entries, malformed = [], []
    for chunk in read_chunks(dataset, [io.BytesIO(data)], block_bytes):
        found = parse(dataset, chunk)
        columns = [text.cast("binary").to_pylist() for text in found.fields.values()]
        entries += zip(found.spans.lines.tolist(), found.spans.text(chunk.data).to_pylist(), *columns, strict=True)
        for reason, spans in found.malformed_by_reason().items():
            texts = spans.text(chunk.data).to_pylist()
            malformed += [(line, text, reason) for line, text in zip(spans.lines.tolist(), texts, strict=True)]
    return entries, sorted(malformed)


def random_case(seed):
    rng = random.Random(seed)
    while True:
        template, types = random_template(rng)
        try:
            dataset = parse_config("[datasets.d]\n" + declaration(template, **types)).dataset("d")
        except SettingError:
            continue
        return dataset, random_text(rng, template, types), rng.randint(100, 600)


@pytest.mark.parametrize("seed", range(60))
def test_the_scan_and_the_cuts_change_nothing_and_every_line_is_accounted_for(seed, monkeypatch):
    dataset, data, block_bytes = random_case(seed)
    fast, in_pieces = records(dataset, data), records(dataset, data, block_bytes)

    scan = matching.scan
    monkeypatch.setattr(matching, "scan", lambda grammar, page, firsts: scan(grammar, page, np.zeros(0, int)))
    monkeypatch.setattr(matching, "_likely_heads", lambda grammar, page: None)
    monkeypatch.setattr(tears, "time_hints", lambda column, octets: None)
    grammar = grammar_of(dataset)
    monkeypatch.setattr(grammar, "milestones", [it._replace(after_first_line=None) for it in grammar.milestones])
    plain = records(dataset, data)
    assert fast == plain, dataset.template
    assert in_pieces == plain, dataset.template

    kept = b"".join(record[1] for record in (*plain[0], *plain[1]))
    assert sorted(re.sub(rb"[\s\0-]", b"", kept)) == sorted(re.sub(rb"[\s\0-]", b"", data))
