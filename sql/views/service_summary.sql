-- One row with every ticket measure over all time.
SELECT
  {{ticket_counts}},
  COUNT(DISTINCT agent) AS agents,
  {{resolution_measures}},
  {{sla_measures}},
  {{one_touch_measures}}
FROM (SELECT fact_tickets.*, {{resolution_places()}} FROM fact_tickets) AS placed
