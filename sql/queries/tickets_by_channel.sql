-- Tickets by channel.
SELECT channel, {{ticket_counts}}
FROM fact_tickets
GROUP BY channel
ORDER BY tickets DESC NULLS LAST, channel NULLS LAST
