import hashlib

import pytest

from careplus.declarations.config import parse_config


def rules_id(text):
    return parse_config(f"[datasets.support_logs]\n{text}").dataset("support_logs").rules_id


def test_the_id_is_a_digest_of_this_form():
    """If this fails, every user's lake will be cleaned again."""
    config = parse_config('[datasets.s]\nkey = ["id"]\ncolumns = { id = "integer", n = { allowed = ["b", "a"] } }')
    form = (
        b'{"cleaning_version":3,"column_order":["id","n"],'
        b'"columns":{"id":{"type":"integer"},"n":{"allowed":["a","b"]}},'
        b'"drops_repeats":true,"from_database":false,"key":["id"]}'
    )
    assert config.dataset("s").rules_id == hashlib.sha256(form).hexdigest()[:16]


@pytest.mark.parametrize(
    "setting",
    [
        "glue_above_mb = 1",
        'description = "x"',
        'columns.cpu.description = "y"',
        "columns.cpu.restricted = true",
        'source.files = "*.log"',
        'columns.log_level.allowed = ["ERROR", "WARNING", "INFO", "DEBUG"]',
        "max_rejected_share = 0.5",
    ],
)
def test_a_setting_that_changes_no_row_leaves_it(setting):
    assert rules_id(setting) == rules_id("")


@pytest.mark.parametrize("setting", ["columns.cpu.max = 100", 'repeats = "keep"', 'null_markers = ["-"]'])
def test_a_setting_that_can_change_rows_moves_it(setting):
    assert rules_id(setting) != rules_id("")
