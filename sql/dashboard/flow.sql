-- Tickets created and closed on each day.
SELECT calendar_date AS on_day, created, resolved, escalated, closed, backlog FROM daily_tickets ORDER BY on_day NULLS LAST
