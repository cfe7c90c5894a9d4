import sys
from datetime import date
from typing import TYPE_CHECKING

import click

from careplus_cli.ingest_options import confirm_loss_option, from_option, max_days_option, through_option

if TYPE_CHECKING:
    from careplus.settings import Settings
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
    from careplus.operations.sites import local_site
    from careplus.operations.webhook import announce
    from careplus.pipeline.notices.notice import Notice
    from careplus_cli.accounting import report
    from ingestion.run import ingest

    site = local_site(settings)
    with site.making_warehouse():
        outcomes = ingest(settings, list(settings.config.datasets.values()), window)
    of_sources = [notice for outcome in outcomes for notice in outcome.notices]
    failed_run = Notice("The lake", "failed_run", "")
    try:
        done = site.work(confirm_loss=window.confirm_loss)
    except Exception:
        announce(settings, "failed run", [*of_sources, failed_run])
        raise
    exit_code = report(done, [outcome.error for outcome in outcomes if outcome.error])
    announce(settings, "run", [*of_sources, *done.notices])
    announce(settings, "failed run", [failed_run] if done.other_errors else [])
    return max([exit_code, *(outcome.exit_code for outcome in outcomes)])
