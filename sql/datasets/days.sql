-- The rows of the days that one raw file feeds (=), or several (<>). Equal rows share a day, so only the
-- latter need ranking. A join, unlike IN, lets a filter on event_date reach both scans and prune partitions.
SELECT {columns}
FROM {versions} AS v
JOIN (
    SELECT event_date FROM {versions} GROUP BY event_date HAVING MIN(source_file) {fed_by} MAX(source_file)
) AS fed ON fed.event_date = v.event_date{dated}
