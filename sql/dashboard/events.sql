-- Sums for each day of log entries, by user agent and level.
{{breakdown(user_agent, fact_events, event_date, event_sums)}}
UNION ALL
{{breakdown(log_level, fact_events, event_date, event_sums)}}
ORDER BY dimension NULLS LAST, label NULLS LAST, is_rest NULLS LAST, on_day NULLS LAST
