-- Open tickets by the day on which they were opened and their band of age.
SELECT on_day, from_days, COUNT(*) AS tickets, SUM(is_overdue) AS overdue
FROM (
  SELECT created_date AS on_day, {{age_band}} AS from_days, is_overdue
  FROM fact_tickets
  WHERE is_open = 1 AND {{in_period(created_date)}}
) AS aged
GROUP BY on_day, from_days
ORDER BY on_day NULLS LAST, from_days NULLS LAST
