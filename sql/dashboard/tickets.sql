-- Sums for each day on which tickets were opened, by agent, category, priority and channel.
WITH opened AS (SELECT * FROM fact_tickets)
{{breakdown(agent, opened, created_date, ticket_sums)}}
UNION ALL
{{breakdown(issue_category, opened, created_date, ticket_sums)}}
UNION ALL
{{breakdown(priority, opened, created_date, ticket_sums)}}
UNION ALL
{{breakdown(channel, opened, created_date, ticket_sums)}}
ORDER BY dimension NULLS LAST, label NULLS LAST, is_rest NULLS LAST, on_day NULLS LAST
