-- Reads impressions and the cut-offs, if any; makes split_impressions and the counts of each part.
CREATE OR REPLACE VIEW split_impressions AS
SELECT *, CASE
    WHEN getvariable('test_from') IS NULL THEN user_part
    WHEN time >= getvariable('test_from') THEN 2
    WHEN time >= getvariable('validation_from') THEN 1
    ELSE 0
END::UTINYINT AS split
FROM impressions;

WITH counts AS (
    SELECT split, random, clicked, count(*) AS size FROM split_impressions WHERE NOT is_earlier GROUP BY ALL
)
SELECT
    coalesce(sum(size) FILTER (NOT random), 0)::BIGINT AS impressions,
    coalesce(sum(size) FILTER (NOT random AND clicked), 0)::BIGINT AS clicks,
    coalesce(sum(size) FILTER (random), 0)::BIGINT AS random
FROM range(3) AS parts(split) LEFT JOIN counts USING (split)
GROUP BY split
ORDER BY split;
