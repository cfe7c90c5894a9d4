"""A dataset's table in its database, as batches of text that hold exactly the values stored."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError

from careplus.cleaning.text import longer_than
from careplus.declarations.binding import suggest
from careplus.declarations.columns import NUMBER_TYPES, TIME_TYPES
from careplus.declarations.datasets import Dataset
from careplus.declarations.headings import fold
from careplus.exceptions import SettingError, SourceError
from careplus.pipeline.erasure.erased import Erased
from careplus.pipeline.erasure.matching import Matcher
from careplus.pipeline.erasure.values import Batch
from careplus.readers.arrays import as_mask
from careplus.settings import Settings
from careplus.zones import UTC
from ingestion.sources.database.deadline import NoAnswerError
from ingestion.sources.database.server import Batches, OptionError, ReadError, Selection, Server, SourceColumn
from ingestion.sources.database.url import read_url, server_at

BATCH_ROWS = 16_384
_SAMPLE_ROWS = 500


class Since(NamedTuple):
    """Only the rows in which a column is `value` or more, as the database compares them, or is NULL.

    A bare date counts as all of its day. ISO text with a T may also bring earlier rows of the same day.
    """

    heading: str
    value: str


class Table:
    def __init__(self, server: Server, dataset: Dataset, erased: Erased | None = None) -> None:
        assert dataset.source
        self.name = dataset.source.table or dataset.name
        self._server = server
        self._dataset = dataset
        schema, _, name = self.name.rpartition(".")
        table = sql.table(name, schema=schema or None)
        columns = self._without_excluded(server.describe(table))
        self._all_rows = Selection(table, [self._as_declared(column) for column in columns])
        self.headings = [column.name for column in self._all_rows.columns]
        if dataset.decimal_mark == ",":
            self._refuse_decimal_points(server.columns_with_fractions(table))
        if not dataset.timezone:
            self._refuse_two_clocks()
        self._matcher = Matcher(dataset, erased) if erased and erased.rules else None
        # Of the last pass: its rows, and for each column how many of them had a value.
        self.rows_read, self.filled = 0, [0] * len(self.headings)

    @cached_property
    def day_index(self) -> int | None:
        dataset = self._dataset
        assert dataset.source
        if dataset.source.snapshot:
            return None
        wanted = dataset.source.day_column or dataset.event_time or ""
        return self.index_of(wanted, f"datasets.{dataset.name}.source.day_column")

    def index_of(self, wanted: str, setting: str) -> int:
        """The place of a column, by its heading or its declared name. `setting` is the one that names it."""
        for index, heading in enumerate(self.headings):
            if _means(self._dataset, heading, wanted):
                return index
        raise SourceError(
            f"The table {self.name} has no column {wanted}. Set {setting}. {suggest(wanted, self.headings)}"
        )

    def batches(self, scratch: Path, since: Since | None = None) -> Batches:
        """One pass over the table, in one statement, so a row that moves meanwhile is seen once.

        Each batch is one string array for each heading. The text is not yet checked as UTF-8.
        """
        selection = self._all_rows
        if since:
            column = selection.columns[self.headings.index(since.heading)]
            selection = selection._replace(where=[self._server.since(column, since.value)])
        self.rows_read, self.filled = 0, [0] * len(self.headings)
        with closing(self._server.read(selection, BATCH_ROWS, scratch)) as batches:
            for batch in map(self._without_erased, batches):
                self.rows_read += len(batch[0])
                for index, column in enumerate(batch):
                    self.filled[index] += _count_filled(column)
                yield batch

    def check_day_column(self) -> None:
        _ = self.day_index  # It raises if the table has no such column.

    def sample(self) -> list[pa.ChunkedArray]:
        """Some rows, read with the driver, the login and the statement that `batches` would use."""
        some = self._all_rows._replace(limit=_SAMPLE_ROWS)
        with TemporaryDirectory() as scratch:
            batches = list(self._server.read(some, BATCH_ROWS, Path(scratch)))
        return [
            pa.chunked_array([batch[index] for batch in batches], pa.string()) for index in range(len(self.headings))
        ]

    def _without_erased(self, columns: list[pa.Array]) -> list[pa.Array]:
        if self._matcher is None:
            return columns
        names = map(self._matcher.dataset.column_for, self.headings)
        fields = {name: column for name, column in zip(names, columns, strict=True) if name}
        is_erased = self._matcher.of_batch(Batch(fields, len(columns[0]), verbatim=fields))
        return [column.filter(~is_erased) for column in columns] if is_erased.any() else columns

    def _without_excluded(self, columns: list[SourceColumn]) -> list[SourceColumn]:
        """A name that the table lacks is refused: it may be mistyped, or the column renamed, and so be copied."""
        dataset, headings = self._dataset, [column.name for column in columns]
        assert dataset.source
        excluded = set()
        for name in dataset.source.exclude:
            meant = {heading for heading in headings if _means(dataset, heading, name)}
            if not meant:
                raise SettingError(
                    f"The table {self.name} has no column {name}, so nothing was read. "
                    f"Mend datasets.{dataset.name}.source.exclude. {suggest(name, headings)}"
                )
            excluded |= meant
        return [column for column in columns if column.name not in excluded]

    def _as_declared(self, column: SourceColumn) -> SourceColumn:
        """An offset that we would add to an instant is no part of a text, and a `time_format` does not expect it."""
        dataset = self._dataset
        name = dataset.column_for(column.name) or ""
        declared = dataset.columns.get(name)
        if not declared or (declared.type in TIME_TYPES and not declared.time_format):
            return column
        bare = self._server.without_added_offset(column)
        if bare is not column and declared.type == "timestamp" and dataset.zone != UTC:
            raise SettingError(
                f"The column {column.name} of {self.name} has a time zone of its own, which its time_format would "
                f"hide. Remove datasets.{dataset.name}.columns.{name}.time_format."
            )
        return bare

    def _refuse_two_clocks(self) -> None:
        """With no `timezone`, a wall time is taken for UTC. Beside an instant, that would skew every duration."""
        times = [column for column in self._all_rows.columns if self._is_read_as_time(column.name)]
        instants = [column.name for column in times if column.kind == self._server.instant_kind]
        # A count since 1970 is an instant too.
        counts = [column.name for column in times if column.kind.endswith("int")]
        wall_times = [column.name for column in times if column.name not in instants + counts]
        if instants and wall_times and not self._server.is_on_utc():
            raise SettingError(
                f"In {self.name}, {instants[0]} is a {str(self._server.instant_kind).upper()}, which has a time zone, "
                f"and {wall_times[0]} has none. The server is not on UTC, so the time between them would be wrong. "
                f'Name the zone of {wall_times[0]} at the top of careplus.toml, as in timezone = "Asia/Kolkata".'
            )

    def _is_read_as_time(self, heading: str) -> bool:
        dataset = self._dataset
        assert dataset.source
        column = dataset.columns.get(dataset.column_for(heading) or "")
        return column.type == "timestamp" if column else fold(heading) == fold(dataset.source.changed_column or "")

    def _refuse_decimal_points(self, headings: list[str]) -> None:
        """Where the decimal mark is a comma, the database's 1.234 would load as 1234."""
        dataset = self._dataset
        for heading in headings:
            if (name := dataset.column_for(heading)) and dataset.columns[name].type in NUMBER_TYPES:
                raise SettingError(
                    f"The column {heading} of {self.name} holds numbers, which have a decimal point. Remove "
                    f"datasets.{dataset.name}.decimal_mark, and turn any text such as 1,5 into numbers in a view."
                )


