-- Every resolution time with its day, shortest first, for the percentiles of any range of days.
SELECT resolution_minutes, created_date AS on_day, COUNT(*) AS tickets
FROM fact_tickets
WHERE resolution_minutes IS NOT NULL AND {{in_period(created_date)}}
GROUP BY resolution_minutes, created_date
ORDER BY resolution_minutes NULLS LAST, on_day NULLS LAST
LIMIT {{max_durations}}
