-- Reads slate_moments; gives slates that share a moment the earlier start. Run until it changes no row.
WITH shared AS (SELECT user_id, moment, min(start) AS start FROM slate_moments GROUP BY ALL),
-- Taking the start's own start as well doubles the stride, so a chain of n slates needs log n runs.
joined AS (
    SELECT own.user_id, own.slate, min(further.start) AS start
    FROM slate_moments AS own
    JOIN shared USING (user_id, moment)
    JOIN shared AS further ON further.user_id = own.user_id AND further.moment = shared.start
    GROUP BY ALL
)
UPDATE slate_moments
SET start = joined.start
FROM joined
WHERE slate_moments.user_id = joined.user_id AND slate_moments.slate = joined.slate
    AND joined.start < slate_moments.start;
