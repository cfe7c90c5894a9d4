-- Tickets created and closed on each day, and the backlog at its end.
WITH span AS (
  SELECT CAST(MIN(created_at) AS DATE) AS first_day, CAST(MAX(as_of) AS DATE) AS last_day
  FROM {{support_tickets}} AS tickets
  CROSS JOIN tickets_as_of
),
moves AS (
  SELECT calendar_date, 0 AS created, 0 AS resolved, 0 AS escalated, 0 AS closed FROM ({{days(span)}}) AS calendar
  UNION ALL
  SELECT created_date, 1, 0, 0, 0 FROM fact_tickets
  UNION ALL
  SELECT closed_date, 0, is_resolved, is_escalated, 1 FROM fact_tickets WHERE is_open = 0
),
daily AS (
  SELECT
    calendar_date,
    SUM(created) AS created,
    SUM(resolved) AS resolved,
    SUM(escalated) AS escalated,
    SUM(closed) AS closed
  FROM moves
  GROUP BY calendar_date
)
SELECT
  calendar_date,
  created,
  resolved,
  escalated,
  closed,
  CAST(
    SUM(created - closed) OVER (ORDER BY calendar_date NULLS LAST ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
    AS BIGINT
  ) AS backlog
FROM daily
