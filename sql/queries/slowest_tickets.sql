-- The 20 tickets that took longest to resolve.
SELECT ticket_id, created_at, agent, priority, issue_category, resolution_minutes
FROM fact_tickets
WHERE resolution_minutes IS NOT NULL
ORDER BY resolution_minutes DESC NULLS LAST, ticket_id NULLS LAST
LIMIT 20
