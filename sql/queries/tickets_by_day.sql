-- Tickets created, resolved and escalated on each day, and the backlog at its end.
SELECT calendar_date, created, resolved, escalated, backlog
FROM daily_tickets
ORDER BY calendar_date NULLS LAST
