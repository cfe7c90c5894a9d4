COUNT(CASE WHEN sla_met = 1 THEN 1 END) AS met,
COUNT(CASE WHEN sla_met = 0 THEN 1 END) AS breached,
COALESCE(SUM(is_overdue), 0) AS overdue,
{{mean(sla_met)}} AS sla_attainment
