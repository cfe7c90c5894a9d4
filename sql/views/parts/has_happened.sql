-- A time after its file reached the lake is a mistake. The extra day allows for the source's time zone.
$1 <= DATEADD(day, 1, source_modified)
