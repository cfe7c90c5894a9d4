"""Tickets to Parquet as a user of Polars or pandas would write it: clean_tickets {polars,pandas} IN OUT.

Neither checks values, records what it changed, or bounds its memory.
"""

import sys

SPELLINGS = {"Lw": "Low", "Medum": "Medium", "Hgh": "High"}
TIME = "%Y-%m-%d %H:%M"


def polars(source: str, target: str) -> None:
    import polars as pl

    count = pl.col("num_interactions")
    rows = pl.scan_csv(source).drop("agent_feedback").rename({"IssUeCat": "issue_category"})
    rows.unique("ticket_id", keep="last").with_columns(
        pl.col("created_at", "resolved_at").str.to_datetime(TIME),
        pl.col("priority").replace(SPELLINGS),
        pl.when(count >= 0).then(count),
    ).sink_parquet(target, compression="snappy")


def pandas(source: str, target: str) -> None:
    import pandas as pd

    rows = (
        pd.read_csv(source, engine="pyarrow").drop(columns="agent_feedback").drop_duplicates("ticket_id", keep="last")
    )
    rows.rename(columns={"IssUeCat": "issue_category"}).assign(
        created_at=pd.to_datetime(rows.created_at, format=TIME),
        resolved_at=pd.to_datetime(rows.resolved_at, format=TIME),
        priority=rows.priority.replace(SPELLINGS),
        num_interactions=rows.num_interactions.astype("Int64").where(rows.num_interactions >= 0),
    ).to_parquet(target, index=False)


if __name__ == "__main__":
    {"polars": polars, "pandas": pandas}[sys.argv[1]](*sys.argv[2:])
