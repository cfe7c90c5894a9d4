"""The columns of everything that we store, as declarations and as Arrow."""

from typing import TYPE_CHECKING

from careplus.datasets import MAX_VARCHAR_BYTES, Column, Dataset

if TYPE_CHECKING:
    import pyarrow as pa

Columns = dict[str, Column]

LINEAGE: Columns = {
    "source_file": Column(description="The raw file, named from the dataset's raw/ folder down."),
    "source_day": Column("date", "The date in that file's name, else the day it reached the lake."),
    "source_modified": Column("timestamp", "When that file reached the lake (UTC)."),
}
REJECTS: Columns = {
    "dataset": Column(max_bytes=64),
    "source_file": LINEAGE["source_file"],
    "position": Column("integer", "The line on which the record starts."),
    "rule": Column(max_bytes=64, description="The rule that the record broke."),
    "column_name": Column(max_bytes=256),
    "action": Column(max_bytes=16, description="reject: left out. null: loaded without the value. warn: loaded."),
    "record": Column(max_bytes=MAX_VARCHAR_BYTES, restricted=True, description="The record's text."),
    "rejected_at": Column("timestamp"),
    "reason": Column(description="The rule in words. Never holds a value from the record."),
    "source_day": LINEAGE["source_day"],
}


def processed_columns(dataset: Dataset) -> Columns:
    """The columns of a processed Parquet file, in order. `event_date` is in its folder's name only."""
    return dataset.stored_columns | LINEAGE


def arrow_type(column: Column) -> "pa.DataType":
    import pyarrow as pa

    if column.type == "decimal":
        return pa.decimal128(column.precision, column.scale)
    aliases = {"integer": "int64", "float": "double", "boolean": "bool", "date": "date32", "timestamp": "timestamp[us]"}
    return pa.type_for_alias(aliases.get(column.type, "string"))


def arrow_schema(columns: Columns) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema([(name, arrow_type(column)) for name, column in columns.items()])
