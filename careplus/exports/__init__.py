"""Query results as files: CSV, Parquet and fixed-width ASCII, by hand or by declaration."""
