-- Reads shown; makes impressions, in the order that models read them, with duplicates merged.

-- The sort leaves duplicates side by side, so one pass finds them and no second sort or hash table is needed.
CREATE TABLE ordered AS
WITH starts AS (SELECT user_id, moment, min(start) AS start FROM slate_moments GROUP BY ALL),
placed AS (
    SELECT
        "user",
        item,
        CASE
            -- Clicks from before the log have no time. A month back, they are history but no trend.
            WHEN earlier IS NOT NULL THEN getvariable('first_time') - 30 * 86400000000 - earlier
            ELSE coalesce(start, moment)
        END AS slate_moment,
        -- A slate's rows all take its first time, but a click must not show before its own row did.
        CASE WHEN moment > start THEN greatest(shown.click_time, moment) ELSE shown.click_time END AS click_time,
        clicked, feedback, random, propensity, user_part, origin
    FROM shown JOIN users USING (user_id) JOIN items USING (item_id) LEFT JOIN starts USING (user_id, moment)
),
sorted AS (
    FROM placed
    ORDER BY
        "user",
        slate_moment,
        -- Line numbers stay out of the hash, so that a blank line changes nothing.
        hash(hash(getvariable('seed'), "user", item, CASE WHEN getvariable('timed') THEN slate_moment END))
            >> 32 << 31 | item::UBIGINT,
        origin
)
SELECT
    *,
    coalesce("user" <> lag("user") OVER () OR slate_moment <> lag(slate_moment) OVER (), true) AS opens_slate,
    getvariable('timed') AND NOT opens_slate AND item = lag(item) OVER () AS duplicate
FROM sorted;

DROP TABLE events;

UPDATE ordered
SET
    clicked = ordered.clicked OR copies.clicked,
    feedback = greatest(ordered.feedback, copies.feedback),
    random = ordered.random OR copies.random,
    propensity = greatest(ordered.propensity, copies.propensity),
    click_time = greatest(ordered.click_time, copies.click_time)
FROM (
    SELECT
        "user", slate_moment, item,
        bool_or(clicked) AS clicked, max(feedback) AS feedback, bool_or(random) AS random,
        max(propensity) AS propensity, max(click_time) AS click_time
    FROM ordered
    WHERE duplicate
    GROUP BY ALL
) AS copies
WHERE NOT ordered.duplicate
    AND ordered."user" = copies."user" AND ordered.slate_moment = copies.slate_moment AND ordered.item = copies.item
    AND (
        copies.clicked > ordered.clicked OR copies.feedback > ordered.feedback OR copies.random > ordered.random
        OR copies.click_time IS DISTINCT FROM ordered.click_time OR copies.propensity IS DISTINCT FROM ordered.propensity
    );

INSERT INTO dropped SELECT origin, 'duplicate', NULL FROM ordered WHERE duplicate;

CREATE VIEW impressions AS
SELECT
    "user", item, clicked, feedback, opens_slate, random, propensity, user_part,
    CASE WHEN getvariable('timed') THEN slate_moment END AS time,
    CASE WHEN feedback > 0 AND time IS NOT NULL THEN greatest(time, click_time) ELSE time END AS feedback_time,
    coalesce(time < getvariable('first_time'), false) AS is_earlier
FROM ordered
WHERE NOT duplicate;
