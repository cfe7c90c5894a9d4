-- Resolution time of tickets with error logs, without them, and with no logs to tell.
SELECT backend, COUNT(*) AS tickets, {{resolution_measures}}
FROM (SELECT ticket_events.*, {{resolution_places(PARTITION BY backend)}} FROM ticket_events) AS placed
GROUP BY backend
