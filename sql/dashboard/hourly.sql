-- System health for each hour.
SELECT CAST(event_hour AS DATE) AS on_day, event_hour, error_rate, mean_response_ms, p95_response_ms, mean_cpu, max_cpu
FROM hourly_system_health
WHERE {{in_period(CAST(event_hour AS DATE))}}
ORDER BY event_hour NULLS LAST
