"""Mistakes in a declaration that its types alone do not show."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from itertools import pairwise

from careplus.binding import mistake, suggest
from careplus.datasets import CALENDAR, MAX_VARCHAR_BYTES, Aggregate, Bound, Column, Dataset

Problems = Iterator[tuple[str, str]]

_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
_NAME_FIX = "a name must start with a letter and hold up to 63 lower-case letters, digits and _."
_OWN_TABLES = ("rejects", "source_files", "status", "ledger", "control", "versions", "exports", "warehouse")
_OWN_COLUMNS = ("event_date", "source_file", "source_day", "source_modified")
_FIREHOSE_FOLDERS = ("logger", "year", "month", "day")
_FILTER_TYPES = {"string": (str,), "integer": (int,), "float": (int, float), "boolean": (bool,)}
_NUMBERS = ("integer", "float", "decimal")
_TIMES = ("date", "timestamp")


def check_dataset(dataset: Dataset, datasets: dict[str, Dataset]) -> None:
    for check in (_names, _references, _format, _positions, _limits, _firehose):
        for key, problem in check(dataset):
            raise mistake(f"datasets.{dataset.name}.{key}".rstrip("."), problem)
    for name, column in dataset.columns.items():
        for key, problem in (*_column(column), *_lookup(column, datasets)):
            raise mistake(f"datasets.{dataset.name}.columns.{name}.{key}", problem)


def _names(dataset: Dataset) -> Problems:
    if not _NAME.fullmatch(dataset.name):
        yield "", _NAME_FIX
    if dataset.name in _OWN_TABLES or dataset.name.endswith("_versions"):
        yield "", "CarePlus uses this name itself. Choose another."
    if not dataset.stored_columns:
        yield "columns", "declare at least one column that is kept."
    for name, column in dataset.read_columns.items():
        if not _NAME.fullmatch(name):
            yield f"columns.{name}", f"{_NAME_FIX} Put the source's spelling in `aliases`."
        if name in _OWN_COLUMNS:
            yield f"columns.{name}", "CarePlus adds this column itself. Choose another name."
        for spelling in (name, *column.aliases):
            if (other := dataset.column_for(spelling)) != name:
                yield f"columns.{name}", f"the heading {spelling!r} would also mean {other}. Rename one."


def _references(dataset: Dataset) -> Problems:
    columns = dataset.read_columns
    used = [("key", name) for name in dataset.key]
    used += [("event_time", dataset.event_time)] if dataset.event_time else []
    used += [("compare", name) for rule in dataset.compare for name in (rule.left, rule.right)]
    for key, name in used:
        if name not in columns:
            yield key, f"{name!r} is not a declared column. {suggest(name, columns)}"
    for name in dataset.key:
        if columns[name].personal in ("drop", "mask"):
            yield "key", f'{name} could no longer tell rows apart. Use personal = "hash" for a key.'
    if not dataset.key and any(column.personal in ("drop", "mask") for column in columns.values()):
        yield "key", "is needed when a column is dropped or masked, or different records would look alike."
    if dataset.event_time and dataset.stored_columns.get(dataset.event_time, Column()).type not in _TIMES:
        yield "event_time", f"{dataset.event_time} must be a date or timestamp column that is not personal."
    for rule in dataset.compare:
        types = {columns[rule.left].type, columns[rule.right].type}
        if len(types) > 1 and not (types <= set(_NUMBERS) or types <= set(_TIMES)):
            yield "compare", f"{rule.left} and {rule.right} have types that cannot be compared. Change one."


def _format(dataset: Dataset) -> Problems:
    try:
        "a".encode(dataset.encoding)
    except (LookupError, ValueError):
        yield "encoding", f"{dataset.encoding!r} is not known. Use a Python codec name, such as 'cp1252'."
    if dataset.format == "log":
        fields = re.findall(r"\{(\w+)\}", dataset.template or "")
        for name in dataset.columns:
            if fields.count(name) != 1:
                yield "template", f"must hold {{{name}}} once."
        for name in fields:
            if name not in dataset.columns and not dataset.ignores(name):
                yield "template", f"{{{name}}} is not a column. Declare it, or list it in `ignore`."
        if "}{" in (dataset.template or ""):
            yield "template", "two fields touch. Put the text that separates them in between."
    elif dataset.template is not None:
        yield "template", 'is for format = "log". Set that, or remove the template.'
    if dataset.format == "jsonl" and dataset.decimal_mark == ",":
        yield "decimal_mark", "JSON writes its numbers with a point. Remove this setting."
    if dataset.firehose and dataset.format != "jsonl":
        yield "format", 'must be "jsonl" for a Firehose dataset.'
    if dataset.source and dataset.source.kind == "database" and dataset.format != "csv":
        yield "format", 'must be "csv" for a database source.'


def _positions(dataset: Dataset) -> Problems:
    if dataset.format != "fixed_width":
        placed = [f"columns.{name}" for name, column in dataset.columns.items() if column.start or column.width]
        for key in (*placed, *(key for key in ("record_length", "header_lines") if getattr(dataset, key))):
            yield key, 'positions are for format = "fixed_width". Set that, or remove them.'
        return
    for name, column in dataset.columns.items():
        if min(column.start or 0, column.width or 0) < 1:
            yield f"columns.{name}", "a fixed-width column needs `start` (from 1) and `width`."
    spans = sorted((column.start or 0, column.width or 0, name) for name, column in dataset.columns.items())
    for (start, width, name), (following, _, other) in pairwise(spans):
        if start + width > following:
            yield f"columns.{other}.start", f"overlaps {name}. Start at {start + width} or later."
    start, width, name = spans[-1]
    if dataset.record_length is not None and dataset.record_length < start + width - 1:
        yield "record_length", f"must be {start + width - 1} or more, to hold {name}."
    if dataset.header_lines < 0:
        yield "header_lines", "must be 0 or more."


def _firehose(dataset: Dataset) -> Problems:
    if not dataset.firehose:
        return
    for name, column in dataset.columns.items():
        if name in _FIREHOSE_FOLDERS or column is not CALENDAR.get(name, column):
            fix = f'Call yours something else, with aliases = ["{name}"].'
            yield f"columns.{name}", f"CarePlus adds this column to a Firehose dataset itself. {fix}"
    if dataset.source:
        yield "source", "a Firehose dataset's files come from its stream. Remove `source`."
    if not 0 <= dataset.firehose.compact_at_hour <= 23:
        yield "firehose.compact_at_hour", "must be an hour from 0 to 23 (UTC)."
    for name, aggregate in dataset.firehose.aggregates.items():
        if not _NAME.fullmatch(name):
            yield f"firehose.aggregates.{name}", _NAME_FIX
        for key, problem in _aggregate(aggregate, dataset):
            yield f"firehose.aggregates.{name}.{key}", problem


def _aggregate(aggregate: Aggregate, dataset: Dataset) -> Problems:
    columns = dataset.stored_columns
    for key, names in (("by", aggregate.by), ("distinct", aggregate.distinct), ("where", tuple(aggregate.where))):
        for name in names:
            if name not in columns:
                yield key, f"{name!r} is not a column that is kept. {suggest(name, columns)}"
            if names.count(name) > 1:
                yield key, f"names {name} twice. Remove one."
            if key != "by" and columns[name].personal in (("mask",) if key == "distinct" else ("mask", "hash")):
                yield key, f"{name} is personal, so its own values are not stored. Use another column."
    for name in aggregate.by:
        if name in ("count", *(f"distinct_{other}" for other in aggregate.distinct)):
            yield "by", f"the aggregate has a column {name} of its own. Rename yours, and put {name} in its `aliases`."
    for name, wanted in aggregate.where.items():
        column, values = columns[name], wanted if isinstance(wanted, tuple) else (wanted,)
        if column.type not in _FILTER_TYPES:
            yield f"where.{name}", f"filters on a {column.type}. Use a column of type {', '.join(_FILTER_TYPES)}."
        if not values or any(type(value) not in _FILTER_TYPES[column.type] for value in values):
            yield f"where.{name}", f"should be one {column.type} value, or a list of them."
        for value in values:
            if column.allowed and column.action("allowed") != "warn" and value not in column.allowed:
                yield f"where.{name}", f"{value!r} is not allowed, so no row has it. {suggest(value, column.allowed)}"


def _limits(dataset: Dataset) -> Problems:
    if not 0 <= dataset.max_rejected_share <= 1:
        yield "max_rejected_share", "must be between 0 and 1."
    if dataset.max_file_mb < 1:
        yield "max_file_mb", "must be 1 or more."
    if source := dataset.source:
        if not 0 <= source.max_lost_share <= 1:
            yield "source.max_lost_share", "must be between 0 and 1."
        if source.kind == "database" and not (source.snapshot or source.day_column or dataset.event_time):
            yield "source", "set `day_column` or the dataset's `event_time` to read by day, or `snapshot = true`."


def _column(column: Column) -> Problems:
    if not 1 <= column.max_bytes <= MAX_VARCHAR_BYTES:
        yield "max_bytes", f"must be between 1 and {MAX_VARCHAR_BYTES}, Redshift's limit."
    if not (1 <= column.precision <= 38 and 0 <= column.scale <= min(column.precision, 37)):
        yield "precision", "must be between 1 and 38, and no less than `scale`."
    for key in ("precision", "scale"):
        if column.type != "decimal" and getattr(column, key) != getattr(Column, key):
            yield key, 'works on type = "decimal" only.'
    for key, bound in (("min", column.min), ("max", column.max)):
        if bound is not None and column.type not in (_TIMES if isinstance(bound, date) else _NUMBERS):
            yield key, f"{bound} does not suit a {column.type} column. Set `type`, or remove `{key}`."
        if isinstance(bound, float) and not math.isfinite(bound):
            yield key, "must be a finite number. Leave it out to have no bound."
    if column.min is not None and column.max is not None and _comparable(column.min) > _comparable(column.max):
        yield "min", f"is above max, {column.max}, so no value could pass. Swap them."
    for key in ("pattern", "allowed", "misspellings"):
        if getattr(column, key) and column.type != "string":
            yield key, 'works on type = "string" only.'
    for wrong, right in column.misspellings.items():
        if column.allowed and right not in column.allowed:
            yield f"misspellings.{wrong}", f"{right!r} is not allowed. {suggest(right, column.allowed)}"
    if column.pattern:
        import pyarrow as pa
        import pyarrow.compute as pc

        try:
            pc.match_substring_regex(pa.array([""]), column.pattern)
        except pa.ArrowInvalid as error:
            yield "pattern", f"is not an RE2 regular expression: {error}."


def _comparable(bound: Bound) -> float:
    if not isinstance(bound, date):
        return bound
    moment = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _lookup(column: Column, datasets: dict[str, Dataset]) -> Problems:
    if not column.lookup:
        return
    targets = {f"{name}.{key}": other.columns[key] for name, other in datasets.items() for key in other.stored_columns}
    target = targets.get(column.lookup)
    if target is None:
        yield "lookup", f"{column.lookup!r} is not a DATASET.COLUMN. {suggest(column.lookup, targets)}"
    elif target.personal == "mask":
        yield "lookup", f'{column.lookup} is masked. Use personal = "hash" there.'
    elif target.type != column.type:
        yield "lookup", f"{column.lookup} is {target.type}. Give both columns the same type."
    elif target.personal and not column.personal:
        yield "personal", f'is needed, or this column shows in clear what {column.lookup} hides. Set it to "hash".'
    elif column.personal and not target.personal:
        yield "lookup", f'{column.lookup} shows in clear what this column hides. Set personal = "hash" there.'
    elif target.personal and target.type == "decimal" and target.scale != column.scale:
        yield "scale", f"must be {target.scale}, as in {column.lookup}, or equal values get different hashes."
