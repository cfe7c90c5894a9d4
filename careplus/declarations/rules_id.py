"""The id of a dataset's rules. When it changes, every raw file of the dataset is cleaned again.

It is a digest of a stated form, so that no change to our classes can move it: JSON with sorted keys, which holds
each setting that can change rows and is not at its default, under its name in careplus.toml.
"""

import dataclasses
import hashlib
import json
from datetime import date
from typing import Any

# Raise it in a release that makes other rows of the same file and declaration.
CLEANING_VERSION = 3
_FIRST_STATED_VERSION = 2

# Metadata for a field: it cannot change rows, or the order of its items cannot.
NOT_A_RULE = {"is_rule": False}
UNORDERED = {"is_ordered": False}


def rules_id(rules: dict[str, Any], cleaning_version: int = CLEANING_VERSION) -> str:
    text = json.dumps(rules | {"cleaning_version": cleaning_version}, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def ids_in_earlier_releases(rules: dict[str, Any]) -> frozenset[str]:
    return frozenset(rules_id(rules, version) for version in range(_FIRST_STATED_VERSION, CLEANING_VERSION))


def is_from_format_1(recorded_id: str) -> bool:
    """Stored format 1 made its shorter ids in another way, so they say nothing of today's rules."""
    return len(recorded_id) == 12


def stated_form(value: Any) -> Any:
    """A declaration, or any part of one, as JSON values."""
    if dataclasses.is_dataclass(value):
        return _chosen_rules(value)
    if isinstance(value, dict):
        return {key: stated_form(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [stated_form(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _chosen_rules(declared: Any) -> dict[str, Any]:
    """Defaults are left out, so that a release with a new setting cleans nothing again."""
    rules = {}
    for field in dataclasses.fields(declared):
        value = getattr(declared, field.name)
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if field.metadata.get("is_rule", True) and value != default:
            form = stated_form(value)
            rules[field.name] = form if field.metadata.get("is_ordered", True) else sorted(form)
    return rules
