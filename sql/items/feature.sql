-- Reads feature, one column of an item file as cells and as lists; makes the facts that decide its kind.
SELECT
    count(*) AS filled,
    -- A few stray cells do not turn prices into tags.
    count(feature_number(cell)) >= 0.95 * count(*) AS numeric,
    CASE WHEN count(*) FILTER (feature_number(cell) IS NOT NULL OR is_formatted) >= 0.95 * count(*)
        THEN min(cell::VARCHAR) FILTER (is_formatted) END AS formatted_number,
    bool_and(cell::VARCHAR LIKE '[%') AS bracketed,
    bool_and(list_bool_and(list_transform(parts, lambda part: as_number(part) IS NOT NULL))) AS numeric_lists,
    bool_and(list_bool_and(list_transform(parts, lambda part: coalesce(as_number(part) % 1 = 0, true)))) AS whole,
    count(DISTINCT len(parts)) AS lengths,
    -- Prose has commas too, but with a space after them.
    bool_or(regexp_matches(cell::VARCHAR, '^\[.*\]$|\S[|;,]\S')) AS is_list
FROM (
    SELECT *, feature_number(cell) IS NULL AND regexp_full_match(
        trim(cell::VARCHAR), '\p{Sc}?\pZ?-?\d+([,.\pZ]\d{3})*([.,]\d+)?\pZ?[\p{Sc}%]?'
    ) AS is_formatted
    FROM feature
)
WHERE NOT is_missing(cell) AND len(parts) > 0;
