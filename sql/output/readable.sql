-- Reads split_impressions; makes the cleaned rows with their IDs, as a log that caserec can read again.
SELECT
    user_id,
    item_id,
    clicked::BIGINT AS clicked,
    make_timestamp(time) AS timestamp,
    slate_id,
    getvariable('feedback_names')[feedback + 1] AS feedback,
    make_timestamp(feedback_time) AS feedback_timestamp,
    random AS is_random,
    propensity,
    ['train', 'validation', 'test'][split + 1] AS split
FROM (
    SELECT *, row_number() OVER () AS position, (sum(opens_slate::INTEGER) OVER (ROWS UNBOUNDED PRECEDING))::BIGINT AS slate_id
    FROM split_impressions
)
JOIN users USING ("user")
JOIN items USING (item)
ORDER BY position;
