-- Where the data ends.
SELECT last_day, as_of FROM (SELECT MAX(calendar_date) AS last_day FROM dim_date) AS calendar CROSS JOIN tickets_as_of
