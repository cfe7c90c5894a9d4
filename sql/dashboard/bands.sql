-- Log entries for each day and band of response time. The last band has no end.
SELECT
  event_date AS on_day,
  CASE WHEN response_band_ms > {{last_band_ms}} THEN {{last_band_ms}} ELSE response_band_ms END AS from_ms,
  COUNT(*) AS events
FROM fact_events
WHERE {{in_period(event_date)}} AND response_band_ms IS NOT NULL
GROUP BY 1, 2
ORDER BY on_day NULLS LAST, from_ms NULLS LAST
