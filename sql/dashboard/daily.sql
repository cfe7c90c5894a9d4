-- System health for each day.
SELECT event_date AS on_day, events, error_rate, mean_response_ms, p95_response_ms, mean_cpu, max_cpu
FROM daily_system_health
ORDER BY on_day NULLS LAST
