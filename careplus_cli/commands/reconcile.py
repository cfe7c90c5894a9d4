import json
import sys
from dataclasses import asdict

import typer

from careplus_cli.choosing import AsJson, DatasetName, chosen_datasets
from careplus_cli.ingest_options import From, Through
from careplus_cli.output import print_table, printable

_COLUMNS = ("dataset", "day", "file", "source", "raw", "loaded", "duplicates", "rejected")


def command(dataset: DatasetName = None, first: From = None, through: Through = None, as_json: AsJson = False) -> None:
    """Count source, raw, processed and warehouse day by day, and name each difference.

    Exits 1 on any. It reads all the data that it counts, and repairs nothing.

    Example: careplus reconcile support_tickets --from 2025-07-01 --through 2025-07-31
    """
    from careplus.settings import load_settings
    from careplus_cli.reconciliation import reconcile
    from ingestion.window import Window

    settings = load_settings()
    report = reconcile(settings, chosen_datasets(settings.config, dataset), Window(first, through))
    if as_json:
        print(json.dumps({"ok": report.agrees, **asdict(report)}, default=str))
    else:
        rows = [
            [*(getattr(line, name) for name in _COLUMNS), *map(line.warehouses.get, report.warehouses), verdict]
            for line in report.lines
            for verdict in ["DIFFERS" if line.differences else "ok"]
        ]
        print_table([*_COLUMNS, *report.warehouses, "result"], rows)
        for line in report.lines:
            for difference in line.differences:
                print(printable(f"Difference: {line.dataset} {line.day}: {line.file}: {difference}"))
        for cause in report.unchecked:
            print(printable(f"Not compared: {cause}"))
        if report.agrees:
            print(f"No difference in {len(report.lines):,} file(s).")
        for note in report.notes:
            print(note, file=sys.stderr)
    raise typer.Exit(0 if report.agrees else 1)
