"""The warehouse: DuckDB beside a local lake, Redshift and Athena on AWS."""
