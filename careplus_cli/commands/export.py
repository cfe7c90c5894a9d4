from typing import TYPE_CHECKING

import click

from careplus.declarations.binding import bind, suggest
from careplus.exceptions import CarePlusError, SettingError
from careplus_cli.startup import site_to_query

if TYPE_CHECKING:
    from careplus.exports.declared import Export

_OPTIONS = {"to": "--output", "format": "--format", "columns": "--widths", "record_length": "--record-length"}


@click.command()
@click.argument("source", required=False, metavar="[TABLE|SQL]", help="A table or view, or one query.")
@click.option("--output", "-o", help="A file, or s3://bucket/key.")
@click.option("--format", "file_format", help="csv, parquet or fixed_width. Default: from .csv, .parquet or .txt.")
@click.option("--widths", help="Fixed-width columns, left to right: ticket_id=10,status=9")
@click.option("--record-length", type=int, help="Pad each fixed-width record to this length.")
@click.option("--declared", multiple=True, metavar="NAME", help="Write an export from careplus.toml now. Repeatable.")
def command(
    source: str | None,
    output: str | None,
    file_format: str | None,
    widths: str | None,
    record_length: int | None,
    declared: tuple[str, ...],
) -> None:
    """Write a table or a query to a file or S3.

    Example: careplus export support_tickets -o tickets.csv
    """
    if declared and not (source or output or file_format or widths or record_length):
        _write_declared(list(declared))
    elif source and output and not declared:
        _write(_described(source, output, file_format, widths, record_length), output)
    else:
        raise SettingError("Give a table or a query and -o FILE, or else only --declared NAME.")


def _described(
    source: str, output: str, file_format: str | None, widths: str | None, record_length: int | None
) -> "Export":
    from careplus.exports.declared import EXTENSIONS, TABLE_NAME, Export

    if file_format is not None and file_format not in EXTENSIONS:
        raise SettingError(f"--format: {file_format!r} is not known. {suggest(file_format, EXTENSIONS)}")
    columns = {}
    for item in widths.split(",") if widths else ():
        name, _, width = (part.strip() for part in item.rpartition("="))
        if not name or not width.isdecimal() or name in columns:
            raise SettingError(f"--widths: cannot use {item!r}. Name each column once, as in ticket_id=10,status=9.")
        columns[name] = {"width": int(width)}
    chosen = {"to": output, "format": file_format, "columns": columns, "record_length": record_length}
    chosen["table" if TABLE_NAME.fullmatch(source) else "query"] = source
    export: Export = bind(Export, {key: value for key, value in chosen.items() if value is not None}, "export")
    for key, problem in export.problems():
        raise SettingError(f"{_OPTIONS[key]}: {problem}")
    return export


def _write(export: "Export", output: str) -> None:
    from careplus.operations.exporting import export_once
    from careplus.settings import load_settings

    if output in ("-", "/dev/stdout"):
        raise SettingError("An export is a file. For standard output, use: careplus query --format csv")
    rows, url = export_once(site_to_query(load_settings()), export, output)
    print(f"Wrote {rows:,} rows to {url}")


def _write_declared(names: list[str]) -> None:
    from careplus.operations.exporting import export_declared
    from careplus.settings import load_settings

    done = export_declared(site_to_query(load_settings()), names)
    for outcome in done:
        if not outcome.error:
            print(f"Wrote {outcome.rows:,} rows to {outcome.url}")
    if errors := [outcome.error for outcome in done if outcome.error]:
        raise CarePlusError(" ".join(errors))
