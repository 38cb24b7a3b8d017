-- Reads feature, one column of an item or user file as cells and as lists; makes the facts that decide its kind.
WITH cells AS (
    SELECT cell::VARCHAR AS text, parts, feature_number(cell) AS number,
        list_transform(parts, lambda part: feature_number(part)) AS numbers
    FROM feature
    WHERE NOT is_missing(cell) AND len(parts) > 0
), judged AS (
    SELECT *, CASE WHEN number IS NULL THEN regexp_full_match(
        signed(text),
        '[+-]?([A-Z]{0,2}\p{Sc}\pZ?)?-?(\d+((,\d\d)*[,.''’\pZ]\d{3})*([.,]\d+)?|[.,]\d+)([eE][+-]?\d+)?\pZ?[\p{Sc}%]?'
    ) ELSE false END AS is_formatted
    FROM cells
)
SELECT
    count(*) AS filled,
    -- A few stray cells do not turn prices into tags.
    count(number) >= 0.95 * count(*) AS numeric,
    CASE WHEN count(*) FILTER (number IS NOT NULL OR is_formatted) >= 0.95 * count(*)
        THEN min(text) FILTER (is_formatted) END AS formatted_number,
    -- With no other kind of number beside them, (1995) may be a year and 65- an age group.
    CASE WHEN numeric AND bool_and(regexp_matches(text, '[)\p{Pd}−]\pZ*$')) FILTER (number IS NOT NULL)
        THEN min(text) FILTER (number IS NOT NULL) END AS lone_sign,
    -- Whole numbers among words are codes, such as sizes. Fractions are amounts.
    CASE WHEN bool_or(number % 1 <> 0) AND 2 * count(DISTINCT number) >= count(DISTINCT text)
        THEN min(text) FILTER (number IS NULL) END AS word_among_amounts,
    bool_and(text LIKE '[%') AS bracketed,
    2 * sum(list_count(numbers)) > sum(len(parts)) AS numeric_parts,
    min(coalesce(parts[list_position(numbers, NULL)], 'null')) FILTER (list_count(numbers) < len(parts)) AS stray_part,
    bool_and(list_bool_and(list_transform(numbers, lambda part: coalesce(part % 1 = 0, true)))) AS whole,
    count(DISTINCT len(parts)) AS lengths,
    -- Prose has commas too, but with a space after them.
    bool_or(regexp_matches(text, '^\[.*\]$|[^\s\pZ][|;,][^\s\pZ]')) AS is_list
FROM judged;
