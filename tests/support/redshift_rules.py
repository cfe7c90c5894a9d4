"""SQL that DuckDB and PostgreSQL accept, and Redshift does not."""

import re

import sqlglot
from sqlglot import exp
from sqlglot.dialects.redshift import Redshift
from sqlglot.optimizer.scope import traverse_scope

CATALOGS = {"tables", "pg_user"}
_RESERVED = Redshift.Generator.RESERVED_KEYWORDS - {"sysdate", "current_date", "current_user"}
_ABSENT = re.compile(
    r"\b(generate_series|string_agg|array_agg|now|unnest|range|date_diff|strftime|count_if|arg_max|arg_min)\s*\("
    r"|\bON CONFLICT\b|\bRETURNING\b|\bDISTINCT ON\b|\bFILTER\s*\(|\bCREATE (UNIQUE )?INDEX\b|\bCHECK\s*\(|\bSERIAL\b"
    r"|\bADD COLUMN IF NOT EXISTS\b|\bBY NAME\b|\bFROM\s*\(\s*VALUES\b|//"
    # These commit or cannot run in a transaction, and every batch is one.
    r"|^\s*(TRUNCATE|VACUUM|BEGIN|COMMIT)\b|\bALTER COLUMN\b",
    re.IGNORECASE,
)
_TEXT = re.compile(r"'(?:[^'\\]|\\.|'')*'|--[^\n]*|\"[^\"]*\"", re.DOTALL)


class RedshiftError(Exception):
    pass


def parse(sql):
    """The one statement in `sql`, if Redshift would take it."""
    if found := _ABSENT.search(_TEXT.sub(" ", sql)):
        raise RedshiftError(f"{found[0]} is not supported")
    try:
        tree, *others = sqlglot.parse(sql, "redshift")
    except sqlglot.errors.SqlglotError as error:
        raise RedshiftError(f"syntax error: {error}") from error
    if others:
        raise RedshiftError("cannot insert multiple commands into a prepared statement")
    for name in tree.find_all(exp.Identifier):
        if not name.quoted and name.name.lower() in _RESERVED:
            raise RedshiftError(f'syntax error at or near "{name.name}"')
    for window in tree.find_all(exp.Window):
        framed = isinstance(window.this, exp.Sum | exp.Count | exp.Avg | exp.Min | exp.Max)
        if framed and window.args.get("order") and not window.args.get("spec"):
            raise RedshiftError("Aggregate window functions with an ORDER BY clause require a frame clause")
    names = {table.name for table in tree.find_all(exp.Table)}
    if names & CATALOGS and names - CATALOGS:
        raise RedshiftError("Specified types or functions not supported on Redshift tables")
    if isinstance(tree, exp.Create) and tree.args.get("no_schema_binding"):
        if any(not table.db for table in tables_read(tree.expression)):
            raise RedshiftError("All the relation names inside should be qualified when creating VIEW")
        if any(clause.args.get("recursive") for clause in tree.find_all(exp.With)):
            raise RedshiftError("Recursive CTEs are not supported in late binding views")
    return tree


def tables_read(query):
    return [table for scope in traverse_scope(query) for table in scope.tables if table.name not in scope.cte_sources]
