COUNT(resolution_minutes) AS timed_tickets,
{{mean(resolution_minutes)}} AS mean_minutes,
{{percentile(50, resolution_minutes)}} AS median_minutes,
{{percentile(90, resolution_minutes)}} AS p90_minutes
