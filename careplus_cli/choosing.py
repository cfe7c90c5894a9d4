"""The arguments by which commands choose datasets and raw files."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING

import click

from careplus.clock import utc_now
from careplus.exceptions import SettingError
from careplus.lake import layout
from careplus_cli.ingest_options import parse_day
from ingestion.window import settled

if TYPE_CHECKING:
    from careplus.declarations.config import Config
    from careplus.declarations.datasets import Dataset

dataset_argument = click.argument("dataset", required=False, help="Default: every dataset.")
files_option = click.option("--file", "files", multiple=True, help="A raw file's name. May be repeated.")
first_day_option = click.option("--from", "first", type=parse_day, metavar="DATE", help="Files of this day or later.")
last_day_option = click.option("--through", type=parse_day, metavar="DATE", help="Files of this day or earlier.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def chosen_datasets(config: "Config", name: str | None) -> list["Dataset"]:
    return [config.dataset(name)] if name else list(config.datasets.values())


@dataclass(frozen=True)
class FileChoice:
    """A name may be given with its folder, as a shell completes it, or as its sender called it."""

    names: tuple[str, ...]
    first: date | None
    through: date | None
    now: datetime = field(default_factory=utc_now)

    def covers(self, dataset: "Dataset", name: str, day: date) -> bool:
        named = not self.names or any(self.means(given, name) for given in self.names)
        today = dataset.raw_day_at(self.now)
        return named and (settled(self.first, today) or day) <= day <= (settled(self.through, today) or day)

    def check_names(self, known: list[str]) -> None:
        for given in self.names:
            if not any(self.means(given, name) for name in known):
                raise SettingError(f"There is no raw file {given!r}. See their names with: careplus status --all")

    def one_each(self, known: list[str]) -> list[str]:
        """The one raw file that each name means."""
        self.check_names(known)
        chosen = []
        for given in self.names:
            first, *others = [given] if given in known else [name for name in known if self.means(given, name)]
            if others:
                raise SettingError(
                    f"{len(others) + 1} raw files are called {given}. Give a whole name, such as {first}"
                )
            chosen.append(first)
        return chosen

    @staticmethod
    def means(given: str, name: str) -> bool:
        return given in (name, layout.original_name(name)) or given.endswith(f"/raw/{name}")
