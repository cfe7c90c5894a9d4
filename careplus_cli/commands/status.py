import json
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from careplus.pipeline.entry import COUNTS
from careplus.text import printable
from careplus_cli.choosing import chosen_datasets, dataset_argument, json_option
from careplus_cli.output import print_table

if TYPE_CHECKING:
    from careplus.declarations.datasets import Dataset
    from careplus.pipeline.health import Health
    from careplus.settings import Settings

_FILE_FACTS = ("source_file", "source_day", "stage", *COUNTS, "erased", "reasons", "warnings", "error", "load_error")
_FILE_TIMINGS = ("attempts", "changed_at", "processed_at", "seconds")
_LATEST_FILES = 31
_PROBLEMS_SHOWN = 20


@click.command()
@dataset_argument
@click.option("--all", "every_file", is_flag=True, help=f"List every file, not the last {_LATEST_FILES}.")
@json_option
def command(dataset: str | None, every_file: bool, as_json: bool) -> None:
    """Show freshness, failures, holds, flags and each file's accounting.

    Exits 1 when something needs attention.

    Example: careplus status support_logs --json
    """
    from careplus.operations.sites import open_site
    from careplus.pipeline.health import health
    from careplus.pipeline.stages import Stages
    from careplus.settings import load_settings

    settings = load_settings()
    site = open_site(settings)
    datasets, faults = chosen_datasets(settings.config, dataset), site.faults()
    reports = health(Stages(settings.lake), settings.config, datasets, site.stuck_after)
    for chosen, report in zip(datasets, reports, strict=True):
        if not report.files and settings.source_place(chosen):
            _note_lost_raw(settings, chosen, report)
    is_well = not faults and not any(report.problems for report in reports)
    if as_json:
        facts = {it.dataset: _facts(it) for it in reports}
        print(json.dumps({"ok": is_well, "faults": faults, "datasets": facts}, default=str))
    else:
        for report in reports:
            _show(report, every_file)
        for report in reports:
            for problem in report.problems[: None if every_file else _PROBLEMS_SHOWN]:
                print(printable(f"Needs attention: {report.dataset}: {problem}"))
            if not every_file and len(report.problems) > _PROBLEMS_SHOWN:
                print(f"... and {len(report.problems) - _PROBLEMS_SHOWN} more in {report.dataset}; see --all.")
        for fault in faults:
            print(printable(f"Needs attention: {fault}"))
        if is_well:
            print("Nothing needs attention.")
    sys.exit(0 if is_well else 1)


def _note_lost_raw(settings: "Settings", dataset: "Dataset", report: "Health") -> None:
    """Unless a failed ingest has said so already."""
    from ingestion.tracker import ask_for_lost_raw

    lost = ask_for_lost_raw(settings, dataset)
    if lost and not any(lost in problem for problem in report.problems):
        report.problems.append(lost)


def _facts(report: "Health") -> dict[str, Any]:
    totals = {count: sum(getattr(entry, count) for entry in report.files) for count in (*COUNTS, "erased")}
    files = [{name: getattr(entry, name) for name in _FILE_FACTS + _FILE_TIMINGS} for entry in report.files]
    notices = [{"id": it.id, "kind": it.kind, "day": it.day, "message": it.message} for it in report.notices]
    return vars(report) | totals | {"files": files, "notices": notices}


def _show(report: "Health", every_file: bool) -> None:
    from careplus.pipeline.notices.gaps import describe_gap

    if not report.files:
        print(f"{report.dataset}: no files\n")
        return
    stages = ", ".join(f"{count} {stage}" for stage, count in Counter(entry.stage for entry in report.files).items())
    print(f"{report.dataset}: {stages}; newest day {report.newest_day}; last arrival {report.last_arrival} UTC")
    if report.gaps:
        print(f"Days with no file: {', '.join(map(describe_gap, report.gaps))}")
    shown = report.files[0 if every_file else -_LATEST_FILES :]
    facts = _facts(report)
    counts = (*COUNTS, "erased") if facts["erased"] else COUNTS
    rows = [[entry.source_file, entry.stage, *(getattr(entry, count) for count in counts)] for entry in shown]
    print_table(["file", "stage", *counts], [*rows, [f"all {len(report.files)} files", "", *map(facts.get, counts)]])
    for warning, count in Counter(warning for entry in report.files for warning in entry.warnings).items():
        print(printable(f"Warning, in {count} file(s): {warning}"))
    print()
