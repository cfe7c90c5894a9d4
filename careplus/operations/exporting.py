"""Exports that a command or a local run writes, from the site's own engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from careplus.declarations.binding import suggest
from careplus.exceptions import SettingError
from careplus.exports.declared import Export, declared_exports
from careplus.exports.destination import Home, check_destination, locate
from careplus.exports.refresh import Exporter, Refreshed

if TYPE_CHECKING:
    from careplus.exports.write import Query
    from careplus.operations.sites import Site


def exporter_at(site: "Site") -> Exporter:
    settings = site.settings
    return Exporter(settings.lake, settings.config, site.answers(), Home(settings.home, settings.aws_variables))


@contextmanager
def querying(site: "Site") -> Iterator["Query"]:
    site.settings.lake.check_exists()  # Or an empty export would take the place of a good one.
    with site.open_engine() as engine:
        yield partial(engine.batches, native=True)


def export_once(site: "Site", export: Export, output: str) -> tuple[int, str]:
    """Returns the number of rows, and where they are. A relative `output` starts at the working folder."""
    from careplus.exports.write import write_export

    settings, url = site.settings, locate(output, Path.cwd())
    check_destination(url, settings.lake, settings.config)
    with querying(site) as query:
        return write_export(export, url, query, Home(settings.home, settings.aws_variables)), url


def export_declared(site: "Site", names: Sequence[str]) -> list[Refreshed]:
    known = declared_exports(site.settings.config)
    for name in names:
        if name not in known:
            fix = suggest(name, known) if known else f"Declare it as [exports.{name}] in careplus.toml."
            raise SettingError(f"There is no export {name!r}. {fix}")
    with querying(site) as query:
        return exporter_at(site).refresh(query, force=names)
