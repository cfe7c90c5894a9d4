import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from careplus.exceptions import FileError, SettingError
from careplus.text import printable

if TYPE_CHECKING:
    from careplus.operations.proposals import Proposal


@click.command()
@click.argument(
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    required=False,
    help="A log, CSV, JSON, .xlsx, .zip or .gz file.",
)
@click.option("--table", help="A database table, in place of a file.")
@click.option(
    "--env", default="CAREPLUS_TICKETS_URL", show_default=True, help="The variable that holds the database's URL."
)
@click.option("--name", help="The dataset's name. Default: the file's or the table's.")
@click.option("--template", help="A log's template, or a ready one such as nginx.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A dataset key, such as date_order=dmy.")
def command(
    file: Path | None, table: str | None, env: str, name: str | None, template: str | None, assignments: tuple[str, ...]
) -> None:
    """Propose a declaration from a sample file or a table.

    The TOML goes to standard output, and notes on what the sample left open go to standard error.

    Example: careplus propose access.log >> careplus.toml
    """
    if bool(file) == bool(table):
        raise SettingError("Give either a file or --table, as in: careplus propose access.log")
    if table and template:
        raise SettingError("--template is for a log file. Leave it out with --table.")
    from careplus.operations.proposals import parse_settings, propose_for_file

    settings = parse_settings(assignments)
    try:
        proposal = (
            propose_for_file(file, name, settings, template) if file else _for_table(str(table), env, name, settings)
        )
    except FileError as error:
        raise FileError(f"{file}: {error}") from error
    # The file that this is added to is UTF-8 whatever the locale, and may lack its last line break.
    sys.stdout.buffer.write(f"\n{proposal.toml}".encode())
    sys.stdout.flush()
    for note in proposal.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)


def _for_table(table: str, variable: str, name: str | None, chosen: dict[str, Any]) -> "Proposal":
    from careplus.operations.proposals import propose_for_table, table_draft
    from careplus.settings import load_settings
    from ingestion.sources.database.table import open_table
    from ingestion.sources.database.url import read_url, server_at

    settings, draft = load_settings(), table_draft(table, variable, name)
    with (
        open_table(settings, draft.dataset) as opened,
        TemporaryDirectory() as scratch,
        closing(opened.batches(Path(scratch))) as batches,
    ):
        engine = server_at(read_url(settings, variable)).engine
        return propose_for_table(draft, chosen, engine, opened.headings, batches)
