-- One row per log entry, without the client's address or any free text that could repeat it.
SELECT
  "timestamp" AS event_time,
  event_date,
  DATE_TRUNC('hour', "timestamp") AS event_hour,
  ticket_id,
  log_level,
  component,
  event_type,
  user_agent,
  response_time AS response_ms,
  CASE WHEN response_time >= 0 THEN response_time - response_time % 500 END AS response_band_ms,
  cpu,
  CASE WHEN error OR log_level = 'ERROR' THEN 1 WHEN NOT error THEN 0 END AS is_error
FROM {{support_logs}} AS logs
