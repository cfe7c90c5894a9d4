"""Compact a day by reading it whole and writing it: with awswrangler on S3, or with pandas alone on a folder."""

import sys
from pathlib import Path

import pandas as pd

source, target = sys.argv[1:]
options = {"lines": True, "compression": "gzip", "dtype": False}
if source.startswith("s3://"):
    import awswrangler

    events = awswrangler.s3.read_json(source, orient="records", **options)
else:
    events = pd.concat([pd.read_json(path, **options) for path in sorted(Path(source).iterdir())], ignore_index=True)

users = events.pop("user").tolist()
events["user_id"], events["user_plan"] = [user["id"] for user in users], [user["plan"] for user in users]
events = events.drop_duplicates("event_id")
times = pd.to_datetime(events["happened_at"], format="ISO8601").dt.tz_localize(None)
days = times.dt.normalize()
events = events.assign(happened_at=times, date=days, week=days - pd.to_timedelta((days.dt.day_of_week + 1) % 7, "D"))

if source.startswith("s3://"):
    awswrangler.s3.to_parquet(events, target, index=False)
else:
    events.to_parquet(target, index=False)