def _count_filled(text: pa.Array) -> int:
    is_filled = longer_than(text, 0)
    return int(np.count_nonzero(is_filled & as_mask(text.is_valid()) if text.null_count else is_filled))


def _means(dataset: Dataset, heading: str, name: str) -> bool:
    return fold(heading) == fold(name) or dataset.column_for(heading) == name


@contextmanager
def open_table(settings: Settings, dataset: Dataset, erased: Erased | None = None) -> Iterator[Table]:
    """Whatever goes wrong with the database inside the block becomes one line, with no password in it."""
    assert dataset.source
    variable = dataset.source.env
    url = read_url(settings, variable)
    place = url.set(query={}).render_as_string(hide_password=True)
    cannot_read = f"Cannot read {dataset.source.table or dataset.name} at {place}"
    try:
        server = server_at(url)
        yield Table(server, dataset, erased)
    except OptionError as error:
        raise SettingError(f"{variable} {error}") from error
    except NoAnswerError as error:
        fix = f"Check the server and the network. If it is only slow, set a larger ?read_timeout=SECONDS in {variable}."
        raise SourceError(
            f"{cannot_read}: timed out after {server.read_seconds} seconds with no rows. {fix}"
        ) from error
    except (DBAPIError, ReadError) as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).strip().partition("\n")[0].rstrip(".")
        fix = f"Check {variable}, that the server is up, and that the user may SELECT from the table."
        raise SourceError(f"{cannot_read}: {cause}. {fix}") from error
