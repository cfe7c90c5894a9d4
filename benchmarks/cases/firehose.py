"""A day of 288 gzipped JSON Lines files with 2M events, through `careplus compact`."""

import gzip
import json
import os
import random
import shutil
import uuid
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.harness import CAREPLUS, Contender, check_same_rows, peer, race
from tests.support.servers import moto_server

EVENTS = int(os.environ.get("BENCH_EVENTS", "2000000"))
FILES = 288
DAY = "logger=web/year=2025/month=07/day=05"
DECLARATION = """
[datasets.events]
format = "jsonl"
event_time = "happened_at"
firehose.aggregates.by_action = { by = ["action"], distinct = ["user_id"] }

[datasets.events.columns]
event_id = { required = true }
happened_at = { type = "timestamp", required = true }
action = "string"
user_id = { aliases = ["user.id"] }
user_plan = { aliases = ["user.plan"] }
page = "string"
duration_ms = "integer"
ok = "boolean"
campaign = "string"
"""
COLUMNS = 'event_id, happened_at, action, user_id, user_plan, page, duration_ms, ok, campaign, "date", week'


def write_day(folder: Path) -> None:
    """One key comes and goes, and one record in 200 is sent twice."""
    chance, start = random.Random(7), datetime(2025, 7, 5)
    folder.mkdir(parents=True)
    for file in range(FILES):
        lines = []
        for number in range(file * EVENTS // FILES, (file + 1) * EVENTS // FILES):
            if lines and chance.random() < 0.005:
                lines.append(chance.choice(lines))
                continue
            event = {
                "event_id": str(uuid.UUID(int=chance.getrandbits(128))),
                "happened_at": (start + timedelta(days=number / EVENTS)).isoformat(timespec="milliseconds") + "Z",
                "action": chance.choice(("view", "view", "view", "click", "search", "purchase")),
                "user": {"id": f"u{chance.randrange(200_000)}", "plan": chance.choice(("basic", "plus"))},
                "page": f"/products/{chance.randrange(5000)}",
                "duration_ms": chance.randrange(5000),
                "ok": chance.random() < 0.98,
            }
            if chance.random() < 0.2:
                event["campaign"] = f"summer-{chance.randrange(20)}"
            lines.append(json.dumps(event) + "\n")
        (folder / f"events-{file:03}.gz").write_bytes(gzip.compress("".join(lines).encode(), 6))


def run(scratch: Path) -> None:
    import boto3

    lake = scratch / "lake"
    raw = lake / "events" / "raw" / DAY
    write_day(raw)
    (scratch / "careplus.toml").write_text(DECLARATION)

    def keep_only_raw() -> None:
        for path in (*lake.iterdir(), *(lake / "events").iterdir(), scratch / ".careplus"):
            if path.name not in ("events", "raw"):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)

    # awswrangler reads only from S3, so it gets an emulator. The pandas peer does its work without that cost.
    with moto_server() as endpoint:
        env = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        s3 = boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="testing", aws_secret_access_key="testing"
        )
        s3.create_bucket(Bucket="bench")
        for path in raw.iterdir():
            s3.put_object(Bucket="bench", Key=f"raw/{path.name}", Body=path.read_bytes())
        contenders = [
            Contender("careplus compact", [CAREPLUS, "compact"], cwd=scratch, before=keep_only_raw),
            Contender("awswrangler", peer("firehose_wrangler", "s3://bench/raw/", "s3://bench/day.parquet"), env),
            Contender("pandas, from disk", peer("firehose_wrangler", raw, scratch / "pandas.parquet")),
        ]
        race(f"A day of {FILES} gzipped JSON Lines files, {EVENTS:,} events", contenders)
        s3.download_file("bench", "day.parquet", str(scratch / "awswrangler.parquet"))
    ours = f"SELECT {COLUMNS} FROM read_parquet('{lake}/events/processed/{DAY}/*.parquet')"
    for name in ("awswrangler", "pandas"):
        check_same_rows(ours, f"SELECT {COLUMNS} FROM '{scratch / name}.parquet'")
