"""IAM's evaluation of policy statements: an explicit Deny wins, and then an Allow is needed."""

import re
from functools import cache

from tests.rehearsal.account.template import listed


def allows(statements, action, resource, context, principal=None):
    """`principal` is an ARN or a service's name, and matters only to statements that have a Principal."""
    effects = {
        statement["Effect"]
        for statement in statements
        if _covers(statement, "Action", action, re.IGNORECASE)
        and _covers(statement, "Resource", resource)
        and _speaks_to(statement, principal)
        and _holds(statement.get("Condition", {}), context)
    }
    return effects == {"Allow"}


@cache
def _pattern(text, flags):
    return re.compile(re.escape(text).replace(r"\*", ".*").replace(r"\?", "."), flags | re.DOTALL)


def _like(patterns, value, flags=0):
    return any(_pattern(pattern, flags).fullmatch(value) for pattern in listed(patterns))


def _covers(statement, element, value, flags=0):
    if f"Not{element}" in statement:
        return not _like(statement[f"Not{element}"], value, flags)
    # A trust policy has no Resource.
    return _like(statement.get(element, "*"), value, flags)


def _speaks_to(statement, principal):
    named = statement.get("Principal", "*")
    return named == "*" or any({"*", principal} & set(listed(names)) for names in named.values())


def _holds(conditions, context):
    context = {key.lower(): value for key, value in context.items()}
    return all(
        _compares(operator, [str(item) for item in listed(wanted)], context.get(key.lower()))
        for operator, tests in conditions.items()
        for key, wanted in tests.items()
    )


def _compares(operator, wanted, value):
    if value is None:
        return operator.endswith("IfExists") or "Not" in operator
    match operator.removesuffix("IfExists"):
        case "StringEquals":
            return value in wanted
        case "StringNotEquals":
            return value not in wanted
        case "StringLike" | "ArnLike" | "ArnEquals":
            return _like(wanted, value)
        case "Bool":
            return value in [item.lower() for item in wanted]
        case "NumericLessThan":
            return any(float(value) < float(item) for item in wanted)
    raise NotImplementedError(f"Teach the rehearsal the condition {operator}.")
