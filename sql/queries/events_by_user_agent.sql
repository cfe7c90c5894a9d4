-- Log entries and errors by user agent.
SELECT user_agent, COUNT(*) AS events, COALESCE(SUM(is_error), 0) AS errors
FROM fact_events
GROUP BY user_agent
ORDER BY events DESC NULLS LAST, user_agent NULLS LAST
