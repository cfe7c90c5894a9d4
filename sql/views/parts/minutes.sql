-- Engines count whole minutes differently. Stored times hold whole milliseconds, so these agree.
CAST(DATEDIFF(millisecond, $1, $2) AS DOUBLE PRECISION) / 60000
