-- Error rate, response time and CPU for each hour that has log entries.
{{system_health(event_hour)}}
