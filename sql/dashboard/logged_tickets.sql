-- For the number of distinct tickets that the logs name in any range of days.
{{sightings(ticket_id, event_date, fact_events)}}
