-- Reads written_dates; gives events their times, in the order of day and month that the log has shown.
UPDATE events
SET time = chosen.time, problem = NULL
FROM (
    SELECT value, CASE WHEN getvariable('day_first') THEN day_first ELSE month_first END AS time FROM written_dates
) AS chosen
WHERE events.problem = 'unreadable time' AND events.value = chosen.value AND chosen.time IS NOT NULL;
