"""A lake's logs, read without CarePlus: read_results {duckdb,pandas} LAKE [OUT.csv].

Neither checks the files against the ledger, drops what a newer file repeats, or defuses formulas.
"""

import sys
from pathlib import Path

library, lake, *target = sys.argv[1:]
files = sorted(map(str, Path(lake, "support-logs/processed").rglob("*.parquet")))
if library == "duckdb":
    import duckdb

    duckdb.read_parquet(files, hive_partitioning=False).write_csv(*target)
else:
    import pandas as pd

    frame = pd.read_parquet(files, partitioning=None)
    if target:
        frame.to_csv(*target, index=False)
    else:
        print(len(frame), frame["response_time"].sum())
