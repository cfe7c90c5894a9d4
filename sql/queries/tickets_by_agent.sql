-- Tickets by agent.
SELECT agent, {{ticket_counts}}
FROM fact_tickets
GROUP BY agent
ORDER BY tickets DESC NULLS LAST, agent NULLS LAST
