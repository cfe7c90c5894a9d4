"""The kinds of source that `careplus ingest` reads. Each is a module with the two functions of `Source`."""

from contextlib import suppress
from importlib import import_module
from typing import Protocol, cast

from careplus.declarations.datasets import Dataset
from careplus.exceptions import LakeError, SettingError, SourceError
from careplus.settings import Settings
from ingestion.survey import Request, Survey
from ingestion.tracker import ask_for_lost_raw

# By `source.kind`. Each is imported on first use, so that a host with only log files never loads a database driver.
_MODULES = {"database": "ingestion.sources.database.source", "files": "ingestion.sources.files"}


class Source(Protocol):
    def survey(self, request: Request) -> Survey:
        """Read the source, and prepare the files that would bring raw up to date. It writes nothing to the lake."""

    def check(self, settings: Settings, dataset: Dataset) -> str:
        """For `doctor`: what is well with the source. Raises Doubt, or an error that says how to mend it."""


def source_of(dataset: Dataset) -> Source:
    assert dataset.source
    return cast(Source, import_module(_MODULES[dataset.source.kind]))


def check_source(settings: Settings, dataset: Dataset) -> str:
    with suppress(LakeError, SettingError, OSError):  # The lake has checks of its own.
        if lost := ask_for_lost_raw(settings, dataset):
            raise SourceError(lost)
    return source_of(dataset).check(settings, dataset)
