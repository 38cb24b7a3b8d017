-- Reads events; makes usable, moves the other rows to dropped, and says what there is.
SET VARIABLE window_start = epoch_us(getvariable('since')::DATE::TIMESTAMPTZ);
SET VARIABLE window_end = epoch_us((getvariable('until')::DATE + 1)::TIMESTAMPTZ);

CREATE VIEW judged_events AS
SELECT *, CASE
    WHEN time < getvariable('window_start') OR time >= getvariable('window_end') THEN 'outside the days asked for'
    WHEN problem IS NOT NULL THEN problem
    WHEN greatest(time, click_time) > getvariable('horizon') THEN 'over a year after the rest'
    WHEN time IS NULL AND getvariable('timed') THEN 'no time'
END AS reason
FROM events;

INSERT INTO dropped SELECT origin, reason, value FROM judged_events WHERE reason IS NOT NULL;

-- A moment is a time or, in a log with none, a place in the row order.
CREATE VIEW usable AS
SELECT * EXCLUDE (problem, value, reason), CASE WHEN getvariable('timed') THEN time ELSE origin END AS moment
FROM judged_events
WHERE reason IS NULL;

SELECT
    count(*) + (SELECT count(*) FROM dropped WHERE is_rejection(reason)) AS rows_read,
    count(*) FILTER (NOT reaction) AS impressions,
    count(*) FILTER (reaction) AS reactions,
    count(click_time) AS click_times,
    count(propensity) FILTER (NOT reaction) AS propensities,
    min(time) FILTER (NOT reaction) AS first_time,
    greatest(max(time), CASE WHEN getvariable('timed') THEN max(click_time) END) AS last_time
FROM usable;
