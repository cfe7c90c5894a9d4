-- How often each rule was broken, by the day of the raw file. It holds no record's text.
SELECT dataset, source_day, rule, column_name, action, COUNT(*) AS findings
FROM rejects
GROUP BY dataset, source_day, rule, column_name, action
