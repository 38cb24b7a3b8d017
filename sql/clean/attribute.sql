-- Reads usable events; makes shown, the impressions with the clicks and other feedback that followed them.

-- A reaction belongs to the latest showing of its item to its user, in its own slate if it names one.
CREATE TABLE reactions AS
WITH own AS (FROM usable WHERE reaction),
candidates AS (
    SELECT user_id, item_id, slate, moment
    FROM usable SEMI JOIN own USING (user_id, item_id)
    WHERE NOT reaction
),
matched AS (
    SELECT own.*, coalesce(in_slate.moment, latest.moment) AS cause
    FROM own
    ASOF LEFT JOIN (FROM candidates WHERE slate IS NOT NULL) AS in_slate
        ON own.user_id = in_slate.user_id AND own.item_id = in_slate.item_id AND own.slate = in_slate.slate
        AND own.moment >= in_slate.moment
    ASOF LEFT JOIN candidates AS latest
        ON own.user_id = latest.user_id AND own.item_id = latest.item_id AND own.moment >= latest.moment
)
SELECT
    origin, user_id, item_id, time, clicked, feedback,
    CASE
        WHEN cause IS NULL OR time - cause > getvariable('attribution_window') THEN 'feedback with no impression'
        WHEN row_number() OVER (PARTITION BY user_id, item_id, cause, clicked, feedback ORDER BY moment, origin) > 1
            THEN 'repeated feedback'
    END AS reason,
    cause
FROM matched;

-- Feedback is visible once all of it has happened, so a purchase never shows at the time of its click.
CREATE TABLE outcomes AS
SELECT user_id, item_id, cause AS moment, bool_or(clicked) AS clicked, max(feedback) AS feedback, max(time) AS time
FROM reactions
WHERE reason IS NULL
GROUP BY user_id, item_id, cause;

CREATE VIEW attributed AS
SELECT
    usable.* REPLACE (
        usable.clicked OR coalesce(outcomes.clicked, false) AS clicked,
        greatest(usable.feedback, outcomes.feedback) AS feedback,
        greatest(usable.click_time, outcomes.time) AS click_time
    ),
    greatest(usable.feedback, outcomes.feedback) = 0
        AND coalesce(usable.time + getvariable('attribution_window') > getvariable('last_time'), false) AS is_open
FROM usable LEFT JOIN outcomes USING (user_id, item_id, moment)
WHERE NOT reaction;

CREATE VIEW shown AS FROM attributed WHERE NOT is_open;

INSERT INTO dropped
SELECT origin, reason, user_id || ', ' || item_id FROM reactions WHERE reason IS NOT NULL
UNION ALL
SELECT origin, 'may still be clicked', NULL FROM attributed WHERE is_open;

SELECT coalesce(avg((reason IS NOT DISTINCT FROM 'feedback with no impression')::INTEGER), 0) AS unmatched_click_share
FROM reactions
WHERE clicked;
