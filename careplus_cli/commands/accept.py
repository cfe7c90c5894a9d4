import sys

import click

from careplus.text import printable


@click.command()
@click.argument("dataset")
@click.argument("ids", nargs=-1, metavar="[ID]...", help="Default: all its flags.")
def command(dataset: str, ids: tuple[str, ...]) -> None:
    """Accept a change in the data as intended, so that it is not raised again. `status` shows the ids.

    Example: careplus accept support_tickets 3f2a1c9e
    """
    from careplus.operations.accepting import accept
    from careplus.operations.sites import open_site
    from careplus.pipeline.stages import Stages
    from careplus.settings import load_settings
    from careplus_cli.accounting import report

    settings = load_settings()
    accepted = accept(Stages(settings.lake), settings.config, settings.config.dataset(dataset), ids)
    if not accepted:
        settings.lake.check_exists()
        print("There is nothing to accept.")
        return
    for notice in accepted:
        print(printable(f"Accepted: {notice.message}"))
    done = open_site(settings).work()
    if done and (done.processed or done.errors):
        sys.exit(report(done))
