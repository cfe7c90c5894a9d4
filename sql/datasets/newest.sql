-- Of the rows that agree on {same}, those of the newest raw file.
-- RANK, because ROW_NUMBER would also collapse rows within one file.
SELECT {columns}
FROM (
    SELECT {columns},
        RANK() OVER (PARTITION BY {same} ORDER BY source_day DESC, source_modified DESC, source_file DESC) AS "_newness"
    FROM {rows}
) AS ranked
WHERE "_newness" = 1{unless}
