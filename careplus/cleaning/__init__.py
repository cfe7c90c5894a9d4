"""From text fields to typed, judged, de-duplicated Parquet."""
