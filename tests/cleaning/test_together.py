"""Extracts that are judged as one chunk come out as if each were judged alone."""

import io
import random
from datetime import date

import pyarrow as pa
import pytest

from careplus.cleaning.judge import Judge
from careplus.cleaning.rules import commonest_values
from careplus.cleaning.together import judge_together
from careplus.declarations.config import parse_config
from careplus.readers import Origin, read_chunks

DECLARED = """
[datasets.parents]
columns = { n = "integer" }

[datasets.d]
{identity}
event_time = "at"
source = { kind = "database", env = "URL" }
[datasets.d.columns]
id = "integer"
at = "timestamp"
word = { allowed = ["a", "b"], actions = { allowed = "warn" } }
n = { type = "integer", min = 0, lookup = "parents.n", actions = { range = "null" } }
"""
HEADER = "id,at,word,n,new\n"


def judge_of(identity='key = ["id"]'):
    dataset = parse_config(DECLARED.replace("{identity}", identity)).dataset("d")
    return Judge(dataset, lookups={"n": pa.array([1, 2])})


def chunks_of(judge, *files):
    origins = [Origin(date(2025 + number, 7, 1), is_extract=True) for number in range(len(files))]
    streams = [io.BytesIO(text.encode()) for text in files]
    return [next(read_chunks(judge.dataset, [it], origin=origin)) for it, origin in zip(streams, origins, strict=True)]


def facts(judged):
    identities = judged.identities and judged.identities.complete()
    unlisted = {name: commonest_values(values, 99) for name, values in judged.unlisted.items()}
    return [
        judged.rows.to_pylist(),
        [each.tolist() for each in (judged.lines, judged.rejected)],
        [None if it is None else it.tolist() for it in (judged.keys, identities)],
        [(it.breach, it.rows.tolist(), it.lines.tolist(), it.records.to_pylist()) for it in judged.findings],
        {name: verdicts.to_pylist() for name, verdicts in judged.looked_up.items()},
        {name: counts for name, counts in unlisted.items() if counts},
        (judged.warnings, judged.named, judged.new_columns),
    ]


@pytest.mark.parametrize("identity", ['key = ["id"]', 'repeats = "drop"', ""])
def test_each_has_its_own_rows_lines_and_findings(identity):
    judge, rng = judge_of(identity), random.Random(1)
    choices = (
        ["1", "2", "x", ""],
        ["2025-07-01 09:00", ""],
        ["a", "B", "other", '"two\nlines"'],
        ["1", "3", "-1", "y"],
    )
    for _ in range(20):
        sizes = [*rng.choices(range(6), k=4), 1]
        files = ["".join(",".join(map(rng.choice, choices)) + ",z\n" for _ in range(size)) for size in sizes]
        chunks = chunks_of(judge, *(HEADER + rows for rows in files))
        assert list(map(facts, judge_together(judge, chunks))) == [facts(judge(chunk)) for chunk in chunks]


@pytest.mark.parametrize(
    "files",
    [
        (f"{HEADER}1,Jul 1 09:00:00,a,1,\n", f"{HEADER}2,Jul 1 09:00:00,a,1,\n"),
        (f'{HEADER}1,,"open,1,\n', f'{HEADER}2,,closed",1,\n'),
        (f"{HEADER}1,,a,1,\n1,,a\n", f"{HEADER}2,,a,1,\n"),
        (f"{HEADER}1,,a,1,\n", "n,at,word,id,new\n2,,a,1,\n"),
        ("id;at;word;n\n1;;a;1\n", "id;at;word;n\n2;;a;1\n"),
    ],
    ids=["no year", "a quote across files", "malformed", "another header", "not ours"],
)
def test_files_whose_reading_could_differ_are_left_to_be_judged_alone(files):
    judge = judge_of()
    assert judge_together(judge, chunks_of(judge, *files)) is None
