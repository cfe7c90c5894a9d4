"""A MySQL table to one CSV file, with no days and no change detection.

python -m benchmarks.peers.extract_tickets pandas|connectorx|connectorx-tls HOST:PORT/DATABASE OUT.csv
"""

import sys

QUERY = "SELECT * FROM support_tickets"
method, place, out = sys.argv[1:]

if method == "pandas":
    import pandas as pd

    pd.read_sql(QUERY, f"mysql+pymysql://root@{place}").to_csv(out, index=False)
else:
    import connectorx
    from pyarrow import csv

    # CarePlus and PyMySQL encrypt whenever the server can. ConnectorX by default does not.
    options = "?ssl-mode=REQUIRED&prefer_socket=false" if method == "connectorx-tls" else ""
    batches = connectorx.read_sql(f"mysql://root@{place}{options}", QUERY, return_type="arrow_stream")
    with csv.CSVWriter(out, batches.schema) as writer:
        for batch in batches:
            writer.write(batch)
