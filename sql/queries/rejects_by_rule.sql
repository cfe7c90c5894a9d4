-- Records rejected, values set to NULL and warnings, by rule.
SELECT dataset, rule, column_name, action, SUM(findings) AS records
FROM data_findings
GROUP BY dataset, rule, column_name, action
ORDER BY records DESC NULLS LAST, dataset NULLS LAST, rule NULLS LAST, column_name NULLS LAST, action NULLS LAST
