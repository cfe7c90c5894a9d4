-- The sums $4 over the period's rows of $2, for each day $3 and each of the commonest values of $1.
-- The other values make one group, so the result is bounded however many there are.
SELECT
  CAST('$1' AS VARCHAR) AS dimension,
  commonest.label,
  CASE WHEN $1 IS NOT NULL AND commonest.label IS NULL THEN 1 ELSE 0 END AS is_rest,
  $3 AS on_day,
  {{$4}}
FROM $2
LEFT JOIN (
  SELECT $1 AS label
  FROM $2
  WHERE $1 IS NOT NULL AND {{in_period($3)}}
  GROUP BY $1
  ORDER BY COUNT(*) DESC NULLS LAST, $1 NULLS LAST
  LIMIT {{groups}}
) AS commonest ON commonest.label = $1
WHERE {{in_period($3)}}
GROUP BY 2, 3, 4
