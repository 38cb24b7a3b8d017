-- Reads a block of JSON lines; makes each line's cells as text, or null where it is not an object.
WITH parsed AS (
    SELECT
        line,
        text,
        CASE WHEN ltrim(text, E' \t') LIKE '{%' AND json_valid(text) THEN json_extract_string(text, $pointers) END AS raw,
        CASE WHEN raw IS NOT NULL AND regexp_matches(text, '\.0\s*[,}]') THEN json_type(text, $pointers) END AS types
    FROM lines
    WHERE trim(text, E' \t') <> ''
)
SELECT
    line,
    -- The number 12.0 is 12, as in Parquet. The string "12.0" stays as typed.
    CASE WHEN types IS NULL THEN raw ELSE list_transform(
        raw, lambda cell, place: CASE WHEN types[place] = 'DOUBLE' THEN regexp_replace(cell, '\.0$', '') ELSE cell END
    ) END AS cells,
    CASE WHEN raw IS NULL THEN text END AS text
FROM parsed;
