-- The $1th percentile of $2, interpolated as PERCENTILE_CONT does. Athena has only an approximate one.
-- Each row needs `place`, its rank from 1 in its group with NULLs last, and `known`, how many values the group has.
CAST(MIN(CASE WHEN 100 * place > $1 * (known - 1) THEN $2 END) AS DOUBLE PRECISION)
  + CAST(
    MIN(CASE WHEN 100 * (place - 1) >= $1 * (known - 1) THEN $2 END)
      - MIN(CASE WHEN 100 * place > $1 * (known - 1) THEN $2 END) AS DOUBLE PRECISION
  ) * ($1 * (MAX(known) - 1) % 100) / 100
