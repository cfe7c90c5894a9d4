"""The Data API stand-in refuses what Redshift would. Without that, the other tests could not fail."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.exceptions import ClientError

from tests.support.data_api import ADMIN_SECRET, DataApiStandIn
from tests.support.redshift_rules import RedshiftError, parse

LOGIN = {"WorkgroupName": "careplus", "Database": "careplus_db", "SecretArn": ADMIN_SECRET}
COPY = "COPY t FROM 's3://b/manifest' IAM_ROLE 'role' FORMAT AS PARQUET MANIFEST"


def copy(columns, shorter_by=0):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    content = sink.getvalue().to_pybytes()
    entry = {"url": "s3://b/rows", "meta": {"content_length": len(content) - shorter_by}}
    stand_in = DataApiStandIn({"s3://b/rows": content, "s3://b/manifest": json.dumps({"entries": [entry]})}.__getitem__)
    stand_in.rows("CREATE TABLE t (a VARCHAR(2), b VARCHAR(2), n BIGINT)")
    stand_in.rows(COPY)
    return stand_in.rows("SELECT a, b, n FROM t")


def test_copy_binds_by_position():
    assert copy({"b": ["é"], "a": ["x"], "n": [1]}) == [("é", "x", 1)]


@pytest.mark.parametrize(
    ("columns", "shorter_by", "message"),
    [
        ({"a": ["x"], "b": ["x"]}, 0, "Unmatched number of columns"),
        ({"a": ["x"], "b": ["x"], "n": pa.array([1], pa.int32())}, 0, "incompatible Parquet schema"),
        ({"a": ["éé"], "b": ["x"], "n": [1]}, 0, "longer than the column"),
        ({"a": ["x"], "b": ["x"], "n": [1]}, 1, "invalid version number"),
    ],
)
def test_copy_is_exact(columns, shorter_by, message):
    with pytest.raises(RedshiftError, match=message):
        copy(columns, shorter_by)


def test_a_batch_fails_later_and_as_a_whole():
    stand_in = DataApiStandIn({}.__getitem__)
    client = stand_in.client()
    stand_in.rows("CREATE TABLE t (a VARCHAR(1))")
    sent = client.batch_execute_statement(Sqls=["INSERT INTO t VALUES ('x')", "INSERT INTO t VALUES ('xx')"], **LOGIN)
    assert [client.describe_statement(Id=sent["Id"])["Status"] for _ in range(2)] == ["STARTED", "FAILED"]
    assert stand_in.rows("SELECT * FROM t") == []
    with pytest.raises(ClientError, match="40"):
        client.batch_execute_statement(Sqls=["SELECT 1"] * 41, **LOGIN)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM generate_series(1, 3)",
        "SELECT COUNT(*) FILTER (WHERE a) FROM t",
        "SELECT timestamp FROM t",
        "SELECT SUM(a) OVER (ORDER BY a) FROM t",
        "SELECT 1; SELECT 2",
        "SELECT * FROM information_schema.tables JOIN t ON TRUE",
        "CREATE VIEW v AS SELECT a FROM t WITH NO SCHEMA BINDING",
        "TRUNCATE t",
    ],
)
def test_what_redshift_lacks_is_refused(sql):
    with pytest.raises(RedshiftError):
        parse(sql)
