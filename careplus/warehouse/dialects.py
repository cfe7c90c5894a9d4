"""Redshift's SQL on the other two engines, with Redshift's meaning wherever sqlglot changes only the spelling."""

import re
from functools import lru_cache
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from careplus.exceptions import WarehouseError
from careplus.warehouse.tables import TEXT_END
from careplus.zones import UTC

Dialect = Literal["duckdb", "athena"]
COMPARISONS = (
    *(exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In),
    *(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between),
)
_DAY_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](.+)")


@lru_cache(maxsize=512)
def translate(sql: str, dialect: Dialect) -> str:
    try:
        return render(sqlglot.parse_one(sql, "redshift"), dialect)
    except SqlglotError as error:
        raise WarehouseError(f"Cannot translate for {dialect}: {str(error).splitlines()[0]}") from error


def render(tree: exp.Expr, dialect: Dialect) -> str:
    """Changes `tree`."""
    # Children first, so that each replacement wraps arguments that are already mended.
    for node in reversed(list(tree.walk())):
        mended = _everywhere(node, dialect) or (_on_athena(node) if dialect == "athena" else _on_duckdb(node))
        if mended:
            node.replace(mended)
    return tree.sql(dialect, copy=False, unsupported_level=ErrorLevel.RAISE, comments=False)


def qualify(sql: str, schema: str) -> str:
    """Put the schema before each table's name, and leave the rest of the text as it was written."""
    scopes = traverse_scope(sqlglot.parse_one(sql, "redshift"))
    found = [table for scope in scopes for table in scope.tables if table.name not in scope.cte_sources]
    for start in sorted({table.this.meta["start"] for table in found}, reverse=True):
        sql = f"{sql[:start]}{schema}.{sql[start:]}"
    return sql


def _everywhere(node: exp.Expr, dialect: Dialect) -> exp.Expr | None:
    if isinstance(node, exp.CurrentTimestamp):
        return _timestamp(exp.CurrentTimestamp())
    if isinstance(node, exp.TimestampTrunc):
        return exp.TimestampTrunc(this=_timestamp(node.this), unit=node.unit)
    if isinstance(node, exp.TsOrDsDiff) and node.text("unit").upper() == "WEEK":
        raise WarehouseError("DATEDIFF(week) counts differently on each engine. Count days and divide by 7.")
    if _is_ended_partition_key(node):
        return node.this
    # The mean of integers is an integer on Redshift.
    mean = node.this if isinstance(node, exp.Window) else node
    if isinstance(mean, exp.Avg) and not isinstance(node.parent, exp.Window) and not _is_float(mean.this):
        total, count = node.copy(), node.copy()
        for part, kind in ((total, exp.Sum), (count, exp.Count)):
            if isinstance(part, exp.Window):
                part.set("this", kind(this=mean.this.copy()))
        if node is mean:
            total, count = exp.Sum(this=mean.this.copy()), exp.Count(this=mean.this.copy())
        known = exp.Nullif(this=count, expression=exp.Literal.number(0))
        divide = exp.IntDiv if dialect == "duckdb" else exp.Div
        quotient = divide(this=total, expression=known)
        quotient.set("typed", dialect == "athena" or None)
        return exp.Paren(this=quotient)
    return None


def _on_duckdb(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.ConvertTimezone):
        source, target, time = _conversion(node)
        return _call("TIMEZONE", target, _instant_on_duckdb(time, source))
    # Its // truncates integers and divides other numbers exactly, as / does on Redshift and Athena.
    return exp.IntDiv(this=node.this, expression=node.expression) if isinstance(node, exp.Div) else None


def _instant_on_duckdb(time: exp.Expr, zone: exp.Expr) -> exp.Expr:
    """TIMEZONE asks ICU's calendar about each value, which takes as long for UTC as for any zone."""
    if zone == exp.Literal.string(UTC):
        return _call("MAKE_TIMESTAMPTZ", _call("EPOCH_US", time))
    return _call("TIMEZONE", zone, time)


def _on_athena(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.PercentileCont | exp.PercentileDisc | exp.Median):
        raise WarehouseError("Athena has only approximate percentiles. Rank the rows with a window instead.")
    if isinstance(node, exp.ConvertTimezone):
        source, target, time = _conversion(node)
        return _timestamp(_call("AT_TIMEZONE", _call("WITH_TIMEZONE", time, source), target))
    if isinstance(node, exp.TsOrDsDiff):
        # Redshift counts the boundaries crossed, and Athena the whole units gone by.
        end, start = (
            exp.TimestampTrunc(this=_timestamp(side), unit=node.unit) for side in (node.this, node.expression)
        )
        return exp.DateDiff(this=end, expression=start, unit=node.unit)
    if isinstance(node, exp.Extract) and node.name.upper() in ("DOW", "DAYOFWEEK"):
        # Sunday is 0 on Redshift and 7 on Athena.
        weekday = _call("DAY_OF_WEEK", node.expression)
        return exp.Paren(this=exp.Mod(this=weekday, expression=exp.Literal.number(7)))
    # On Athena, a date takes no hours, and stays a date when days are added.
    if isinstance(node, exp.Add | exp.Sub) and _is_interval(node.right) and not _is_interval(node.left):
        return type(node)(this=_timestamp(node.left), expression=node.right)
    if isinstance(node, exp.Cast):
        return _cast_on_athena(node)
    return None


def _cast_on_athena(cast: exp.Cast) -> exp.Expr | None:
    if cast.is_type("varchar") and any(length.name.upper() == "MAX" for length in cast.to.expressions):
        return exp.Cast(this=cast.this, to=exp.DataType.build("VARCHAR"))
    # It reads no T between a day and a time, and no time at all as a date.
    if cast.is_type("date", "timestamp") and cast.this.is_string and (found := _DAY_AND_TIME.fullmatch(cast.this.name)):
        day, time = found.groups()
        return exp.Cast(this=exp.Literal.string(day if cast.is_type("date") else f"{day} {time}"), to=cast.to)
    return None


def _conversion(node: exp.ConvertTimezone) -> tuple[exp.Expr, exp.Expr, exp.Expr]:
    source = node.args.get("source_tz") or exp.Literal.string("UTC")
    return source, node.args["target_tz"], _timestamp(node.args["timestamp"])


def _call(function: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))


def _timestamp(value: exp.Expr) -> exp.Expr:
    return exp.cast(value, "TIMESTAMP", copy=False)


def _is_ended_partition_key(node: exp.Expr) -> bool:
    """Only Redshift needs the end. Without it the sort is quicker, and a filter on the key is applied before it."""
    is_ended = isinstance(node, exp.DPipe) and node.expression == exp.Literal.string(TEXT_END)
    return is_ended and node.arg_key == "partition_by"


def _is_float(value: exp.Expr) -> bool:
    return isinstance(value, exp.Cast) and value.is_type(*exp.DataType.FLOAT_TYPES)


def _is_interval(value: exp.Expr) -> bool:
    return isinstance(value.unnest(), exp.Interval)
