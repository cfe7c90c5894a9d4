from enum import StrEnum

import click

from careplus.exceptions import SettingError, WarehouseError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@click.command()
@click.argument("sql", required=False, help="One SELECT, in DuckDB's or Athena's dialect.")
@click.option("--saved", metavar="NAME", help="Run a saved query instead.")
@click.option(
    "--format",
    type=click.Choice(Format),
    default=Format.table,
    show_default=True,
    help="csv and json stream any number of rows.",
)
def command(sql: str | None, saved: str | None, format: Format) -> None:
    """Ask the tables: DuckDB on a folder, Athena on S3.

    Example: careplus query "SELECT status, COUNT(*) AS tickets FROM support_tickets GROUP BY 1"
    """
    from careplus.declarations.binding import suggest
    from careplus.settings import load_settings
    from careplus.warehouse.metrics import saved_queries
    from careplus_cli.results import PRINTERS
    from careplus_cli.startup import site_to_query

    if (sql is None) == (saved is None):
        raise SettingError(f"Give either SQL or --saved NAME, which is one of: {', '.join(saved_queries())}.")
    if saved is not None:
        queries = saved_queries()
        if saved not in queries:
            raise SettingError(f"There is no saved query {saved!r}. {suggest(saved, queries)}")
        sql = queries[saved].sql
    settings = load_settings()
    settings.lake.check_exists()
    with site_to_query(settings).open_engine() as engine:
        try:
            PRINTERS[format](engine.batches(sql or "", native=saved is None))
        except WarehouseError:
            from careplus.warehouse.models.checking import refuse_broken_models_in

            refuse_broken_models_in(sql or "", settings.config)
            raise
