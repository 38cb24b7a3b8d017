-- Reads slate_moments; gives slates that share a moment the earlier start. Run until it changes no row.
UPDATE slate_moments
SET start = joined.start
FROM (
    SELECT user_id, slate, min(shared.start) AS start
    FROM slate_moments
    JOIN (SELECT user_id, moment, min(start) AS start FROM slate_moments GROUP BY ALL) AS shared USING (user_id, moment)
    GROUP BY user_id, slate
) AS joined
WHERE slate_moments.user_id = joined.user_id AND slate_moments.slate = joined.slate
    AND joined.start < slate_moments.start;
