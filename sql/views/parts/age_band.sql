-- The whole days of age at which a ticket's band starts.
CASE
  WHEN age_minutes >= 30 * 1440 THEN 30
  WHEN age_minutes >= 14 * 1440 THEN 14
  WHEN age_minutes >= 7 * 1440 THEN 7
  WHEN age_minutes >= 3 * 1440 THEN 3
  WHEN age_minutes >= 1440 THEN 1
  WHEN age_minutes >= 0 THEN 0
END
