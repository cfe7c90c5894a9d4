-- The 20 tickets with the most errors in the logs.
SELECT ticket_id, errors, events, resolution_minutes
FROM ticket_events
WHERE errors > 0
ORDER BY errors DESC NULLS LAST, ticket_id NULLS LAST
LIMIT 20
