-- Health for each value of $1. Equal response times are counted first, which leaves less to sort.
WITH counted AS (
  SELECT
    $1,
    response_ms,
    COUNT(*) AS events,
    COUNT(response_ms) AS timed,
    SUM(is_error) AS errors,
    COUNT(is_error) AS judged,
    SUM(cpu) AS cpu_total,
    COUNT(cpu) AS cpu_readings,
    MAX(cpu) AS max_cpu
  FROM fact_events
  GROUP BY $1, response_ms
),
placed AS (
  SELECT
    counted.*,
    SUM(timed) OVER (
      PARTITION BY $1 ORDER BY response_ms NULLS LAST ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    ) AS place,
    SUM(timed) OVER (PARTITION BY $1) AS known
  FROM counted
)
SELECT
  $1,
  CAST(SUM(events) AS BIGINT) AS events,
  CAST(COALESCE(SUM(errors), 0) AS BIGINT) AS errors,
  CAST(SUM(errors) AS DOUBLE PRECISION) / NULLIF(SUM(judged), 0) AS error_rate,
  SUM(CAST(response_ms AS DOUBLE PRECISION) * timed) / NULLIF(SUM(timed), 0) AS mean_response_ms,
  {{percentile(95, response_ms)}} AS p95_response_ms,
  CAST(SUM(cpu_total) AS DOUBLE PRECISION) / NULLIF(SUM(cpu_readings), 0) AS mean_cpu,
  MAX(max_cpu) AS max_cpu
FROM placed
GROUP BY $1
