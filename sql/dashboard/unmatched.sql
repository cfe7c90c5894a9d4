-- Log entries with no ticket, for each day.
SELECT event_date AS on_day, without_ticket_id + with_unknown_ticket AS events
FROM unmatched_events
WHERE {{in_period(event_date)}}
ORDER BY on_day NULLS LAST
