-- Reads split_impressions, which is already in order; makes the columns of impressions.arrow.
SELECT
    "user", item, clicked::UTINYINT AS clicked, feedback, opens_slate::UTINYINT AS opens_slate,
    random::UTINYINT AS random, split, time, feedback_time, coalesce(propensity, 'NaN') AS propensity
FROM split_impressions;
