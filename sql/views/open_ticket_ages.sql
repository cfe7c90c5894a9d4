-- Open tickets in bands of age that start at 0, 1, 3, 7, 14 and 30 days.
SELECT from_days, COUNT(*) AS tickets, SUM(is_overdue) AS overdue, MAX(age_minutes) AS oldest_minutes
FROM (SELECT {{age_band}} AS from_days, is_overdue, age_minutes FROM fact_tickets WHERE is_open = 1) AS aged
GROUP BY from_days
