"""The options that choose what to ingest, for every command that does."""

from datetime import date
from typing import Annotated

import typer


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date such as 2025-07-31.") from None


From = Annotated[
    date | None,
    typer.Option("--from", parser=_day, metavar="DATE", help="The first day. Default: the source's start or earliest."),
]
Through = Annotated[
    date | None, typer.Option("--through", parser=_day, metavar="DATE", help="The last day. Default: yesterday, UTC.")
]
MaxDays = Annotated[
    int | None, typer.Option("--max-days", min=1, metavar="N", help="Take at most N new days, the oldest first.")
]
ConfirmLoss = Annotated[
    bool, typer.Option("--confirm-loss", help="Accept a source that is empty or has lost most of its data.")
]
