-- Every day from first_day to last_day of the one row in $1, or the last 10,000. Redshift has no generate_series.
SELECT CAST(DATEADD(day, -days_back, last_day) AS DATE) AS calendar_date
FROM $1
CROSS JOIN (
  SELECT ones.digit + 10 * tens.digit + 100 * hundreds.digit + 1000 * thousands.digit AS days_back
  FROM {{digits}} AS ones
  CROSS JOIN {{digits}} AS tens
  CROSS JOIN {{digits}} AS hundreds
  CROSS JOIN {{digits}} AS thousands
) AS steps
WHERE days_back <= DATEDIFF(day, CAST(first_day AS DATE), CAST(last_day AS DATE))
