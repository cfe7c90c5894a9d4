-- Log entries by level.
SELECT log_level, COUNT(*) AS events
FROM fact_events
GROUP BY log_level
ORDER BY events DESC NULLS LAST, log_level NULLS LAST
