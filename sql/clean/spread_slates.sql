-- Reads shown; makes slate_moments, the moments of those slates whose rows do not all share one.
CREATE TABLE slate_spans AS
SELECT user_id, slate, min(moment) AS start, max(moment) - min(moment) AS span, count(*) AS size
FROM shown
WHERE slate IS NOT NULL
GROUP BY user_id, slate
HAVING span > 0;

CREATE TABLE slate_moments AS
SELECT DISTINCT user_id, slate, moment, start FROM shown JOIN slate_spans USING (user_id, slate);

SELECT
    count(*) AS spread,
    coalesce(sum(size) FILTER (getvariable('timed') AND span > 86400e6), 0)::BIGINT AS rows_over_a_day
FROM slate_spans;
