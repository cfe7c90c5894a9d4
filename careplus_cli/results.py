"""A query's rows on standard output."""

import json
import math
import sys
from decimal import Decimal

import pyarrow as pa

from careplus.exceptions import WarehouseError
from careplus.exports.text import check_flat, check_years
from careplus_cli.output import print_table

MAX_TABLE_ROWS = 100_000


def print_as_table(reader: pa.RecordBatchReader) -> None:
    rows: list[tuple[object, ...]] = []
    for batch in reader:
        if len(rows) + len(batch) > MAX_TABLE_ROWS:
            raise WarehouseError(f"A table holds up to {MAX_TABLE_ROWS:,} rows. Add a LIMIT, or use --format csv.")
        rows += _rows(batch)
    print_table(reader.schema.names, rows)


def print_as_csv(reader: pa.RecordBatchReader) -> None:
    from careplus.exports.csv_file import write_csv

    write_csv(reader.schema, reader, sys.stdout.buffer)


def print_as_json(reader: pa.RecordBatchReader) -> None:
    """One array, with an object a line."""
    names = reader.schema.names
    if repeated := [name for name in names if names.count(name) > 1]:
        raise WarehouseError(f"Two columns are called {repeated[0]!r}, which JSON cannot hold. Rename one with AS.")
    check_flat(column for column in reader.schema if not pa.types.is_nested(column.type))
    keys, separator = [f"{json.dumps(name)}: " for name in names], "\n"
    sys.stdout.write("[")
    for batch in reader:
        for row in _rows(batch):
            members = ", ".join(key + _json(value) for key, value in zip(keys, row, strict=True))
            sys.stdout.write(f"{separator}{{{members}}}")
            separator = ",\n"
    sys.stdout.write("]\n" if separator == "\n" else "\n]\n")


def _json(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"  # Every digit, which a float would not keep.
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    return _encode(value)


def _rows(batch: pa.RecordBatch) -> list[tuple[object, ...]]:
    check_years(batch)
    return list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


_encode = json.JSONEncoder(default=str).encode
PRINTERS = {"table": print_as_table, "csv": print_as_csv, "json": print_as_json}
