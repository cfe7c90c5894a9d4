import json
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from careplus.text import printable
from careplus_cli.choosing import (
    FileChoice,
    chosen_datasets,
    dataset_argument,
    files_option,
    first_day_option,
    json_option,
    last_day_option,
)
from careplus_cli.output import print_table

if TYPE_CHECKING:
    from careplus.lake import Lake
    from careplus.pipeline.entry import Entry

_HEADINGS = ("dataset", "rule", "column_name", "action", "records")


@click.command()
@dataset_argument
@click.option("--rule", help="Only this rule, such as range or malformed.")
@files_option
@first_day_option
@last_day_option
@click.option("--limit", type=click.IntRange(min=0), default=5, show_default=True, help="How many records to show.")
@json_option
def command(
    dataset: str | None,
    rule: str | None,
    files: tuple[str, ...],
    first: date | None,
    through: date | None,
    limit: int,
    as_json: bool,
) -> None:
    """Count rejects by rule, and show the newest.

    Values that were nulled or warned of are listed too.

    Example: careplus rejects support_logs --rule malformed --limit 20
    """
    from careplus.pipeline.ledger import Ledger
    from careplus.settings import load_settings

    settings, choice = load_settings(), FileChoice(files, first, through)
    settings.lake.check_exists()
    counts: Counter[tuple[str, ...]] = Counter()
    entries = {}
    recorded = [(each, Ledger(settings.lake).entries(each.name)) for each in chosen_datasets(settings.config, dataset)]
    choice.check_names([name for _, of_dataset in recorded for name in of_dataset])
    for each, of_dataset in recorded:
        for name, entry in of_dataset.items():
            for label, count in entry.reasons.items():
                action, broken, column = f"{label} ".split(" ", 2)
                if rule in (None, broken) and choice.covers(each, name, entry.source_day):
                    counts[each.name, broken, column.strip(), action] += count
                    if entry.hides_personal(each):
                        entries[entry.source_day, each.name, name] = entry
    summary = [(*key, count) for key, count in counts.most_common()]
    newest_first = [entries[key] for key in sorted(entries, reverse=True)]
    records = list(islice(_records(settings.lake, newest_first, rule), limit))
    if as_json:
        by_rule = [dict(zip(_HEADINGS, row, strict=True)) for row in summary]
        print(json.dumps({"summary": by_rule, "records": records}, default=str))
    elif not summary:
        print("There are no rejects.")
    else:
        print_table(_HEADINGS, summary)
        for record in records:
            print()
            print(printable("{source_file}, line {position} ({action}): {reason}".format(**record)))
            print(indent("\n".join(map(printable, record["record"].splitlines())), "    "))


def _records(lake: "Lake", entries: list["Entry"], rule: str | None) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from careplus.lake import layout

    for key in (key for entry in entries for key in entry.outputs if key.startswith(layout.REJECTS)):
        if found := lake.read(key):
            for batch in pq.ParquetFile(pa.BufferReader(found[0])).iter_batches(1024):
                yield from (record for record in batch.to_pylist() if rule in (None, record["rule"]))
