"""The options that choose what to ingest, for every command that does."""

from datetime import date

import click

from careplus.clock import utc_now
from ingestion.window import RelativeDay


def parse_day(text: str) -> date:
    days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
    if days_ago is not None:
        return RelativeDay.before(utc_now().date(), days_ago)
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date such as 2025-07-31, or today.") from None


from_option = click.option(
    "--from", "first", type=parse_day, metavar="DATE", help="The first day. Default: the source's start or earliest."
)
through_option = click.option(
    "--through", type=parse_day, metavar="DATE", help="The last day, or today. Default: yesterday."
)
max_days_option = click.option(
    "--max-days", type=click.IntRange(min=1), metavar="N", help="Take at most N new days, the oldest first."
)
confirm_loss_option = click.option(
    "--confirm-loss", is_flag=True, help="Accept a source that is empty or has lost most of its data."
)
