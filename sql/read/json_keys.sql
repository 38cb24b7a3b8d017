-- Reads a block of JSON lines; makes the keys that occur in it.
SELECT DISTINCT unnest(CASE WHEN json_valid(text) THEN json_keys(text) END) FROM lines;
