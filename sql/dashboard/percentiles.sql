-- Resolution time over the whole period, for a page that cannot hold every one.
SELECT {{resolution_measures}}
FROM (
  SELECT resolution_minutes, {{resolution_places()}} FROM fact_tickets WHERE {{in_period(created_date)}}
) AS placed
