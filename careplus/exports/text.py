"""Values as text, the same in every format that holds text."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from careplus.exceptions import SettingError
from careplus.readers.arrays import has_valid_years


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def check_flat(columns: Iterable[pa.Field]) -> None:
    for column in columns:
        kind = column.type
        binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
        if binary or pa.types.is_nested(kind) or pa.types.is_interval(kind):
            raise SettingError(
                f"The column {column.name} holds {kind}, which has no plain form as text. "
                "Turn it into text or a number in the query."
            )


def check_years(batch: pa.RecordBatch) -> None:
    """DuckDB has dates, such as 'infinity', that Python cannot hold and for which Arrow would write a remark."""
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        is_time = pa.types.is_date(values.type) or pa.types.is_timestamp(values.type)
        if is_time and not has_valid_years(values):
            fix = "For a time that never comes, use '9999-12-31'."
            raise SettingError(f"The column {name} has a date outside the years 1 to 9999. {fix}")


def as_text(values: pa.Array) -> pa.Array:
    """ISO times in UTC with no idle fraction, and numbers with every digit."""
    kind = values.type
    if pa.types.is_timestamp(kind):
        values = values.cast(pa.timestamp(kind.unit))
        seconds = values.cast(pa.timestamp("s"), safe=False)
        if seconds.cast(values.type).equals(values):
            return seconds.cast(pa.string())
        return pc.utf8_rtrim(pc.utf8_rtrim(values.cast(pa.string()), "0"), ".")
    if pa.types.is_decimal(kind) and kind.scale > 6:  # Arrow would write 0.00000001 as 1E-8.
        return pa.array([None if value is None else f"{value:f}" for value in values.to_pylist()], pa.string())
    return values.cast(pa.string())
