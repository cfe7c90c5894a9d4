-- Redshift's AVG of integers is an integer.
AVG(CAST($1 AS DOUBLE PRECISION))
