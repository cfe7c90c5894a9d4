import sys
from datetime import date

import click

from careplus_cli.choosing import (
    FileChoice,
    chosen_datasets,
    dataset_argument,
    files_option,
    first_day_option,
    last_day_option,
)


@click.command()
@dataset_argument
@files_option
@first_day_option
@last_day_option
@click.option("--with-rejects", is_flag=True, help="Only files with rejects or a failure.")
@click.option("--all", "every_file", is_flag=True, help="Every file.")
@click.option("--confirm-loss", is_flag=True, help="Accept a dropped snapshot that lacks most of the rows before it.")
def command(
    dataset: str | None,
    files: tuple[str, ...],
    first: date | None,
    through: date | None,
    with_rejects: bool,
    every_file: bool,
    confirm_loss: bool,
) -> None:
    """Process raw files again under the present rules.

    With no file, date or --all, it takes the files that have rejects or have failed.

    Example: careplus replay support_logs --from 2025-07-01 --through 2025-07-07
    """
    from careplus.operations.replay import chosen_files
    from careplus.operations.sites import open_site
    from careplus.pipeline.stages import Stages
    from careplus.pipeline.units import list_raw
    from careplus.settings import load_settings
    from careplus_cli.accounting import report

    settings, choice = load_settings(), FileChoice(files, first, through)
    lake, datasets = settings.lake, chosen_datasets(settings.config, dataset)
    if files:
        choice.check_names([name for each in datasets for name in list_raw(lake, each)])
    troubled_only = with_rejects or not (files or first or through or every_file)
    chosen = [(each, chosen_files(lake, each, choice.covers, troubled_only)) for each in datasets]
    if not any(raw_files for _, raw_files in chosen):
        lake.check_exists()
        print("No file matches, so there is nothing to do.")
        return
    marked = sum(len(Stages(lake).replay(each, raw_files, confirm_loss=confirm_loss)) for each, raw_files in chosen)
    if done := open_site(settings).work():
        sys.exit(report(done))
    print(f"{marked} file(s) are READY. AWS processes them under the deployed rules; follow with: careplus status")
