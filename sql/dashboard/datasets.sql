-- What became of each dataset's records, and how fresh it is.
SELECT fresh.dataset, files, newest_day, records_read, loaded, duplicates, rejected, nulled
FROM data_freshness AS fresh
JOIN (
  SELECT
    dataset,
    SUM(records_read) AS records_read,
    SUM(loaded) AS loaded,
    SUM(duplicates) AS duplicates,
    SUM(rejected) AS rejected,
    SUM(nulled) AS nulled
  FROM data_quality
  GROUP BY dataset
) AS totals ON totals.dataset = fresh.dataset
ORDER BY fresh.dataset NULLS LAST
