-- Reads impressions; makes histories, a row per user, and the profile's counts.
CREATE TABLE histories AS
SELECT "user", count(*) AS length FROM impressions GROUP BY "user";

-- Counting repeats needs a hash table of every (user, item), so large logs give a sample of their users.
SET VARIABLE one_user_in = (SELECT (sum(length) // 2000000 + 1)::INTEGER FROM histories);

WITH kinds AS (SELECT clicked, feedback, random, is_earlier, count(*) AS size FROM impressions GROUP BY ALL),
pairs AS (
    SELECT count(*) AS shown, count_if(clicked) AS clicks
    FROM impressions
    WHERE "user" % getvariable('one_user_in') = 0
    GROUP BY "user", item
),
-- A slate's size is the gap to the next one's first row.
slate_sizes AS (
    SELECT coalesce(lead(position) OVER (), (SELECT sum(length) FROM histories) + 1) - position AS size
    FROM (SELECT opens_slate, row_number() OVER () AS position FROM impressions)
    WHERE opens_slate
)
SELECT
    sum(size)::BIGINT AS impressions,
    coalesce(sum(size) FILTER (clicked), 0)::BIGINT AS clicks,
    (SELECT count(*) FROM users) AS users,
    (SELECT count(*) FROM items) AS items,
    coalesce(sum(size) FILTER (random), 0)::BIGINT AS random,
    coalesce(sum(size) FILTER (is_earlier), 0)::BIGINT AS earlier_clicks,
    coalesce(sum(size) FILTER (clicked AND NOT is_earlier) / sum(size) FILTER (NOT is_earlier), 0) AS click_rate,
    (
        SELECT map(list(getvariable('feedback_names')[feedback + 1]), list(size))
        FROM (SELECT feedback, sum(size)::BIGINT AS size FROM kinds GROUP BY feedback)
    ) AS feedback,
    (
        SELECT {
            shortest: min(length), median: quantile_disc(length, 0.5),
            p90: quantile_disc(length, 0.9), longest: max(length)
        }
        FROM histories
    ) AS history_length,
    (
        SELECT {
            impressions: 1 - count(*) / sum(shown),
            clicks: coalesce(1 - count_if(clicks > 0) / nullif(sum(clicks), 0), 0)
        }
        FROM pairs
    ) AS repeat_share,
    (SELECT {count: count(*), mean_size: avg(size), largest: max(size)::BIGINT} FROM slate_sizes) AS slates
FROM kinds;
