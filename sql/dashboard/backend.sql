-- Sums for each day on which tickets were opened, by what their logs say.
SELECT
  created_date AS on_day,
  backend AS label,
  COUNT(*) AS tickets,
  SUM(resolution_minutes) AS minutes_total,
  COUNT(resolution_minutes) AS timed
FROM ticket_events
WHERE {{in_period(created_date)}}
GROUP BY created_date, backend
ORDER BY on_day NULLS LAST, label NULLS LAST
