-- The 20 tickets whose requests were answered most slowly.
SELECT ticket_id, events, mean_response_ms, max_response_ms
FROM ticket_events
WHERE mean_response_ms IS NOT NULL
ORDER BY mean_response_ms DESC NULLS LAST, ticket_id NULLS LAST
LIMIT 20
