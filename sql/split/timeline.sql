-- Reads impressions; makes timeline, a running count of logged impressions by the minute, and its totals.
CREATE VIEW logged AS SELECT time FROM impressions WHERE NOT random AND NOT is_earlier;

-- An exact quantile would hold every time in memory. This narrows it to one step of 2^26 microseconds.
CREATE TABLE timeline AS
SELECT time >> 26 AS step, count(*) AS size, sum(count(*)) OVER (ORDER BY time >> 26) - count(*) AS before
FROM logged
GROUP BY time >> 26;

SELECT count(*) AS logged, count(*) FILTER (time <= getvariable('trained_until')) AS known_to_champion FROM logged;
