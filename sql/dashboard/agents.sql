-- For the number of distinct agents in any range of days.
{{sightings(agent, created_date, fact_tickets)}}
