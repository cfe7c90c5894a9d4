INSERT INTO {table} ({columns}, event_date)
SELECT {columns}, {event_date} FROM {source}
