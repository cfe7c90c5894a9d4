-- How many values of $1 were seen on each day, by the day on which they were last seen before.
-- Those seen in a range and not earlier in it are its distinct values, so any range is counted exactly without them.
SELECT on_day, seen_before, COUNT(*) AS seen
FROM (
  SELECT on_day, LAG(on_day) OVER (PARTITION BY $1 ORDER BY on_day NULLS LAST) AS seen_before
  FROM (SELECT DISTINCT $1, $2 AS on_day FROM $3 WHERE $1 IS NOT NULL AND {{in_period($2)}}) AS days_seen
) AS paired
GROUP BY on_day, seen_before
ORDER BY on_day NULLS LAST, seen_before NULLS LAST
