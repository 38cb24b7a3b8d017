-- Reads MIND's behaviors.tsv; makes a row per impression, and one per click from before the log began.
-- columns: mind_impression, user_id, time, history, impressions
-- row: \d+\t\w+\t\d\d?/\d\d?/\d{4} [\d:]+ [AP]M\t
WITH slates AS MATERIALIZED (
    SELECT *, try_strptime(time, '%m/%d/%Y %I:%M:%S %p') AS shown_at FROM source
),
-- Every line repeats its user's earlier clicks. The first line's cannot include any that the log has.
histories AS (
    SELECT user_id, unnest(min_by({_origin: _origin, shown_at: shown_at, history: history}, (shown_at, history)))
    FROM slates
    WHERE shown_at IS NOT NULL
    GROUP BY user_id
)
SELECT
    _origin, user_id, regexp_replace(entry, '-[01]$', '') AS item_id,
    regexp_extract(entry, '-([01])$', 1) AS clicked, shown_at, NULL AS _earlier
FROM (SELECT _origin, user_id, shown_at, unnest(string_split(trim(impressions), ' ')) AS entry FROM slates)
UNION ALL
SELECT _origin, user_id, unnest(items), '1', shown_at, unnest(range(len(items), 0, -1))
FROM (SELECT *, as_list(history, ' ') AS items FROM histories)
