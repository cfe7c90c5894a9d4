-- Error rate, response time and CPU for each day that has log entries.
{{system_health(event_date)}}
