-- Mean, median and 90th percentile of resolution time, by priority, category and channel.
WITH grouped AS (
  SELECT CAST('priority' AS VARCHAR) AS dimension, priority AS group_name, resolution_minutes FROM fact_tickets
  UNION ALL
  SELECT CAST('issue_category' AS VARCHAR), issue_category, resolution_minutes FROM fact_tickets
  UNION ALL
  SELECT CAST('channel' AS VARCHAR), channel, resolution_minutes FROM fact_tickets
)
SELECT dimension, group_name, {{resolution_measures}}
FROM (SELECT grouped.*, {{resolution_places(PARTITION BY dimension, group_name)}} FROM grouped) AS placed
GROUP BY dimension, group_name
