import sys
from datetime import date

import click

from careplus.exceptions import SettingError
from careplus.text import printable
from careplus_cli.choosing import chosen_datasets, dataset_argument
from careplus_cli.ingest_options import confirm_loss_option, from_option, max_days_option, through_option


@click.command()
@dataset_argument
@from_option
@through_option
@max_days_option
@confirm_loss_option
@click.option("--compare-all", is_flag=True, help="Read a table's every row, though it has a changed_column.")
@click.option("--dry-run", is_flag=True, help="List what would be uploaded, and stop.")
def command(
    dataset: str | None,
    first: date | None,
    through: date | None,
    max_days: int | None,
    confirm_loss: bool,
    compare_all: bool,
    dry_run: bool,
) -> None:
    """Copy what is new or changed from the sources to raw, and list the files. Cron runs this for S3.

    Example: careplus --home /srv/careplus ingest support_tickets
    """
    from careplus.lake import layout
    from careplus.operations.webhook import announce, source_scope
    from careplus.settings import load_settings
    from careplus_cli.accounting import print_flags
    from ingestion.run import ingest
    from ingestion.window import Window

    settings = load_settings()
    datasets = chosen_datasets(settings.config, dataset)
    outcomes = ingest(settings, datasets, Window(first, through, max_days, confirm_loss, dry_run, compare_all))
    if not outcomes:
        variables = " or ".join(dict.fromkeys(chosen.source_variable for chosen in datasets if chosen.source_variable))
        fix = f"Set {variables} in {settings.home / '.env'}" if variables else f"Declare datasets.{dataset}.source"
        raise SettingError(f"There is no source to ingest. {fix}.")
    for outcome in outcomes:
        for name in outcome.uploaded:
            print(printable(layout.raw_prefix(settings.config.dataset(outcome.dataset)) + name))
    for outcome in outcomes:
        print_flags([notice for notice in outcome.notices if notice.is_flag])
        if not dry_run:
            announce(settings, {source_scope(outcome.dataset): outcome.notices})
        if outcome.error:
            print(f"Error: {printable(outcome.error)}", file=sys.stderr)
    sys.exit(max(outcome.exit_code for outcome in outcomes))
