-- Tickets by status.
SELECT status, COUNT(*) AS tickets
FROM fact_tickets
GROUP BY status
ORDER BY tickets DESC NULLS LAST, status NULLS LAST
