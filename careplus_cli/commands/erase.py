import sys
from datetime import datetime
from typing import TYPE_CHECKING

import click

from careplus.exceptions import SettingError
from careplus.text import printable
from careplus_cli.output import print_table

if TYPE_CHECKING:
    from careplus.declarations.datasets import Dataset
    from careplus.operations.erasing.search import Found
    from careplus.operations.sites import Site

_FILES_SHOWN = 20


@click.command()
@click.argument("dataset")
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="The column need not be declared.")
@click.option("--before", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Records from before this day.")
@click.option("--yes", is_flag=True, help="Do it. It cannot be undone.")
def command(dataset: str, where: tuple[str, ...], before: datetime | None, yes: bool) -> None:
    """Remove records from every copy, for good. Without --yes, it shows what it would remove.

    Example: careplus erase support_tickets --where requester=ann@example.com --yes
    """
    from careplus.operations.erasing.removal import remove
    from careplus.operations.erasing.search import Request, search
    from careplus.operations.sites import open_site
    from careplus.pipeline.stages import Stages
    from careplus.pipeline.units import list_raw
    from careplus.settings import load_settings
    from ingestion.run import pausing_ingest

    settings = load_settings()
    chosen, site, stages = settings.config.dataset(dataset), open_site(settings), Stages(settings.lake)
    request = Request(*_column_and_value(where), before.date() if before else None)
    if request.before and request.before > stages.clock().date():
        raise SettingError(f"--before {request.before} has not come yet, and would also erase what is still to arrive.")
    if not list_raw(settings.lake, chosen):
        settings.lake.check_exists()
    if not yes:
        found = search(settings.lake, chosen, request, stages.clock())
        _show(found, "Would erase", sum(found.counts.values()))
        _show_what_stays(site, chosen, found)
        print("Nothing was changed. To erase, add --yes.")
        return

    with pausing_ingest(settings, chosen), site.pausing_work():
        found = search(settings.lake, chosen, request, stages.clock())
        _show(found, "Erased", remove(site, stages, chosen, found))
    done = site.work()
    errors = done.errors_of(chosen.name) if done else []
    for url in done.exported if done else []:
        print(f"Exported {url}")
    if done is None:
        print("AWS now cleans those files again, and replaces their rows in Redshift. Follow it with: careplus status")
    _show_what_stays(site, chosen, found)
    for error in errors:
        print(printable(f"Error: {error}"), file=sys.stderr)
    sys.exit(1 if found.unreadable or errors else 0)


def _column_and_value(where: tuple[str, ...]) -> tuple[str, str]:
    if len(where) > 1:
        raise SettingError("Give --where once. For several values, run the command once for each.")
    column, _, value = where[0].partition("=") if where else ("", "", "")
    if where and not (column.strip() and value.strip()):
        raise SettingError("--where takes COLUMN=VALUE, as in --where ticket_id=TCK1042")
    return column.strip(), value


def _show(found: "Found", verb: str, records: int) -> None:
    files = [[name, count] for name, count in sorted(found.counts.items()) if count]
    if files:
        print_table(["raw file", "records"], files[:_FILES_SHOWN])
    earlier = f", and {found.in_earlier_versions:,} in earlier versions" if found.in_earlier_versions else ""
    print(f"{verb} {records:,} record(s) in {len(files):,} raw file(s){earlier}.")


def _show_what_stays(site: "Site", dataset: "Dataset", found: "Found") -> None:
    from careplus.operations.erasing.reach import out_of_reach, still_in_inbox

    if found.mentioning:
        files = f"{len(found.mentioning):,} raw file(s), such as {found.mentioning[0]}"
        print(printable(f"The value also stands in other records or columns, which stay, in {files}."))
    if drops := still_in_inbox(site, dataset):
        files = f"{len(drops):,} file(s) in the inbox, such as {drops[0]}"
        print(printable(f"Not searched: {files}. A whole file loses these records when it moves to raw."))
    print("Out of reach, so see to these yourself:")
    for place in out_of_reach(site, dataset):
        print(printable(f"- {place}"))
    for cause in found.unreadable:
        print(printable(f"Error: {cause} It was not searched, so delete it or mend it."), file=sys.stderr)
