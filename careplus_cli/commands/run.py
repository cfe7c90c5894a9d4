import sys
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import click

from careplus_cli.ingest_options import confirm_loss_option, from_option, max_days_option, through_option

if TYPE_CHECKING:
    from careplus.operations.local_site import LocalSite
    from careplus.settings import Settings
    from ingestion.run import Outcome
    from ingestion.window import Window


@click.command()
@from_option
@through_option
@max_days_option
@confirm_loss_option
def command(first: date | None, through: date | None, max_days: int | None, confirm_loss: bool) -> None:
    """Ingest, clean and load, on a local lake.

    Example: careplus run --through 2025-07-31
    """
    from careplus.settings import load_settings
    from ingestion.window import Window

    sys.exit(run(load_settings(), Window(first, through, max_days, confirm_loss)))


def run(settings: "Settings", window: "Window") -> int:
    """A source that fails does not hold up what has already reached the lake."""
    from careplus.lake.layout import LEDGER
    from careplus.operations.sites import local_site
    from careplus.operations.webhook import announce, source_scope
    from careplus.pipeline.notices.notice import Notice
    from careplus_cli.accounting import report

    site = local_site(settings)
    outcomes = _ingest_and_prepare(site, window)
    of_sources = {source_scope(outcome.dataset): outcome.notices for outcome in outcomes}
    failed_run = Notice("The lake", "failed_run", "")
    try:
        done = site.work(confirm_loss=window.confirm_loss)
    except Exception:
        announce(settings, {**of_sources, "failed run": [failed_run]})
        raise
    exit_code = report(done, [outcome.error for outcome in outcomes if outcome.error])
    if not outcomes and not done.processed and not settings.lake.stat(LEDGER):
        print(f"No source is set in {settings.home / '.env'}, and no file has been dropped.", file=sys.stderr)
    source_ids = {notice.id for outcome in outcomes for notice in outcome.notices}
    of_lake = [notice for notice in done.notices if notice.id not in source_ids]
    announce(settings, {**of_sources, "run": of_lake, "failed run": [failed_run] if done.other_errors else []})
    return max([exit_code, *(outcome.exit_code for outcome in outcomes)])


def _ingest_and_prepare(site: "LocalSite", window: "Window") -> list["Outcome"]:
    """Each spends its first half second in Python alone, so they have a process each."""
    from careplus.operations.processes import in_another_process
    from ingestion.run import ingest

    datasets = list(site.settings.config.datasets.values())
    with in_another_process("ingestion", partial(ingest, site.settings, datasets, window)) as ingesting:
        site.prepare_work(lambda: not ingesting.done())
        return ingesting.result()
