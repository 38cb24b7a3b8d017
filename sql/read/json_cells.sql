-- Reads a block of JSON lines; makes each line's cells as text, or null where it is not an object.
SELECT
    line,
    CASE WHEN ltrim(text, E' \t') LIKE '{%' AND json_valid(text) THEN json_extract_string(text, $pointers) END AS cells,
    CASE WHEN cells IS NULL THEN text END AS text
FROM lines
WHERE trim(lines.text, E' \t') <> '';
